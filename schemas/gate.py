"""The `[gate]` section of a recipe, and the gate's answer."""

from typing import Literal

from pydantic import Field

from olai.schemas.frozen import Frozen


class Limit(Frozen):
    min: float | None = None
    """The lowest value that passes."""
    max: float | None = None
    """The highest value that passes."""


class Gate(Frozen):
    """What a version must show to become the champion."""

    promotion: Literal["automatic", "manual"] = "automatic"
    """With `manual`, a run's winner gets `@challenger`, and only `olai promote` moves the champion."""
    confidence: float = Field(0.95, ge=0.5, le=0.999)
    """Share of the bootstrap's resamples in which the candidate must be ahead."""
    limits: dict[str, Limit] = {}
    """Bounds on any metric of a version, by the metric's name."""


class Verdict(Frozen):
    passed: bool
    reason: str
    figures: dict[str, float] = {}
