"""What passes between the tasks of a sweep, and what the sweep returns."""

from typing import Literal

from pydantic import Field

from olai.schemas.frozen import Frozen
from olai.schemas.outcome import Job, RunReference
from olai.schemas.sweep import Settings


class Trial(Frozen):
    """One training of a sweep. Once it has ended, it is stored with its MLflow run."""

    format: Literal[1] = 1
    number: int
    settings: Settings
    """What differs from the variant: nothing in trial 0."""
    state: Literal["running", "complete", "pruned", "failed"] = "running"
    loss: float | None = None
    """On validation text: bits per byte, or the share of wrong next letters. Only a complete trial has one."""
    curve: dict[int, float] = Field(default_factory=dict)
    """The loss at each validation, by the percentage of the budget that was spent."""
    metrics: dict[str, float] = Field(default_factory=dict)
    reason: str = ""
    """Why it was pruned or failed."""
    run_id: str = ""

    @property
    def headline(self) -> str:
        settings = ", ".join(f"{key}={value}" for key, value in self.settings.items()) or "the recipe's own settings"
        result = f"{self.state}. {self.reason}" if self.loss is None else f"validation loss {self.loss:.4f}."
        return f"Trial {self.number} ({settings}): {result}"


class Search(Frozen):
    """A sweep that is under way."""

    job: Job
    """The variant as the recipe has it."""
    run: RunReference


class SweepOutcome(Frozen):
    model: str
    dataset: str
    variant: str
    trials: tuple[Trial, ...]
    best: Trial
    run: RunReference

    @property
    def headline(self) -> str:
        if self.best.number == 0:
            return f"No trial beat {self.variant} as the recipe has it."
        return f"Trial {self.best.number} is the best of {len(self.trials)}."
