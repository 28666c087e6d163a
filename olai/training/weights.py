"""A network's first weights, fresh or taken over from a parent. Shapes and gate order are Keras's."""

import numpy as np
from numpy.typing import NDArray

from olai.inference.stream import Floats, Weights
from olai.schemas.variant import Network, Variant


def shapes(network: Network, symbols: int, labels: int = 0) -> dict[str, tuple[int, ...]]:
    assert network.units is not None
    units, gates = network.units, 4 * network.units
    found: dict[str, tuple[int, ...]] = {"embedding": (symbols, network.embedding)} if network.embedding else {}
    for layer in range(network.layers):
        found[f"layer{layer}.kernel"] = (units if layer else network.embedding or symbols, gates)
        found[f"layer{layer}.recurrent"] = (units, gates)
        found[f"layer{layer}.bias"] = (gates,)
    if network.structure == "one-to-many":
        found["labels"] = (1 + labels, gates)  # row 0 is no label
    if network.tied and network.embedding:
        return found | {"output.projection": (units, network.embedding), "output.bias": (symbols,)}
    return found | {"output.kernel": (units, symbols), "output.bias": (symbols,)}


def is_table(name: str, network: Network) -> bool:
    """Whether a token picks a row of this matrix, rather than multiplying it."""
    return name == "embedding" or (name == "layer0.kernel" and not network.embedding)


def initial(variant: Variant, counts: NDArray[np.int64], labels: int, parent: Weights | None = None) -> Weights:
    """`counts` are the symbols' occurrences. A parent's weights fill the corner of the grown ones."""
    random = np.random.default_rng(variant.training.seed)
    weights = {}
    for name, shape in shapes(variant.network, len(counts), labels).items():
        if variant.training.optimizer == "rmsprop":
            weights[name] = _as_keras(name, shape, random)
        else:
            weights[name] = _for_speed(name, shape, variant.network, counts, random)
        if parent:
            weights[name][tuple(map(slice, parent[name].shape))] = parent[name]
    return weights


def _as_keras(name: str, shape: tuple[int, ...], random: np.random.Generator) -> Floats:
    values = np.zeros(shape)
    if name.endswith(".recurrent"):
        values = np.linalg.qr(random.standard_normal(shape[::-1]))[0].T
    elif len(shape) == 2:
        values = random.uniform(-1, 1, shape) * np.sqrt(6 / sum(shape))
    elif name.startswith("layer"):
        values[shape[0] // 4 : shape[0] // 2] = 1  # the forget gate starts open
    return np.ascontiguousarray(values, np.float32)


def _for_speed(
    name: str, shape: tuple[int, ...], network: Network, counts: NDArray[np.int64], random: np.random.Generator
) -> Floats:
    """Inputs start loud and the output silent, so that the first prediction is the symbols' frequencies."""
    if name == "output.bias":
        values = np.log((counts + 1) / (counts + 1).sum())
    elif name.endswith(".bias"):
        values = _gate_bias(shape[0] // 4)
    elif name.startswith(("output", "labels")):
        values = np.zeros(shape)
    else:
        values = random.standard_normal(shape) * (0.5 if is_table(name, network) else shape[0] ** -0.5)
    return np.asarray(values, np.float32)


def _gate_bias(units: int) -> NDArray[np.float64]:
    """A quarter of the cells start with memories of 4 to 55 tokens. Without them, a short run never learns to count."""
    gates = np.zeros((4, units))
    gates[1, : units // 4] = np.linspace(1, 4, units // 4)  # forget slowly,
    gates[0] = -gates[1]  # and take in as little
    return gates.ravel()
