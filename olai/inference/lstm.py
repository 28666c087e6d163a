"""The LSTM's arithmetic, one token at a time.

BLAS adds in an order that depends on the batch's size, so float32 products normally differ in their last bit between
a sample drawn alone and the same sample drawn in company. Here outputs and weights are rounded to grids so coarse that
every partial sum below 32 is exact in float32: the order no longer matters, and a seed gives one text in any batch.
"""

import numpy as np

from olai.inference.stream import Floats, State, Weights
from olai.text.tokenizer import Ids

WEIGHT_GRID = 2.0**-10
OUTPUT_GRID = 2.0**-9
_CACHE_LINE_BYTES = 64

# Arrays, since NumPy takes twice as long to start an operation with a Python number.
_ROUNDER = np.array(1.5 * 2**23 * OUTPUT_GRID, np.float32)  # adding this and taking it away rounds to the grid
_HALF = np.array(0.5, np.float32)


class Lstm:
    """Weights laid out for speed. They come as stored: Keras's shapes and gate order."""

    def __init__(self, weights: Weights) -> None:
        self.units = len(weights["layer0.recurrent"])
        self.layers = sum(name.endswith(".recurrent") for name in weights)
        table = weights["embedding"] @ weights["layer0.kernel"] if "embedding" in weights else weights["layer0.kernel"]
        self._table = _for_tanh(table + weights["layer0.bias"])  # (symbols, 4 * units)
        self._labels = _for_tanh(weights["labels"]) if "labels" in weights else None
        self._recurrent = [_on_grid(_for_tanh(weights[f"layer{n}.recurrent"])) for n in range(self.layers)]
        self._names = [(f"hidden{n}", f"cell{n}") for n in range(self.layers)]
        self._upper = [
            (
                self._recurrent[n],
                _on_grid(_for_tanh(weights[f"layer{n}.kernel"])),
                _for_tanh(weights[f"layer{n}.bias"]),
                names,
            )
            for n, names in enumerate(self._names[1:], 1)
        ]
        self._columns = [np.s_[:, gate * self.units : (gate + 1) * self.units] for gate in range(4)]
        self._output = _on_grid(output_kernel(weights))
        self._output_bias = weights["output.bias"][None]

    def start(self, labels: Ids) -> State:
        """A zero state with a row for each label; 0 is no label."""
        state = {name: np.zeros((len(labels), self.units), np.float32) for pair in self._names for name in pair}
        return state | {"label": labels}

    def advance(self, state: State, symbols: Ids) -> Floats:
        """Feed one symbol to each row, changing `state` in place. Returns the last layer's output."""
        inputs = self._table.take(symbols, 0)
        if self._labels is not None:
            inputs += self._labels.take(state["label"], 0)
        hidden = self._update(inputs, self._recurrent[0], state["hidden0"], state["cell0"])
        for recurrent, kernel, bias, (hidden_name, cell_name) in self._upper:
            hidden = self._update(hidden.dot(kernel) + bias, recurrent, state[hidden_name], state[cell_name])
        return hidden

    def forget(self, state: State, rows: np.ndarray) -> None:
        for hidden_name, cell_name in self._names:
            state[hidden_name][rows] = state[cell_name][rows] = 0

    def logits(self, hidden: Floats) -> Floats:
        logits: Floats = hidden.dot(self._output)
        logits += self._output_bias
        return logits

    def _update(self, inputs: Floats, recurrent: Floats, hidden: Floats, cell: Floats) -> Floats:
        """Changes `hidden` and `cell` in place, and uses `inputs` as room."""
        input_gate, forget_gate, candidate, output_gate = self._columns
        gates = hidden.dot(recurrent)
        gates += inputs
        np.tanh(gates, gates)
        sigmoids = np.multiply(gates, _HALF, inputs)  # of all four: whole rows are quicker than slices
        sigmoids += _HALF
        cell *= sigmoids[forget_gate]
        cell += np.multiply(sigmoids[input_gate], gates[candidate], hidden)
        np.tanh(cell, hidden)
        hidden *= sigmoids[output_gate]
        hidden += _ROUNDER
        hidden -= _ROUNDER
        return hidden


def output_kernel(weights: Weights) -> Floats:
    """(units, symbols), whether stored so or tied to the embedding."""
    if "output.kernel" in weights:
        return weights["output.kernel"]
    tied: Floats = weights["output.projection"] @ weights["embedding"].T
    return tied


def _for_tanh(gates: Floats) -> Floats:
    """sigmoid(x) = tanh(x / 2) / 2 + 1/2, so halving the three sigmoid gates lets one tanh serve all four."""
    halved: Floats = gates * np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), gates.shape[-1] // 4)
    return halved


def _on_grid(weights: Floats) -> Floats:
    """Also starts the array on a cache line, which NumPy does not: small products then run up to twice as fast."""
    room = np.empty(weights.nbytes + _CACHE_LINE_BYTES, np.uint8)
    start = -room.ctypes.data % _CACHE_LINE_BYTES
    aligned = room[start : start + 4 * weights.size].view(np.float32).reshape(weights.shape)
    aligned[:] = np.rint(weights / WEIGHT_GRID) * WEIGHT_GRID
    return aligned
