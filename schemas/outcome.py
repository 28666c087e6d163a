"""What passes between the tasks of a run, and what the run returns. All of it is small."""

from pydantic import Field

from olai.schemas.frozen import Frozen
from olai.schemas.recipe import Recipe
from olai.schemas.versions import Version


class DatasetReference(Frozen):
    name: str
    characters: int


class Job(Frozen):
    """One variant of one run."""

    recipe: Recipe
    variant: str
    dataset: DatasetReference
    work: str
    """Names the version that this job makes: a hash of all that decides it, and the number of the attempt."""
    folder: str
    """Names its checkpoint and its MLflow run: `work`, and the parent if there is one."""
    shape: str
    """The same for networks of which one can start from the other."""
    parent: str | None = None
    """The MODEL to start from."""
    finished: Version | None = None
    """The version, if an earlier run has made it."""


class Plan(Frozen):
    request: str
    """A hash of the dataset, the recipe and the chosen variants."""
    chosen: tuple[str, ...]
    jobs: tuple[Job, ...]
    """The chosen variants and the networks that they mix, each network before its mixes."""
    interrupted: bool = False
    """The same request has an MLflow run that did not finish."""
    settled: bool = False
    """An earlier run has finished this very request, gate and all, and left nothing to do."""

    @property
    def pending(self) -> list[Job]:
        return [job for job in self.jobs if job.finished is None]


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
    """Nothing was trained."""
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
    def headline(self) -> str:
        made = "Neither the data nor the recipe has changed." if self.skipped else "New versions were registered."
        failed = [f"{name} failed: {reason}" for name, reason in self.failures.items()]
        return " ".join([self.decision.headline if self.decision else made, *failed])
