"""`olai scan`: check a text against a form, with no model."""

import os
from dataclasses import asdict
from typing import Annotated, Literal

from typer import Argument, Option

from olai.cli.options import Json
from olai.cli.output import print_json, print_table, say
from olai.cli.textfile import read_text

MAX_SCANNED_BYTES = 100_000

Lines = Annotated[
    list[str],
    Argument(metavar="TEXT", help="The text, whole or a line at a time; a file that holds it; or - to read stdin."),
]
FormOption = Annotated[Literal["kural", "java"], Option("--form", help="The rules to check it against.")]


def scan(lines: Lines, form: FormOption = "kural", json: Json = False) -> None:
    """Name the feet of a kural, or parse a Java method, and say which rule fails where."""
    from olai.schemas.sampling import as_in_corpus
    from olai.text.forms import FORMS

    description = FORMS[form]({}).describe(as_in_corpus(_text_of(lines)))
    if json:
        return print_json({"form": form, "valid": not description.faults, **asdict(description)})
    if form == "kural":
        rows = ((n, part.line, part.pattern, part.name, part.text) for n, part in enumerate(description.parts, 1))
        print_table([">foot", ">line", "units", "name", "text"], rows)
        say("\n" + ", ".join(f"{name}: {'yes' if held else 'no'}" for name, held in description.traits.items()))
    return say("\n".join(description.faults) or ("It scans." if form == "kural" else "It parses."))


def _text_of(lines: list[str]) -> str:
    # Path.exists would raise on a text that is too long to be a file's name.
    is_file = len(lines) == 1 and (lines[0] == "-" or os.path.exists(lines[0]))  # noqa: PTH110
    return read_text(lines[0], MAX_SCANNED_BYTES) if is_file else "\n".join(lines)
