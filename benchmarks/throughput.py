"""Training speed against stock Keras and PyTorch's nn.LSTM, on the same network, batch and optimiser (Adam)."""

import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.bench import gigaflops, keep_freed_memory, print_table

UNROLL = 64
ROUNDS = 5
ROUND_SECONDS = 0.4

Step = Callable[[], object]


class Case(NamedTuple):
    units: int
    batch: int
    layers: int = 1
    symbols: int = 65
    embedding: int | None = None  # with none, the input is one-hot

    def tokens(self) -> np.ndarray:
        return np.random.default_rng(0).integers(2, self.symbols, (self.batch, UNROLL), np.int32)

    def flops_per_token(self) -> int:
        """Forward and backward products that no implementation can avoid."""
        inputs = (2 * self.layers - 1) * self.units + (self.embedding or 0)
        return 6 * self.units * (4 * inputs + self.symbols)


CASES = {
    "128 units, batch 64": Case(128, 64),
    "256 units, batch 32": Case(256, 32),
    "512 units, batch 32": Case(512, 32),
    "2 layers of 256": Case(256, 32, layers=2),
    "256 units, 5,000 tokens": Case(256, 32, symbols=5000, embedding=128),
}


def olai_step(case: Case, optimizer: str = "adam") -> Step:
    from olai.cores import usable_cores
    from olai.schemas.variant import Variant
    from olai.training.batches import Batch
    from olai.training.engine import Engine
    from olai.training.hyperparameters import choose_threads
    from olai.training.weights import initial_weights

    network = {"units": case.units, "layers": case.layers, "embedding": case.embedding, "dropout": 0}
    tokenizer = {"kind": "bpe" if case.embedding else "characters"}
    training = {"batch_size": case.batch, "optimizer": optimizer}
    variant = Variant.model_validate({"tokenizer": tokenizer, "network": network, "training": training})
    variant = choose_threads(variant, usable_cores())
    pieces = [chr(33 + token % 64) + chr(33 + token // 64) for token in range(case.symbols)]
    weights = initial_weights(variant, np.ones(case.symbols, np.int64), 0)
    engine, numbers = Engine(weights, variant, pieces), itertools.count()
    tokens = np.ascontiguousarray(case.tokens().T)
    batch = Batch(tokens, 0 * tokens, tokens, np.ones(tokens.shape, np.float32))
    return lambda: engine.step(batch, next(numbers), cold=False, rate=1e-3, dropout=0, decay=0)


def keras_step(case: Case, jit: bool) -> Step:
    import keras

    tokens = case.tokens()
    inputs = tokens if case.embedding else np.eye(case.symbols, dtype=np.float32)[tokens]
    first = [keras.layers.Embedding(case.symbols, case.embedding)] if case.embedding else []
    lstms = [keras.layers.LSTM(case.units, return_sequences=True) for _ in range(case.layers)]
    model = keras.Sequential([*first, *lstms, keras.layers.Dense(case.symbols)])
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True), jit_compile=jit)
    return lambda: model.train_on_batch(inputs, tokens)


def torch_step(case: Case) -> Step:
    import torch

    tokens = torch.from_numpy(case.tokens().T.copy()).long()
    one_hot = torch.nn.functional.one_hot(tokens, case.symbols).float()
    embedding = torch.nn.Embedding(case.symbols, case.embedding or 1)
    lstm = torch.nn.LSTM(case.embedding or case.symbols, case.units, case.layers)
    output = torch.nn.Linear(case.units, case.symbols)
    optimizer = torch.optim.Adam(torch.nn.ModuleList([embedding, lstm, output]).parameters(), fused=True)

    def step() -> None:
        optimizer.zero_grad()
        logits = output(lstm(embedding(tokens) if case.embedding else one_hot)[0])
        torch.nn.functional.cross_entropy(logits.flatten(0, 1), tokens.flatten()).backward()
        optimizer.step()

    return step


def step_seconds(step: Step) -> float:
    time.sleep(0.1)  # lets the last library's threads stop spinning
    timings: list[float] = []
    while len(timings) < 3 or sum(timings) < ROUND_SECONDS:
        started = time.perf_counter()
        step()
        timings.append(time.perf_counter() - started)
    return statistics.median(timings)


def rows(machine: float) -> Iterator[list[str]]:
    makers = (
        olai_step,
        partial(olai_step, optimizer="muon"),
        partial(keras_step, jit=False),
        partial(keras_step, jit=True),
        torch_step,
    )
    for name, case in CASES.items():
        steps = [make(case) for make in makers]
        rounds = [[step_seconds(step) for step in steps] for _ in range(ROUNDS)]
        ours, muon, *stock, torch = (
            case.batch * UNROLL / statistics.median(each) for each in zip(*rounds, strict=True)
        )
        limit = machine * 1e9 / case.flops_per_token()
        speeds = [f"{speed:,.0f}" for speed in (ours, muon, max(stock), torch)]
        ratios = (f"{ratio:.2f}" for ratio in (ours / max(stock), ours / torch, muon / torch))
        yield [name, *speeds, *ratios, f"{ours / limit:.0%}"]


def main() -> None:
    keep_freed_memory()
    machine = gigaflops()
    print(f"Tokens a second, {UNROLL} steps unrolled, median of {ROUNDS} rounds in turn. {machine:.0f} GFLOP/s.\n")
    speeds, ratios = ("olai", "olai, Muon", "Keras", "PyTorch"), ("over Keras", "over PyTorch", "with Muon")
    print_table(("network", *speeds, *ratios, "of the limit"), rows(machine))


if __name__ == "__main__":
    main()
