"""Sampling speed against a PyTorch `LSTMCell` loop of the same shape. Weights are random: only the time counts."""

import statistics
import string
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch

from benchmarks.bench import print_table
from olai.inference.copies import CopyCheck
from olai.inference.fingerprints import Fingerprints
from olai.inference.job import SamplingJob, SamplingModel
from olai.inference.layers import weight_shapes
from olai.inference.predictors.network import StatefulNetwork
from olai.inference.sampler import SamplingBatch
from olai.schemas.bundle import Architecture, StoredSampling
from olai.schemas.sampling import Request
from olai.text.tokenizer import Tokenizer

UNITS = 256
SYMBOLS = 65
LENGTH = 1000
ROUNDS = 7
TEMPERATURE = 0.8


def olai_sampler() -> Callable[[int], object]:
    """The whole default path, from request to text, with the copy check and the control of loops."""
    architecture = Architecture(units=UNITS)
    shapes = weight_shapes(architecture, SYMBOLS)
    random = np.random.default_rng(0)
    weights = {name: random.normal(0, UNITS**-0.5, shape).astype(np.float32) for name, shape in shapes.items()}
    tokenizer = Tokenizer("characters", ["", "", *(string.ascii_letters + string.digits + " ")])
    fingerprints = Fingerprints.of("".join(random.choice(tokenizer.pieces, 2000)) for _ in range(200))
    network, defaults = StatefulNetwork(weights, architecture), StoredSampling(temperature=TEMPERATURE)
    model = SamplingModel(tokenizer, network, defaults, ends=False, copy_check=CopyCheck(fingerprints, private=True))
    return lambda n: SamplingBatch(model).run(SamplingJob(model, Request(n=n, length=LENGTH), label=0))


def torch_sampler(threads: int) -> Callable[[int], object]:
    embedding, cell = torch.nn.Embedding(SYMBOLS, SYMBOLS), torch.nn.LSTMCell(SYMBOLS, UNITS)
    output = torch.nn.Linear(UNITS, SYMBOLS)

    @torch.inference_mode()
    def sample(n: int) -> object:
        torch.set_num_threads(threads)
        symbols, state, drawn = torch.zeros(n, dtype=torch.long), None, []
        for _ in range(LENGTH):
            state = cell(embedding(symbols), state)
            symbols = torch.multinomial(torch.softmax(output(state[0]) / TEMPERATURE, dim=1), 1)[:, 0]
            drawn.append(symbols)
        return torch.stack(drawn, dim=1).tolist()

    return sample


def seconds_of(work: Callable[[], object]) -> float:
    time.sleep(0.2)  # lets the other library's threads stop spinning
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def rows() -> Iterator[tuple[object, ...]]:
    samplers = [olai_sampler(), *map(torch_sampler, sorted({1, torch.get_num_threads()}))]
    for n in (1, 16, 64):
        rounds = [[seconds_of(partial(sampler, n)) for sampler in samplers] for _ in range(ROUNDS)]
        ours, *theirs = (n * LENGTH / statistics.median(times) for times in zip(*rounds, strict=True))
        yield n, f"{ours:,.0f}", f"{max(theirs):,.0f}", f"{ours / max(theirs):.2f}"


def main() -> None:
    print(f"Characters a second at {UNITS} units, median of {ROUNDS}; PyTorch on its best number of threads.\n")
    print_table(["samples at once", "olai", "PyTorch LSTMCell", "ratio"], rows())


if __name__ == "__main__":
    main()
