"""What `olai run` makes from scratch of a long novel that no setting was tuned on, and how long it takes."""

import json
from collections.abc import Iterator
from math import log

from benchmarks import commands
from benchmarks.bench import print_table, scratch
from benchmarks.growing import books

NOVEL = "Lytton_What_1858"
HELD_OUT_CHARACTERS = 100_000  # at its end
SEEDS = (0, 1, 2)
FROM_SCRATCH = "--variant", "tuned", "--variant", "mixed", "--set", "corpus.public=true"


def rows() -> Iterator[list[object]]:
    text = books(NOVEL)
    cut = text.index("\n\n", len(text) - HELD_OUT_CHARACTERS)
    with scratch() as home:
        (source := home / "novel.txt").write_text(text[:cut], "utf-8")
        (held_out := home / "held-out.txt").write_text(text[cut:], "utf-8")
        for seed in SEEDS:
            name = f"seed{seed}"
            run = commands.olai(
                home, "run", "--source", source, "--name", name, *FROM_SCRATCH, "--set", f"training.seed={seed}"
            )
            scores = (commands.olai(home, "score", model, held_out, "--json") for model in (f"{name}/1", name))
            nats = (json.loads(score.output)["bits_per_char"] * log(2) for score in scores)
            yield [seed, f"{run.seconds:.0f}", *(f"{each:.4f}" for each in nats)]


def main() -> None:
    print("Nats per character.\n")
    print_table(("seed", "seconds of the whole run", "network", "champion"), rows())


if __name__ == "__main__":
    main()
