"""`olai generate`, `complete` and `score`: using one version."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import olai
from olai.cli.options import Json, Model
from olai.cli.output import note, print_json, print_table, say
from olai.cli.textfile import read_text

if TYPE_CHECKING:
    from olai.inference.completion import Candidate
    from olai.inference.job import Sample

MAX_SCORED_BYTES = 20_000_000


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
    """Measure how well a model predicts a text, as it is written."""
    text = read_text(file, MAX_SCORED_BYTES)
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
