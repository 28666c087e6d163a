"""How well the forms hold: the scanner on real couplets, and a bundle's default samples.

The `references` benchmark calls this with the bundles that it trains.
Copies are looked for in the training text itself, and Java is judged by javac, not by olai's own checks.
"""

import json
import random
import statistics
import time
from collections.abc import Iterator

from benchmarks.bench import corpus, print_table
from benchmarks.javac import parses
from olai.corpus.dataset import Dataset
from olai.forms.kural.scansion import SHAPE, lines_of, scan
from olai.inference.bundle import Bundle
from olai.text.java import lexemes

Row = tuple[str, str, str]  # what, measured, wanted

KURALS = 200
METHODS = 100
SHUFFLES = 10_000


def scanner_rows() -> Iterator[Row]:
    file = corpus("poems/kural_line_fields.json")
    couplets = [f"{record['Line1']}\n{record['Line2']}" for record in json.loads(file.read_bytes())["kural"]]
    yield f"real couplets that scan, of {len(couplets):,}", percent([scans(text) for text in couplets]), "≥ 94%"
    shaped = [[*lines[0], *lines[1]] for lines in map(lines_of, couplets) if tuple(map(len, lines)) == SHAPE]
    chance = random.Random(0)
    across = [[chance.choice(shaped)[at] for at in range(7)] for _ in range(SHUFFLES)]
    within = [chance.sample(chance.choice(shaped), 7) for _ in range(SHUFFLES)]
    for name, shuffled in (("between couplets, each in its place", across), ("within a couplet", within)):
        texts = [f"{' '.join(feet[:4])}\n{' '.join(feet[4:])}" for feet in shuffled]
        yield f"feet shuffled {name}, that scan", percent([scans(text) for text in texts]), "≤ 6%"


def kural_rows(bundle: Bundle, training: list[str]) -> Iterator[Row]:
    texts, milliseconds = one_by_one(bundle, KURALS)
    couplets = [lines_of(text) for text in training]
    lines = {tuple(line) for couplet in couplets for line in couplet}
    words = {word for line in lines for word in line}
    written = [lines_of(text) for text in texts]
    yield f"samples that scan, of {KURALS}", percent([scans(text) for text in texts]), "≥ 99%"
    yield "scan with --raw", percent([scans(s.text) for s in bundle.generate(n=KURALS, seed=0, raw=True)]), ""
    yield "training couplets", str(sum(couplet in couplets for couplet in written)), "0"
    yield "share a line with one", str(sum(any(tuple(line) in lines for line in c) for c in written)), "0"
    yield "distinct", f"{len(set(texts)) / KURALS:.1%}", "≥ 98%"
    yield "words in the corpus", percent([word in words for c in written for line in c for word in line]), "≥ 60%"
    yield "with etukai", percent([scan(text).traits["etukai"] for text in texts]), ""
    yield "ms each: median, worst", f"{statistics.median(milliseconds):.0f}, {max(milliseconds):.0f}", "≤ 100"
    sampling = bundle.manifest.recipe.sampling
    cases = [(prompt, temperature) for prompt in sampling.prompts for temperature in sampling.temperatures]
    started = [sample for prompt, t in cases for sample in bundle.generate(prompt, n=5, temperature=t, seed=0)]
    good = [scans(sample.text) and not sample.problem for sample in started]
    yield f"from the start words at each temperature, that scan, of {len(good)}", percent(good), "100%"


def java_rows(bundle: Bundle, training: list[str]) -> Iterator[Row]:
    texts, milliseconds = one_by_one(bundle, METHODS)
    held, spelled = "\n".join(map(spaced, training)), [spaced(text) for text in texts]
    yield f"pass javac's parser, of {METHODS}", percent(parses(texts)), "≥ 95%"
    yield "distinct", f"{len(set(spelled)) / METHODS:.1%}", "≥ 90%"
    yield "median tokens", f"{statistics.median(len(list(lexemes(text))) for text in texts):g}", "≥ 30"
    yield "copied from the training text", percent([text in held for text in spelled]), "≤ 10%"
    yield "ms each: median, worst", f"{statistics.median(milliseconds):.0f}, {max(milliseconds):.0f}", ""
    prompted = [sample.text for sample in bundle.generate("public static int", n=METHODS, seed=0)]
    yield "pass javac's parser after `public static int`", percent(parses(prompted)), "≥ 95%"


def one_by_one(bundle: Bundle, count: int) -> tuple[list[str], list[float]]:
    texts, milliseconds = [], []
    for seed in range(count):
        started = time.perf_counter()
        texts.append(bundle.generate(seed=seed)[0].text)
        milliseconds.append(1000 * (time.perf_counter() - started))
    return texts, milliseconds


def scans(text: str) -> bool:
    return not scan(text).faults


def spaced(code: str) -> str:
    return " ".join(found[0] for found in lexemes(code))


def percent(facts: list[bool]) -> str:
    return f"{statistics.fmean(facts):.1%}"


def measure(bundle: Bundle, dataset: Dataset) -> None:
    manifest = bundle.manifest
    training = [document.text for document in dataset.training_documents(manifest.settings.training.characters)]
    if manifest.recipe.sampling.form == "kural":
        rows = [*scanner_rows(), *kural_rows(bundle, training)]
    else:
        rows = [*java_rows(bundle, training)]
    print_table([f"{manifest.recipe.name}, {manifest.variant}", "measured", "wanted"], rows)
