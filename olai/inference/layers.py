"""A network's weights, and its layers' arithmetic for one token at a time.

BLAS adds in an order that depends on the batch's size, so float32 products normally differ in their last bit between
a sample drawn alone and the same sample drawn in a batch. Here outputs and weights are rounded to grids so coarse that
every partial sum below 32 is exact in float32: the order no longer matters, and a seed gives one text in any batch.
"""

from itertools import chain

import numpy as np

from olai.inference.cells import cell_class, round_output
from olai.inference.stream import Floats, State, Weights
from olai.schemas.bundle import Architecture
from olai.text.tokenizer import Ids

WEIGHT_GRID = 2.0**-10
_CACHE_LINE_BYTES = 64


def weight_shapes(network: Architecture, symbols: int, labels: int = 0) -> dict[str, tuple[int, ...]]:
    """By name. They are the shapes that Keras's layers have."""
    units, gates = network.units, cell_class(network.cell).gates * network.units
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


def first_table(weights: Weights) -> Floats:
    """What each symbol feeds to the first layer, (symbols, gates * units)."""
    table = weights["embedding"] @ weights["layer0.kernel"] if "embedding" in weights else weights["layer0.kernel"]
    return table + weights["layer0.bias"]


def output_kernel(weights: Weights) -> Floats:
    """(units, symbols), whether stored so or tied to the embedding."""
    if "output.kernel" in weights:
        return weights["output.kernel"]
    tied: Floats = weights["output.projection"] @ weights["embedding"].T
    return tied


class Layers:
    """The stored weights, laid out for speed."""

    def __init__(self, weights: Weights, network: Architecture) -> None:
        self._units, cell = network.units, cell_class(network.cell)(network.units)
        self._step, prepare = cell.step, cell.prepare
        self.state_names = [[f"{state}{layer}" for state in cell.states] for layer in range(network.layers)]
        self._table = prepare(first_table(weights))
        self._labels = prepare(weights["labels"]) if "labels" in weights else None
        self._layers = [  # the first has the table in place of a kernel and a bias
            (
                (on_grid(prepare(weights[f"layer{n}.kernel"])), prepare(weights[f"layer{n}.bias"])) if n else None,
                on_grid(prepare(weights[f"layer{n}.recurrent"])),
                names,
            )
            for n, names in enumerate(self.state_names)
        ]
        self._output = on_grid(output_kernel(weights))
        self._output_bias = weights["output.bias"][None]

    def start(self, labels: Ids) -> State:
        """A zero state with a row for each label; 0 is no label."""
        state = {name: np.zeros((len(labels), self._units), np.float32) for own in self.state_names for name in own}
        return state | {"label": labels}

    def advance(self, state: State, symbols: Ids) -> Floats:
        """Feed one symbol to each row, changing `state` in place. Returns the last layer's output."""
        values = self._table.take(symbols, 0)
        if self._labels is not None:
            values += self._labels.take(state["label"], 0)
        for projection, recurrent, names in self._layers:
            if projection:
                values = values.dot(projection[0]) + projection[1]
            values = round_output(self._step(values, recurrent, state, names))
        return values

    def reset(self, state: State, rows: np.ndarray) -> None:
        for name in chain.from_iterable(self.state_names):
            state[name][rows] = 0

    def logits(self, hidden: Floats) -> Floats:
        logits: Floats = hidden.dot(self._output)
        logits += self._output_bias
        return logits


def on_grid(weights: Floats) -> Floats:
    """Also starts the array on a cache line, which NumPy does not: small products then run up to twice as fast."""
    buffer = np.empty(weights.nbytes + _CACHE_LINE_BYTES, np.uint8)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES
    aligned = buffer[start : start + 4 * weights.size].view(np.float32).reshape(weights.shape)
    aligned[:] = np.rint(weights / WEIGHT_GRID) * WEIGHT_GRID
    return aligned
