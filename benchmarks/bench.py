"""What benchmarks share: the real corpora, the machine's speed, training without Prefect or MLflow, and tables."""

import ctypes
import os
import platform
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import olai
from olai.corpus.dataset import Dataset
from olai.environment import configure_tensorflow
from olai.inference.bundle import Bundle
from olai.packaging import package
from olai.schemas.recipe import Recipe

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
configure_tensorflow()


def corpus(name: str) -> Path:
    if not (folder := os.environ.get("OLAI_TEST_CORPORA")):
        raise SystemExit("Set OLAI_TEST_CORPORA to the folder of real corpora that docs/contributing.md describes.")
    return Path(folder) / name


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="olai-benchmark-") as folder:
        yield Path(folder)


def gigaflops() -> float:
    """The best rate of a 2048 x 2048 float32 product in TensorFlow."""
    import tensorflow as tf

    matrix, seconds = tf.random.normal([2048, 2048]), []
    for _ in range(20):
        started = time.perf_counter()
        tf.matmul(matrix, matrix)
        seconds.append(time.perf_counter() - started)
    return 2 * 2048**3 / min(seconds) / 1e9


def keep_freed_memory() -> None:
    """For PyTorch at its best. Page faults cost it up to half of its time, which olai's allocator avoids."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, max_mappings = -1, -4  # from malloc.h
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(max_mappings, 0)


def build(recipe: Recipe, variant: str, dataset: Dataset, folder: Path, parent: Bundle | None = None) -> Bundle:
    """A variant's bundle. A mix finds the network that an earlier call with the same folder trained."""
    from olai.training.trainer import train

    mix, warm_start = recipe.variants[variant].mix, recipe.variants[variant].training.warm_start
    parent = parent or (olai.load(warm_start).bundle if warm_start else None)
    network = (
        build(recipe, mix.of, dataset, folder) if mix else train(recipe, variant, dataset, folder / variant, parent)
    )
    return package(recipe, variant, dataset, network, folder / variant / "bundle")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Rows are printed as they come."""
    print(f"| {' | '.join(header)} |\n|---|{'---:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
