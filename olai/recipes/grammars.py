"""A grammar that a recipe, a command or a program gives as a file. Requests and bundles hold only its text."""

import os
from pathlib import Path

from olai.schemas.errors import BadRequest
from olai.schemas.sampling import MAX_GRAMMAR_CHARACTERS


def read_grammar(given: str | Path, folder: Path) -> str:
    """Every grammar has a colon, so a string that has one and names no file is the text itself."""
    file = folder / os.path.expanduser(given)  # noqa: PTH111 (Path's raises on ~typo)
    if isinstance(given, str) and ":" in given and not os.path.exists(file):  # noqa: PTH110 (or on a long name)
        return given
    try:
        with file.open(encoding="utf-8-sig") as stream:
            return stream.read(MAX_GRAMMAR_CHARACTERS + 1)
    except OSError as error:
        raise BadRequest(f"The grammar {given} cannot be read: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise BadRequest(f"The grammar {given} is not in UTF-8. Save it as UTF-8.") from None
