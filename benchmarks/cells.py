"""The cells side by side, and training on one core and on all."""

import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import get_args

from benchmarks.bench import build, corpus, print_table, scratch
from olai.corpus.ingest import ingest
from olai.inference.cells import cell_class
from olai.recipes.loading import load_recipe
from olai.schemas.bundle import BundleManifest
from olai.schemas.kinds import CellKind

STEPS = 300


def trained(settings: dict[str, object]) -> tuple[BundleManifest, float]:
    """With its held-out bits per character."""
    source = corpus("benchmarks/tinyshakespeare_train.txt")
    recipe = load_recipe("text", source, {"training.steps": STEPS, "training.validations": 1, **settings})
    with scratch() as folder:
        bundle = build(recipe, "tuned", ingest(recipe.corpus, folder), folder)
        held_out = corpus("benchmarks/tinyshakespeare_heldout.txt").read_text("utf-8")
        return bundle.manifest, bundle.score(held_out).bits_per_char


def cell_rows() -> Iterator[list[object]]:
    for tokenizer in ("auto", "characters"):
        lstm_bits = 0.0
        for cell in get_args(CellKind):
            manifest, bits = trained({"network.cell": cell, "network.units": 128, "tokenizer.kind": tokenizer})
            lstm_bits, speed, settings = lstm_bits or bits, manifest.training.tokens_per_second, manifest.settings
            name = f"{cell_class(cell).title}, {settings.network.layers} × 128, {settings.tokenizer.kind}"
            figures = f"{bits / lstm_bits - 1:+.1%}", f"{speed:,.0f}", f"{speed * manifest.parameters / 1e9:.1f}"
            yield [name, f"{manifest.parameters:,}", f"{bits:.3f}", *figures]


def core_rows() -> Iterator[list[object]]:
    cores = sorted(os.sched_getaffinity(0))
    for settings in ({"network.units": 256}, {"network.units": 128, "tokenizer.kind": "characters"}):
        speeds = []
        for allowed in (cores[:1], cores):
            os.sched_setaffinity(0, allowed)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                manifest, _ = pool.submit(trained, settings).result()
            speeds.append(manifest.training.tokens_per_second)
            network, kind = manifest.settings.network, manifest.settings.tokenizer.kind
            figures = manifest.settings.training.threads, f"{speeds[-1]:,.0f}", f"{speeds[-1] / speeds[0]:.2f}"
            yield [f"{network.layers} × {network.units}, {kind}", len(allowed), *figures]


def main() -> None:
    print(f"The `text` recipe on tinyshakespeare, for {STEPS} steps.\n")
    if hasattr(os, "sched_setaffinity"):
        print_table(("network", "cores allowed", "threads", "tokens a second", "speed-up"), core_rows())
    header = "network", "weights", "held-out bits/char", "over the LSTM", "tokens a second", "× weights, in billions"
    print_table(header, cell_rows())


if __name__ == "__main__":
    main()
