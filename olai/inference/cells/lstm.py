"""The LSTM."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from olai.inference.cells import HALF, Cell
from olai.inference.stream import Floats, State


class Lstm:
    title: ClassVar[str] = "LSTM"
    gates: ClassVar[int] = 4  # input, forget, candidate, output
    states: ClassVar[tuple[str, ...]] = ("hidden", "cell")
    onnx_step: ClassVar[str] = """
        gates = Add(inputs, carried)
        i, f, c, o = Split <axis = 1, num_outputs = 4> (gates)
        input_gate = Sigmoid(i)  forget_gate = Sigmoid(f)  candidate = Tanh(c)  output_gate = Sigmoid(o)
        kept = Mul(cell, forget_gate)  added = Mul(input_gate, candidate)  next_cell = Add(kept, added)
        squashed = Tanh(next_cell)  next_hidden = Mul(squashed, output_gate)
    """

    def __init__(self, units: int) -> None:
        self._scales = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), units)
        self._columns = [np.s_[:, gate * units : (gate + 1) * units] for gate in range(self.gates)]

    def prepare(self, weights: Floats) -> Floats:
        """sigmoid(x) = tanh(x / 2) / 2 + 1/2, so halving the three sigmoid gates lets one tanh serve all four."""
        scaled: Floats = weights * self._scales
        return scaled

    def step(self, inputs: Floats, recurrent: Floats, state: State, names: Sequence[str]) -> Floats:
        hidden, cell = state[names[0]], state[names[1]]
        input_gate, forget_gate, candidate, output_gate = self._columns
        gates = hidden.dot(recurrent)
        gates += inputs
        np.tanh(gates, gates)
        sigmoids = np.multiply(gates, HALF, inputs)  # of all four: whole rows are quicker than slices
        sigmoids += HALF
        cell *= sigmoids[forget_gate]
        cell += np.multiply(sigmoids[input_gate], gates[candidate], hidden)
        np.tanh(cell, hidden)
        hidden *= sigmoids[output_gate]
        return hidden


CELL: type[Cell] = Lstm
