"""Held-out loss on tinyshakespeare: the `text` recipe in 30 s, against a plain PyTorch character LSTM in 180 s."""

import itertools
import time
from collections.abc import Iterator
from math import log

from benchmarks.bench import build, corpus, keep_freed_memory, print_table, scratch
from olai.corpus.ingest import ingest
from olai.recipes.loading import load_recipe

SECONDS, PEER_SECONDS = 30, 180
SEEDS = (0, 1, 2)
BATCH, UNROLL = 32, 64


def pytorch_nats(training: str, held_out: str, seed: int) -> float:
    """An embedding of 64 and 256 units, with the state carried, AdamW, and olai's schedule for the rate."""
    import torch
    from torch import nn

    torch.manual_seed(seed)
    ids = {character: number for number, character in enumerate(sorted(set(training + held_out)))}
    stream, scored = (torch.tensor([ids[character] for character in text]) for text in (training, held_out))
    lanes = stream[: len(stream) // BATCH * BATCH].view(BATCH, -1).T
    network = embedding, lstm, output = nn.ModuleList(
        [nn.Embedding(len(ids), 64), nn.LSTM(64, 256), nn.Linear(256, len(ids))]
    )
    optimizer = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.99), weight_decay=0.1, fused=True)

    def loss(symbols: torch.Tensor, state: object) -> tuple[torch.Tensor, object]:
        hidden, last = lstm(embedding(symbols[:-1]), state)
        nats = nn.functional.cross_entropy(output(hidden).flatten(0, 1), symbols[1:].flatten())
        return nats, tuple(each.detach() for each in last)

    started, state = time.perf_counter(), None
    for step, at in enumerate(itertools.cycle(range(0, len(lanes) - UNROLL, UNROLL))):
        if (left := 1 - (time.perf_counter() - started) / PEER_SECONDS) <= 0:
            break
        optimizer.param_groups[0]["lr"] = 0.01 * min((step + 1) / 10, 1, left / 0.7)
        optimizer.zero_grad()
        nats, state = loss(lanes[at : at + UNROLL + 1], state if at else None)
        nats.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimizer.step()
    with torch.no_grad():
        return float(loss(scored[:, None], None)[0])


def rows() -> Iterator[list[object]]:
    source = corpus("benchmarks/tinyshakespeare_train.txt")
    held_out = corpus("benchmarks/tinyshakespeare_heldout.txt").read_text("utf-8")
    for seed in SEEDS:
        recipe = load_recipe(
            "text", source, {"training.seconds": SECONDS, "training.seed": seed, "corpus.public": True}
        )
        with scratch() as folder:
            dataset = ingest(recipe.corpus, folder)
            bundles = [build(recipe, name, dataset, folder) for name in ("tuned", "mixed")]
            losses = [bundle.score(held_out).bits_per_char * log(2) for bundle in bundles]
        losses.append(pytorch_nats(source.read_text("utf-8"), held_out, seed))
        yield [seed, f"{bundles[0].manifest.training.seconds:.1f}", *(f"{nats:.4f}" for nats in losses)]


def main() -> None:
    keep_freed_memory()
    print("Nats per character.\n")
    print_table(("seed", "seconds", "network", "mixed", f"PyTorch after {PEER_SECONDS} s"), rows())


if __name__ == "__main__":
    main()
