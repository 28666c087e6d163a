"""How often the gate calls a version better than its equal, and how often it finds a real gain.

Versions that differ only in their seed score a large pool of held-out documents. For a trial, the bits of one of a pair
are scaled so that on the whole pool it is exactly equal to the other, or 2% better, and a test split is drawn from the
pool. So a trial has real versions' real disagreement, within a document and between documents, and a known truth.
"""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks import growing
from benchmarks.bench import build, corpus, print_table, scratch
from olai.corpus.ingest import ingest
from olai.evaluation.comparison import Comparison, Losses, cumulative_bits
from olai.evaluation.held_out import HeldOut
from olai.recipes.loading import load_recipe

TRIALS, SEEDS, CONFIDENCE, GAIN = 1000, 3, 0.95, 0.02
TRAINED_CHARACTERS = 150_000  # a book the size of Alice
TEST_DOCUMENTS = {"prose": (2, 5, 20, 60), "list": (5, 100, 2000), "code": (5, 20, 60)}


def pool_losses(source: growing.Growing, folder: Path) -> dict[str, list[list[Losses]]]:
    """By variant and seed, each document's bits at each byte."""
    path = source.write(source.parts, folder / "source")
    settings = ["corpus.test=0.49", "corpus.validation=0.03", f"training.characters={TRAINED_CHARACTERS}"]
    losses: dict[str, list[list[Losses]]] = {"tuned": [], "mixed": []}
    for seed in range(SEEDS):
        recipe = load_recipe(source.recipe, [path], [*settings, "training.seconds=10", f"training.seed={seed}"])
        dataset = ingest(recipe.corpus, folder)
        for variant, found in losses.items():
            bundle = build(recipe, variant, dataset, folder / str(seed))
            texts = [document.text for document in HeldOut(dataset, [bundle.fingerprints]).documents("test")]
            ends = np.cumsum([len(text.encode()) + bundle.scorer.ends for text in texts])
            found.append(np.split(np.diff(cumulative_bits(bundle.scorer, texts)), ends[:-1]))
    return losses


def share_called_better(versions: Sequence[Sequence[Losses]], documents: int, gain: float, running: bool) -> float:
    chance, totals = np.random.default_rng(0), [sum(map(np.sum, version)) for version in versions]
    called = 0
    for own, rival in itertools.islice(itertools.cycle(itertools.permutations(range(len(versions)), 2)), TRIALS):
        drawn = chance.integers(len(versions[own]), size=documents)
        bits = [np.concatenate([[0], *(versions[each][at] for at in drawn)]).cumsum() for each in (own, rival)]
        sizes = None if running else [len(versions[own][at]) for at in drawn]
        scale = (1 - gain) * totals[rival] / totals[own]
        called += Comparison.of(bits[0] * scale, bits[1], sizes).is_better(CONFIDENCE)
    return called / TRIALS


def rows(folder: Path) -> Iterator[list[object]]:
    sources = {
        "prose": growing.prose("Cbronte_Jane_1847"),
        "list": growing.words("Cbronte_Jane_1847", "Eliot_Felix_1866", "Meredith_Feverel_1859"),
        "code": growing.code(corpus("java/commons-lang3.zip")),
    }
    for kind, source in sources.items():
        (folder / kind).mkdir()
        losses = pool_losses(source, folder / kind)
        for documents in TEST_DOCUMENTS[kind]:
            size = documents * np.mean([len(document) for document in losses["tuned"][0]])
            shares = [
                share_called_better(found, documents, gain, kind == "prose")
                for gain in (0, GAIN)
                for found in losses.values()
            ]
            yield [kind, f"{documents:,}", f"{size:,.0f}", *(f"{share:.1%}" for share in shares)]


def main() -> None:
    print(f"Share of {TRIALS:,} trials in which the candidate was called better, at {CONFIDENCE:.0%} confidence.\n")
    header = ("corpus", "test documents", "bytes", "equal: tuned", "mixed", f"{GAIN:.0%} better: tuned", "mixed")
    with scratch() as folder:
        print_table(header, rows(folder))


if __name__ == "__main__":
    main()
