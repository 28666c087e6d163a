"""The table of recurrent cells, in NumPy: a module for each `CellKind`, with its class as `CELL`."""

from collections.abc import Sequence
from importlib import import_module
from typing import ClassVar, Protocol

import numpy as np

from olai.inference.stream import Floats, State
from olai.schemas.kinds import CellKind

# An array, since NumPy takes twice as long to start an operation with a Python number.
HALF = np.array(0.5, np.float32)
OUTPUT_GRID = 2.0**-9
_ROUNDER = np.array(1.5 * 2**23 * OUTPUT_GRID, np.float32)  # adding this and subtracting it rounds to the grid


class Cell(Protocol):
    """The shapes of all weights and states follow from `gates` and `states`."""

    title: ClassVar[str]
    gates: ClassVar[int]
    """Blocks of `units` columns in a layer's kernels and bias, in Keras's order."""
    states: ClassVar[tuple[str, ...]]
    """What a layer carries between steps. The first is its output, and reports look into the last."""
    onnx_step: ClassVar[str]
    """In ONNX's text syntax: each `next_STATE` from the states, `inputs`, and the recurrent product, `carried`."""

    def __init__(self, units: int) -> None: ...

    def prepare(self, weights: Floats) -> Floats:
        """A kernel or bias, (..., gates * units), scaled as `step` expects it. Called once, as a bundle is opened."""

    def step(self, inputs: Floats, recurrent: Floats, state: State, names: Sequence[str]) -> Floats:
        """Update in place the layer's states, which have these `names` in `state`, and return its output.

        `inputs`, (batch, gates * units), may be overwritten. The caller rounds the output in place.
        """


def cell_class(kind: CellKind) -> type[Cell]:
    found: type[Cell] = import_module(f"{__name__}.{kind}").CELL
    return found


def round_output(values: Floats) -> Floats:
    """In place, to the grid on which products are exact: see layers.py."""
    values += _ROUNDER
    values -= _ROUNDER
    return values
