"""Held-out loss on tinyshakespeare, in the time that the recipe allows, scaled to this machine's speed."""

from collections.abc import Iterator
from math import log

from benchmarks.bench import build, corpus, gigaflops, print_table, scratch
from olai.corpus.ingest import ingest
from olai.inference.bundle import Bundle
from olai.recipes.loading import load_recipe

REFERENCE_GIGAFLOPS = 78  # the recipe's seconds are for a machine of this speed
SEEDS = (0, 1, 2)
COLD_WINDOW = 256


def nats_per_char(bundle: Bundle, text: str) -> tuple[float, float]:
    """As `olai score` reads the text, and in windows that each start cold."""
    windows = [text[start : start + COLD_WINDOW] for start in range(0, len(text), COLD_WINDOW)]
    return bundle.score(text).bits_per_char * log(2), bundle.scorer.total(windows).bits_per_char * log(2)


def rows(scale: float) -> Iterator[list[object]]:
    source = [str(corpus("benchmarks/tinyshakespeare_train.txt"))]
    held_out = corpus("benchmarks/tinyshakespeare_heldout.txt").read_text("utf-8")
    variants = load_recipe("tinyshakespeare", source).variants
    budgets = [
        f"variants.{name}.training.seconds={(variant.training.seconds or 0) * scale}"
        for name, variant in variants.items()
        if not variant.mix
    ]
    for seed in SEEDS:
        recipe = load_recipe("tinyshakespeare", source, [*budgets, f"training.seed={seed}", "corpus.public=true"])
        with scratch() as folder:
            dataset = ingest(recipe.corpus, folder)
            for name in variants:
                bundle = build(recipe, name, dataset, folder)
                record = bundle.manifest.training
                losses = (f"{nats:.4f}" for nats in nats_per_char(bundle, held_out))
                yield [name, seed, f"{record.seconds:.1f}", record.steps, *losses]


def main() -> None:
    scale = REFERENCE_GIGAFLOPS / (machine := gigaflops())
    print(
        f"Nats per character. At {machine:.0f} GFLOP/s, 5 s are {5 * scale:.2f} s and 180 s are {180 * scale:.1f} s.\n"
    )
    print_table(("variant", "seed", "seconds", "steps", "held-out", f"in cold windows of {COLD_WINDOW}"), rows(scale))


if __name__ == "__main__":
    main()
