"""The table of recurrent cells, in NumPy: a module for each `CellKind`, with its class as `CELL`."""

from collections.abc import Sequence
from importlib import import_module
from typing import ClassVar, Protocol

from olai.inference.stream import Floats, State
from olai.schemas.kinds import CellKind


class Cell(Protocol):
    """The shapes of all weights and states follow from `gates` and `states`."""

    title: ClassVar[str]
    gates: ClassVar[int]
    """Blocks of `units` columns in a layer's kernels and bias, in Keras's order."""
    states: ClassVar[tuple[str, ...]]
    """What a layer carries between steps. The first is its output, and reports look into the last."""

    def __init__(self, units: int) -> None: ...

    def prepare(self, weights: Floats) -> Floats:
        """A kernel or bias, (..., gates * units), scaled as `step` expects it. Called once, as a bundle is opened."""

    def step(self, inputs: Floats, recurrent: Floats, state: State, names: Sequence[str]) -> Floats:
        """Update in place the layer's states, which have these `names` in `state`, and return the first.

        `inputs`, (batch, gates * units), may be overwritten.
        """


def cell_class(kind: CellKind) -> type[Cell]:
    found: type[Cell] = import_module(f"{__name__}.{kind}").CELL
    return found
