"""`olai generate`, `complete`, `score` and `scan`: the commands that write or read a text."""

import os
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import olai
from olai.cli.options import Json, Model
from olai.cli.output import note, print_json, print_table, say
from olai.schemas.errors import BadRequest, BadSource
from olai.schemas.kinds import WholeFormName

if TYPE_CHECKING:
    from olai.inference.completion import Candidate
    from olai.inference.job import Sample

MAX_SCORED_BYTES = 20_000_000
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
    label: Annotated[str | None, Option(help="For a one-to-many variant: a chapter or a package.")] = None,
    stop: Annotated[list[str] | None, Option(help="End a sample before this text. Repeatable.")] = None,
    raw: Annotated[bool, Option("--raw", help="Turn off the form, the copy check and loop control.")] = False,
    as_json: Json = False,
) -> None:
    """Write samples."""
    loaded = olai.load(model)
    started = time.perf_counter()
    choice = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "seed": seed}
    samples = loaded.generate(prompt, n=n, length=length, label=label, stop=stop or (), raw=raw, **choice)
    if as_json:
        listed = [{"text": sample.text, **asdict(sample)} for sample in samples]
        seconds = time.perf_counter() - started
        print_json({"model": loaded.name, "version": loaded.version, "seconds": seconds, "samples": listed})
    else:
        print_samples(samples)


def complete(
    model: Model,
    prefix: Annotated[str, Argument(metavar="PREFIX", help="The text so far.")],
    top: Annotated[int, Option(min=1, max=100, help="How many candidates.")] = 5,
    as_json: Json = False,
) -> None:
    """Show the likeliest next letters or tokens, and whole words."""
    loaded = olai.load(model)
    completion = loaded.complete(prefix, top)
    if as_json:
        print_json({"model": loaded.name, "version": loaded.version, **asdict(completion)})
        return
    _print_candidates("next", completion.candidates)
    if completion.words:
        say()
        _print_candidates("word", completion.words)


def score(
    model: Model,
    file: Annotated[str, Argument(metavar="FILE", help="A text file, or - for stdin.")],
    as_json: Json = False,
) -> None:
    """Measure how well a model predicts a text."""
    text = _read_text(file, MAX_SCORED_BYTES)
    loaded = olai.load(model)
    found = loaded.score(text)
    if as_json:
        rates = {"bits_per_byte": found.bits_per_byte, "bits_per_char": found.bits_per_char}
        print_json({"model": loaded.name, "version": loaded.version, **rates, **asdict(found)})
    else:
        rates_said = f"{found.bits_per_byte:.4f} bits per byte, {found.bits_per_char:.4f} bits per character"
        say(f"{rates_said}, over {found.characters:,} characters.")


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
    return _read_text(lines[0], MAX_SCANNED_BYTES) if is_file else "\n".join(lines)


def _read_text(file: str, max_bytes: int) -> str:
    """Decoded as a source would be, so that a byte-order mark or CRLF changes nothing. `-` is stdin."""
    from olai.corpus.decoding import as_text, decode, without_markup
    from olai.corpus.reading import ReadLog

    name = "Standard input" if file == "-" else file
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as stream:
            data = stream.read(max_bytes + 1)
    except OSError as error:
        raise BadRequest(f"{name} cannot be read: {error.strerror}. Give a text file.") from None
    if len(data) > max_bytes:
        raise BadRequest(f"{name} is over {max_bytes:,} bytes, the most that this command takes. Give a part of it.")
    try:
        blocks = without_markup(decode([data], name, None, ReadLog()), name)
        return "".join(as_text(blocks, name, ReadLog(), may_conflict=True))
    except BadSource as error:  # whose advice is about corpora
        raise BadRequest(f"{str(error).partition('. ')[0]}. Give a file of plain text in UTF-8.") from None
