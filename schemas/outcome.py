"""What a run returns, and the small references that its tasks pass."""

from typing import Literal

from pydantic import Field

from olai.schemas.frozen import Frozen
from olai.schemas.versions import Alert

# "undecided" and "held" both say that the gate cannot tell: whether it is worse, or whether its data is sound.
VerdictKind = Literal["passed", "refused", "undecided", "held"]


class DatasetReference(Frozen):
    name: str
    characters: int


class RunReference(Frozen):
    """An MLflow run."""

    experiment_id: str
    run_id: str


class VariantOutcome(Frozen):
    name: str
    version: int
    run_id: str
    parameters: int
    train_seconds: float
    tokens_per_second: float
    coverage: float
    """Share of the training split that was trained on."""
    metrics: dict[str, float]
    skipped: bool
    """An earlier run made this version."""
    parent: str | None = None
    """The version that training started from."""


class Decision(Frozen):
    """What became of a candidate, or of a rollback."""

    model: str
    version: int
    promoted: bool
    """The champion changed."""
    champion: int | None
    reason: str
    challenger: bool = False
    """The candidate passed or is held, and waits for `olai promote`."""
    verdict: VerdictKind | None = None
    """None if the gate was not asked."""
    figures: dict[str, float] = Field(default_factory=dict)

    @property
    def headline(self) -> str:
        candidate = f"{self.model}/{self.version}"
        if self.promoted:
            return f"{candidate} is now the champion."
        if self.verdict == "held":
            return f"{candidate} is held as the challenger, since its data is suspect."
        if self.verdict == "undecided":
            return f"The gate cannot tell whether {candidate} should be the champion."
        if self.challenger:
            return f"{candidate} passed the gate and is the challenger."
        return "Nothing changed." if self.version == self.champion else f"{candidate} was refused."


class Outcome(Frozen):
    model: str
    dataset: str
    skipped: bool
    """No version was made."""
    champion: int | None
    variants: tuple[VariantOutcome, ...] = ()
    failures: dict[str, str] = Field(default_factory=dict)
    """Why each variant failed, if any did."""
    passed_over: dict[str, str] = Field(default_factory=dict)
    """Why each optional variant was not made, if any was not."""
    decision: Decision | None = None
    """None if the gate had nothing new to judge."""
    drift: dict[str, float] = Field(default_factory=dict)
    """How the champion did on the new text, before the run trained on it."""
    alert: Alert | None = None
    """Set while a version is held, or the champion is behind its data or its recipe."""
    run: RunReference | None = None
    """The parent run."""

    @property
    def state(self) -> str:
        """The name of the flow run's state."""
        if self.failures:
            return "Partial"
        if self.alert:
            return self.alert.event.capitalize()
        return "Skipped" if self.skipped and not self.decision else "Completed"

    @property
    def headline(self) -> str:
        made = "Neither the data nor the recipe has changed." if self.skipped else "New versions were registered."
        failed = [f"{name} failed: {reason}" for name, reason in self.failures.items()]
        alert = [self.alert.reason] if self.alert else []
        return " ".join([self.decision.headline if self.decision else made, *failed, *alert])
