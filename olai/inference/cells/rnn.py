"""The plain tanh RNN."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from olai.inference.cells import Cell
from olai.inference.stream import Floats, State


class Rnn:
    title: ClassVar[str] = "RNN"
    gates: ClassVar[int] = 1
    states: ClassVar[tuple[str, ...]] = ("hidden",)
    onnx_step: ClassVar[str] = "total = Add(inputs, carried)  next_hidden = Tanh(total)"

    def __init__(self, units: int) -> None:
        pass

    def prepare(self, weights: Floats) -> Floats:
        return weights

    def step(self, inputs: Floats, recurrent: Floats, state: State, names: Sequence[str]) -> Floats:
        hidden = state[names[0]]
        inputs += hidden.dot(recurrent)
        np.tanh(inputs, hidden)
        return hidden


CELL: type[Cell] = Rnn
