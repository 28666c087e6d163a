"""The manifest of a bundle."""

from typing import Literal

from olai.schemas.frozen import Frozen
from olai.schemas.recipe import Recipe
from olai.schemas.variant import Variant

MANIFEST_FILE = "bundle.json"


class TrainingRecord(Frozen):
    """What the training of a network came to."""

    steps: int
    best_step: int
    seconds: float
    tokens_per_second: float
    passes: float
    coverage: float
    """Share of the training split that was trained on."""


class BundleManifest(Frozen):
    format: Literal[1] = 1
    recipe: Recipe
    variant: str
    settings: Variant
    """The variant with every open choice made and its budget in steps: training it again gives the same weights."""
    datasets: tuple[str, ...]
    """All that this bundle and its ancestors trained on, its own last."""
    running: bool
    """Documents are cuts from longer texts, so samples have no end of their own."""
    separator: str | None
    """What stands between documents in a text given to `score`."""
    labels: tuple[str, ...] = ()
    """The labels that a one-to-many network knows."""
    parameters: int
    training: TrainingRecord


def part_in_words(coverage: float) -> str | None:
    """The share of the training split that a network saw, unless that is all of it. Never rounded to all or none."""
    if coverage >= 1:
        return None
    return f"{min(round(coverage * 100), 99)}%" if coverage >= 0.01 else "under 1%"
