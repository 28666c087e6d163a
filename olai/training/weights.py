"""A network's initial weights, random or taken over from a parent."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from olai.inference.layers import weight_shapes
from olai.inference.stream import Weights
from olai.schemas.variant import Network, Variant
from olai.text.tokenizer import BOUNDARY
from olai.training.cells import trainable_cell


def is_table(name: str, network: Network) -> bool:
    """Whether a token picks a row of this matrix, rather than multiplying it."""
    return name == "embedding" or (name == "layer0.kernel" and not network.embedding)


def initial_weights(variant: Variant, counts: NDArray[np.int64], labels: int, parent: Weights | None = None) -> Weights:
    """`counts` are the symbols' occurrences. A parent's weights fill the corner of the grown ones."""
    random, network = np.random.default_rng(variant.training.seed), variant.network.architecture()
    as_keras, weights = variant.training.optimizer == "rmsprop", {}
    for name, shape in weight_shapes(network, len(counts), labels).items():
        if name.startswith("layer") and name.endswith(".bias"):
            values = trainable_cell(network.cell).initial_bias(network.units, as_keras)
        elif as_keras:
            values = _keras_default(name, shape, random)
        else:
            values = _olai_default(name, shape, variant.network, counts, random)
        weights[name] = np.ascontiguousarray(values, np.float32)
        if parent and name in parent:
            weights[name][tuple(map(slice, parent[name].shape))] = parent[name]
    return weights


def teach_ends(weights: Weights, pieces: Sequence[str]) -> None:
    """A network of running text has learned that no document ever ends. This makes an end as likely as a line break."""
    if "output.kernel" in weights and "\n" in pieces:
        for name in ("output.kernel", "output.bias"):
            weights[name][..., BOUNDARY] = weights[name][..., pieces.index("\n")]


def _keras_default(name: str, shape: tuple[int, ...], random: np.random.Generator) -> NDArray[np.floating]:
    """Orthogonal recurrent weights, Glorot-uniform kernels and a zero output bias."""
    if name.endswith(".recurrent"):
        return np.linalg.qr(random.standard_normal(shape[::-1]))[0].T
    limit = math.sqrt(6 / sum(shape))
    return random.uniform(-1, 1, shape) * limit if len(shape) == 2 else np.zeros(shape)


def _olai_default(
    name: str, shape: tuple[int, ...], network: Network, counts: NDArray[np.int64], random: np.random.Generator
) -> NDArray[np.floating]:
    """Large input weights and zero output weights, so that the first prediction is the symbols' frequencies."""
    if name == "output.bias":
        log_frequencies: NDArray[np.floating] = np.log((counts + 1) / (counts + 1).sum())
        return log_frequencies
    if name.startswith(("output", "labels")):
        return np.zeros(shape)
    scale: float = 0.5 if is_table(name, network) else shape[0] ** -0.5
    return random.standard_normal(shape) * scale
