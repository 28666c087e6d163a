"""`olai generate`, `complete` and `scan`: the commands that write a text, or look at one."""

import os
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import olai
from olai.cli.options import Json, Label, Model
from olai.cli.output import note, print_json, print_table, say
from olai.schemas.errors import BadRequest, BadSource
from olai.schemas.kinds import WholeFormName

if TYPE_CHECKING:
    from olai.inference.completion import Candidate
    from olai.inference.job import Sample

MAX_SCANNED_BYTES = 100_000

ScannedText = Annotated[
    list[str],
    Argument(metavar="TEXT", help="The text, whole or a line at a time; a file that holds it; or - to read stdin."),
]
FormOption = Annotated[WholeFormName, Option("--form", help="The rules to check it against.")]


def generate(
    model: Model,
    prompt: Annotated[str, Option(help="The start of each sample.", show_default=False)] = "",
    n: Annotated[int, Option("-n", help="How many samples.")] = 1,
    length: Annotated[int | None, Option(help="Most tokens to add. The recipe has a default.")] = None,
    temperature: Annotated[float | None, Option(help="0 takes the likeliest token; more is bolder.")] = None,
    top_k: Annotated[int | None, Option(help="Choose among only this many tokens.")] = None,
    top_p: Annotated[float | None, Option(help="Choose among the tokens that make up this probability.")] = None,
    seed: Annotated[int | None, Option(help="The same seed gives the same samples.")] = None,
    label: Label = None,
    stop: Annotated[list[str] | None, Option(help="End a sample before this text. Repeatable.")] = None,
    raw: Annotated[bool, Option("--raw", help="Turn off the form, the copy check and loop control.")] = False,
    pattern: Annotated[str | None, Option(metavar="REGEX", help="Each whole sample matches it.")] = None,
    grammar: Annotated[Path | None, Option(metavar="FILE", help="The same for a Lark grammar or JSON Schema.")] = None,
    unique: Annotated[
        bool | None, Option(help="No repeats, and none that the corpus has. Too few exits with 1.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write samples."""
    from olai.inference.job import TOO_FEW

    loaded = olai.load(model)
    started = time.perf_counter()
    choice = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "seed": seed}
    rules = {"raw": raw, "pattern": pattern, "grammar": grammar, "unique": unique}
    samples = loaded.generate(prompt, n=n, length=length, label=label, stop=stop or (), **choice, **rules)
    shortfall = problem if (problem := samples[-1].problem or "").startswith(TOO_FEW) else None
    samples = [sample for sample in samples if not (shortfall and sample.problem)]
    if as_json:
        listed = [{"text": sample.text, **asdict(sample)} for sample in samples]
        seconds = time.perf_counter() - started
        result = {"model": loaded.name, "version": loaded.version, "seconds": seconds, "samples": listed}
        print_json(result | {"problem": shortfall} if shortfall else result)
    else:
        print_samples(samples)
    if shortfall:
        note(shortfall)
        raise Exit(1)


def complete(
    model: Model,
    prefix: Annotated[str, Argument(metavar="PREFIX", help="The text so far.")],
    top: Annotated[int, Option(min=1, max=100, help="How many candidates.")] = 5,
    label: Label = None,
    as_json: Json = False,
) -> None:
    """Show the likeliest next letters or tokens, and whole words."""
    loaded = olai.load(model)
    completion = loaded.complete(prefix, top, label)
    if as_json:
        print_json({"model": loaded.name, "version": loaded.version, **asdict(completion)})
        return
    _print_candidates("next", completion.candidates)
    if completion.words:
        say()
        _print_candidates("word", completion.words)


def print_samples(samples: Sequence["Sample"]) -> None:
    spaced = any("\n" in sample.text.strip() for sample in samples)
    for index, sample in enumerate(samples):
        say("\n" * (spaced and index > 0) + sample.text)
        if sample.problem:
            note(f"  (not valid: {sample.problem})")


def _print_candidates(heading: str, candidates: Sequence["Candidate"]) -> None:
    spelled = str.maketrans({" ": "␣", "\n": "⏎", "\t": "⇥"})
    rows = [[each.text.translate(spelled) or "(end)", f"{each.probability:.1%}"] for each in candidates]
    print_table([heading, ">probability"], rows)


def scan(lines: ScannedText, form: FormOption = "kural", as_json: Json = False) -> None:
    """Name the feet of a kural, or parse a Java method, and say which rule fails where."""
    from olai.forms import WholeForm, make_form
    from olai.text.normalization import normalize

    rules = make_form(form)
    assert isinstance(rules, WholeForm)
    description = rules.describe(normalize(_text_of(lines)))
    if as_json:
        return print_json({"form": form, "valid": not description.faults, **asdict(description)})
    if description.traits:
        rows = ((n, part.line, part.pattern, part.name, part.text) for n, part in enumerate(description.parts, 1))
        print_table([">foot", ">line", "units", "name", "text"], rows)
        say("\n" + ", ".join(f"{name}: {'yes' if held else 'no'}" for name, held in description.traits.items()))
    return say("\n".join(description.faults) or rules.approval)


def _text_of(lines: list[str]) -> str:
    # Path.exists would raise on a text that is too long to be a file's name.
    is_file = len(lines) == 1 and (lines[0] == "-" or os.path.exists(lines[0]))  # noqa: PTH110
    return _read_text(lines[0]) if is_file else "\n".join(lines)


def _read_text(file: str) -> str:
    """Decoded as a source would be, so that a byte-order mark or CRLF changes nothing. `-` is stdin."""
    from olai.corpus.decoding import as_text, decode, without_markup
    from olai.corpus.reading import ReadLog

    name = "Standard input" if file == "-" else file
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as stream:
            data = stream.read(MAX_SCANNED_BYTES + 1)
    except OSError as error:
        raise BadRequest(f"{name} cannot be read: {error.strerror}. Give a text file.") from None
    if len(data) > MAX_SCANNED_BYTES:
        raise BadRequest(
            f"{name} is over {MAX_SCANNED_BYTES:,} bytes, the most that this command takes. Give a part of it."
        )
    try:
        blocks = without_markup(decode([data], name, None, ReadLog()), name)
        return "".join(as_text(blocks, name, ReadLog(), may_conflict=True))
    except BadSource as error:  # whose advice is about corpora
        raise BadRequest(f"{str(error).partition('. ')[0]}. Give a file of plain text in UTF-8.") from None
