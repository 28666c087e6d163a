"""After a tenth more text is added, how soon a warm start reaches the loss of training from scratch."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import build, corpus, print_table, scratch
from olai.corpus.ingest import ingest
from olai.evaluation.scores import held_out_scores
from olai.inference.bundle import Bundle
from olai.recipes.loading import load_recipe

SECONDS = 30


def rows(folder: Path) -> Iterator[list[str]]:
    text = corpus("benchmarks/tinyshakespeare_train.txt").read_text("utf-8")
    (before := folder / "before.txt").write_text(text[: len(text) * 10 // 11], "utf-8")
    (after := folder / "after.txt").write_text(text, "utf-8")

    def trained(source: Path, seconds: float, parent: Bundle | None = None) -> Bundle:
        recipe = load_recipe("text", [str(source)], [f"training.seconds={seconds}"])
        return build(recipe, "tuned", ingest(recipe.corpus, folder), folder / f"{source.stem}-{seconds}", parent)

    def row(name: str, bundle: Bundle) -> list[str]:
        metrics = held_out_scores(bundle, ingest(load_recipe("text", [str(after)]).corpus, folder))
        bits = (f"{metrics[f'{split}_bits_per_byte']:.4f}" for split in ("validation", "test"))
        return [name, f"{bundle.manifest.training.seconds:.1f}", *bits]

    yield row("before the text was added", parent := trained(before, SECONDS))
    yield row("from scratch", trained(after, SECONDS))
    for share in (6, 3.3):
        yield row("warm start", trained(after, SECONDS / share, parent))


def main() -> None:
    print("Bits per byte on the grown corpus's held-out text, with the `text` recipe on tinyshakespeare.\n")
    with scratch() as folder:
        print_table(("training", "seconds", "validation", "test"), rows(folder))


if __name__ == "__main__":
    main()
