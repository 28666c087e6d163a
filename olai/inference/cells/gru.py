"""The GRU, with the reset gate applied after the recurrent product."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from olai.inference.cells import HALF, Cell, round_output
from olai.inference.stream import Floats, State


class Gru:
    title: ClassVar[str] = "GRU"
    gates: ClassVar[int] = 3  # update, reset, candidate
    states: ClassVar[tuple[str, ...]] = ("hidden",)
    onnx_step: ClassVar[str] = """
        input_u, input_r, input_c = Split <axis = 1, num_outputs = 3> (inputs)
        carried_u, carried_r, carried_c = Split <axis = 1, num_outputs = 3> (carried)
        u = Add(input_u, carried_u)  update_gate = Sigmoid(u)  r = Add(input_r, carried_r)  reset_gate = Sigmoid(r)
        reset = Mul(reset_gate, carried_c)  c = Add(reset, input_c)  new = Tanh(c)
        change = Sub(hidden, new)  kept = Mul(change, update_gate)  next_hidden = Add(kept, new)
    """

    def __init__(self, units: int) -> None:
        self._scales = np.repeat(np.array([0.5, 0.5, 1], np.float32), units)
        self._columns = [np.s_[:, gate * units : (gate + 1) * units] for gate in range(self.gates)]

    def prepare(self, weights: Floats) -> Floats:
        """sigmoid(x) = tanh(x / 2) / 2 + 1/2."""
        scaled: Floats = weights * self._scales
        return scaled

    def step(self, inputs: Floats, recurrent: Floats, state: State, names: Sequence[str]) -> Floats:
        hidden, (update_gate, reset_gate, candidate) = state[names[0]], self._columns
        # Only copies are rounded, or a unit that changes slowly would stick to the grid.
        product = round_output(hidden.copy()).dot(recurrent)
        sigmoids = np.tanh(product + inputs)  # of all three: whole rows are quicker than slices
        sigmoids *= HALF
        sigmoids += HALF
        new = np.tanh(sigmoids[reset_gate] * product[candidate] + inputs[candidate])
        hidden -= new
        hidden *= sigmoids[update_gate]
        hidden += new
        return hidden.copy()


CELL: type[Cell] = Gru
