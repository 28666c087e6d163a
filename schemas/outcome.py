"""What a run returns, and the small references that its tasks pass."""

from pydantic import Field

from olai.schemas.frozen import Frozen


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
    """The candidate passed, and waits for `olai promote`."""
    figures: dict[str, float] = Field(default_factory=dict)

    @property
    def headline(self) -> str:
        candidate = f"{self.model}/{self.version}"
        if self.promoted:
            return f"{candidate} is now the champion."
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
    decision: Decision | None = None
    """None if the gate had nothing new to judge."""
    drift: dict[str, float] = Field(default_factory=dict)
    """How the champion did on the new text, before a scheduled run trained on it."""
    run: RunReference | None = None
    """The parent run."""

    @property
    def state(self) -> str:
        """The name of the flow run's state."""
        return "Partial" if self.failures else "Skipped" if self.skipped and not self.decision else "Completed"

    @property
    def headline(self) -> str:
        made = "Neither the data nor the recipe has changed." if self.skipped else "New versions were registered."
        failed = [f"{name} failed: {reason}" for name, reason in self.failures.items()]
        return " ".join([self.decision.headline if self.decision else made, *failed])
