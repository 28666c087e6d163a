"""`olai scan`: check a text against a form, with no model."""

import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import IO, Annotated, Literal

from typer import Argument, Option

from olai.cli.options import Json
from olai.cli.output import print_json, print_table, say
from olai.schemas.errors import BadRequest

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
    if lines == ["-"]:
        return _read(sys.stdin.buffer, "Standard input")
    if len(lines) == 1 and os.path.exists(lines[0]):  # noqa: PTH110 - Path's raises on text too long to be a name
        with Path(lines[0]).open("rb") as stream:
            return _read(stream, lines[0])
    return "\n".join(lines)


def _read(stream: IO[bytes], name: str) -> str:
    from olai.corpus.decoding import Unusable, decode
    from olai.corpus.members import Member
    from olai.corpus.reading import Notes
    from olai.schemas.sampling import MAX_LENGTH

    text = ""
    try:
        for block in decode(Member(name, stream, alone=True, count=lambda _: None), None, Notes()):
            if len(text := text + block) > MAX_LENGTH:
                raise BadRequest(f"{name} has over {MAX_LENGTH:,} characters. Give one couplet or one method.")
    except Unusable as unusable:
        raise BadRequest(f"{name} cannot be scanned ({unusable.reason}). Give it as plain text in UTF-8.") from None
    return text
