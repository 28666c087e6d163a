"""`olai score --lines` against a batched PyTorch LSTM of the same shape, and as the lines grow tenfold."""

import string
import time
from collections.abc import Iterator
from pathlib import Path

import torch

import olai
from benchmarks import commands
from benchmarks.bench import build, keep_freed_memory, print_table, scratch
from benchmarks.growing import books
from benchmarks.novel import NOVEL
from olai.corpus.ingest import ingest

LINES, CHARACTERS, UNITS = 20_000, 100, 256
BATCH_SIZES = (64, 256, 1024)
ROUNDS = 3


def write_lines(file: Path, count: int) -> Path:
    text = " ".join("".join(c for c in books(NOVEL) if c in string.printable).split())
    starts = (at * 997 % (len(text) - CHARACTERS) for at in range(count))
    file.write_text("".join(f"{text[start : start + CHARACTERS]}\n" for start in starts), "ascii")
    return file


@torch.inference_mode()
def torch_seconds(lines: list[str], symbols: int, batch_size: int) -> float:
    """From lines in memory to each one's loss. Its weights are random, since only the time counts."""
    embedding, lstm = torch.nn.Embedding(symbols, symbols), torch.nn.LSTM(symbols, UNITS)
    output, started = torch.nn.Linear(UNITS, symbols), time.perf_counter()
    for first in range(0, len(lines), batch_size):
        data = bytearray("".join(f"\0{line}" for line in lines[first : first + batch_size]), "ascii")
        tokens = torch.frombuffer(data, dtype=torch.uint8).view(-1, CHARACTERS + 1).long().T % symbols
        logits = output(lstm(embedding(tokens[:-1]))[0])
        logits.log_softmax(2).gather(2, tokens[1:, :, None]).sum(0).tolist()
    return time.perf_counter() - started


def rows() -> Iterator[tuple[object, ...]]:
    with scratch() as home:
        few, many = write_lines(home / "few.txt", LINES), write_lines(home / "many.txt", 10 * LINES)
        shape = {"tokenizer.kind": "characters", "network.layers": 1, "network.units": UNITS, "training.steps": 20}
        recipe = olai.load_recipe("text", few, shape | {"corpus.layout": "items"})
        dataset = ingest(recipe.corpus, home)
        plain, mixed = (build(recipe, variant, dataset, home) for variant in ("tuned", "mixed"))

        def score(bundle: Path, file: Path) -> commands.Measured:
            return commands.olai(home, "score", bundle, file, "--lines", "--output", home / "scores.parquet")

        lines, symbols = few.read_text().splitlines(), len(plain.tokenizer)
        size = min(BATCH_SIZES, key=lambda size: torch_seconds(lines[:4096], symbols, size))
        rounds = [(torch_seconds(lines, symbols, size), score(plain.path, few)) for _ in range(ROUNDS)]
        theirs, ours = map(min, zip(*rounds, strict=True))
        yield f"PyTorch, {size} lines at once", f"{LINES:,}", f"{theirs:.1f}", "1", ""

        def row(name: str, count: int, measured: commands.Measured) -> tuple[object, ...]:
            speed = theirs / LINES / (measured.seconds / count)
            return name, f"{count:,}", f"{measured.seconds:.1f}", f"{speed:.2f}", f"{measured.megabytes:.0f}"

        yield row("olai", LINES, ours)
        yield row("olai", 10 * LINES, score(plain.path, many))
        yield row("olai, mixed with an n-gram and a cache", LINES, score(mixed.path, few))


def main() -> None:
    keep_freed_memory()
    print(f"Lines of {CHARACTERS} characters, {UNITS} units. The first two rows are the best of {ROUNDS}.\n")
    print_table(["", "lines", "seconds", "times PyTorch's speed", "MB"], rows())


if __name__ == "__main__":
    main()
