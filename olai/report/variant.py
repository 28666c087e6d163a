"""One variant's part in a report: what its run has recorded, and where its bundle is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from olai.evaluation.evaluate import SampleRow
from olai.evaluation.labels import Confusion
from olai.inference.bundle import Bundle
from olai.inference.cells import cell_class
from olai.schemas.bundle import BundleManifest
from olai.schemas.outcome import VariantOutcome
from olai.text.tokenizer import BY_LETTER

_WORK_PER_GATE = 100  # a unit's gate takes as long as so many multiplications, which matters in a narrow, deep network
_PIECE_CHARACTERS = 4
_BATCH_GAIN = 8  # windows are read many at a time, which is about this much quicker than one by one


@dataclass(frozen=True)
class Point:
    """A validation in the course of training. `value` is of the recipe's objective."""

    step: int
    seconds: float
    value: float


@dataclass(frozen=True)
class ReportedVariant:
    outcome: VariantOutcome
    folder: Path
    curve: Sequence[Point] = ()
    samples: Sequence[SampleRow] = ()
    confusions: Sequence[Confusion] = ()
    marked_words: int | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    """The version's."""

    @property
    def name(self) -> str:
        return self.outcome.name

    @property
    def metrics(self) -> Mapping[str, float]:
        return self.outcome.metrics

    @cached_property
    def manifest(self) -> BundleManifest:
        return BundleManifest.read(self.folder)

    @cached_property
    def bundle(self) -> Bundle:
        """Opened only for the few variants that get a heat map."""
        return Bundle.open(self.folder)

    @property
    def work_per_character(self) -> int:
        """About how many multiplications it takes to read a character."""
        settings = self.manifest.settings
        steps = max((settings.network.window or 0) // _BATCH_GAIN, 1)
        characters = 1 if settings.tokenizer.kind in BY_LETTER else _PIECE_CHARACTERS
        gates = (
            _WORK_PER_GATE * cell_class(settings.network.cell).gates * settings.network.units * settings.network.layers
        )
        return (self.manifest.parameters + gates) * steps // characters
