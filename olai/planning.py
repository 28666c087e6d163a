"""Planning a run: which versions exist already, which can reuse a network, and which must be trained.

A version has two keys among its tags, each followed by the number of the attempt, which `--rerun` raises.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from olai.keys import bundle_key, digest, network_key
from olai.schemas.corpus import USUAL_PASSAGE_CHARACTERS
from olai.schemas.frozen import Frozen
from olai.schemas.outcome import DatasetReference
from olai.schemas.recipe import Recipe
from olai.schemas.variant import Variant
from olai.schemas.versions import VERDICT_TAG, Version
from olai.text.tokenizer import DEFAULT_SIZE

WORK_TAG = "work"  # the bundle's key
NETWORK_KEY_TAG = "network_key"
COLD_START_TAG = "cold_start"
# A recipe that leaves one of these open may go on from one that spelled out its usual value.
_OPEN_CHOICES = {
    ("tokenizer", "kind"): ("auto", "characters"),
    ("tokenizer", "size"): (None, DEFAULT_SIZE),
    ("network", "layers"): ("auto", 2),
}


class ColdStart(NamedTuple):
    """A variant's latest training from scratch. Warm starts hand it on, since that version may be deleted."""

    characters: int
    units: int

    def __str__(self) -> str:
        return f"{self.characters} {self.units}"


class Parent(NamedTuple):
    """What a warm start begins from."""

    model: str
    """In a form of MODEL that cannot change while the run lasts."""
    identity: str
    """A hash that tells it from any other."""
    key: str = ""
    """Its part in the network's key. Empty if olai chose it: such a network counts the same as one from scratch."""
    budget_share: float = 1
    cold_start: ColdStart | None = None


class Job(Frozen):
    """One variant of one run."""

    recipe: Recipe
    variant: str
    dataset: DatasetReference
    network_key: str
    work: str
    folder: str
    """Names its folder under `work/` and its MLflow run, so that an interrupted job is resumed."""
    parent: str | None = None
    """The MODEL that training starts from."""
    budget_share: float = 1
    cold_start: ColdStart | None = None
    """For a schedule's warm start to hand on."""
    scheduled: bool = False
    lineage: tuple[str, ...] = ()
    """Every MODEL that the run's variants start from or reuse. None is scored on what any of these trained on."""
    trained: Version | None = None
    """A version that has this job's network already."""
    finished: Version | None = None
    """The version, if an earlier run has made it."""

    @property
    def settings(self) -> Variant:
        """The variant, with the job's share of its budget."""
        variant = self.recipe.variants[self.variant]
        return variant.model_copy(update={"training": variant.training.with_share(self.budget_share)})

    @property
    def mix_of(self) -> str | None:
        return mix.of if (mix := self.recipe.variants[self.variant].mix) else None


class Plan(Frozen):
    recipe: Recipe
    dataset: DatasetReference
    chosen: tuple[str, ...]
    jobs: tuple[Job, ...]
    """The chosen variants and the networks that they mix, each network before its mixes."""
    key: str
    """Names the parent run. It is the same whenever the same versions are asked for."""
    interrupted: bool = False
    """A parent run with this key did not finish."""
    scheduled: bool = False
    lineage: tuple[str, ...] = ()
    passed_over: dict[str, str] = {}
    """Why each optional variant that was asked for is not among the chosen."""

    @property
    def pending(self) -> list[Job]:
        return [job for job in self.jobs if job.finished is None]


def make_plan(
    recipe: Recipe,
    dataset: DatasetReference,
    chosen: Sequence[str],
    versions: Sequence[Version] = (),
    rerun: bool = False,
    parent_of: Callable[[str], Parent | None] = lambda variant: None,
    scheduled: bool = False,
    is_usable: Callable[[Version], bool] = lambda version: True,
) -> Plan:
    """`versions` are the model's, oldest first. `rerun` makes the chosen variants again even if they are finished."""
    planner = _Planner(recipe, dataset, versions, chosen if rerun else (), is_usable)
    mixes = {name: mix.of for name in chosen if (mix := recipe.variants[name].mix)}
    networks = dict.fromkeys(mixes.get(name, name) for name in chosen)
    jobs = {name: planner.network_job(name, parent_of(name)) for name in networks}
    jobs |= {name: planner.mix_job(name, jobs[of]) for name, of in mixes.items()}
    needed = {of for name, of in mixes.items() if not jobs[name].finished}.union(chosen)
    key = digest([planner.bundle_key(name, _split(jobs[name].network_key)[0]) for name in sorted(chosen)])
    lineage = tuple(dict.fromkeys(str(model) for job in jobs.values() if (model := job.parent or job.trained)))
    shared: dict[str, Any] = {"scheduled": scheduled, "lineage": lineage}
    wanted = tuple(job.model_copy(update=shared) for name, job in jobs.items() if name in needed)
    return Plan(recipe=recipe, dataset=dataset, chosen=tuple(chosen), jobs=wanted, key=key, **shared)


def ancestors(versions: Sequence[Version], champion: int | None) -> dict[str, list[Version]]:
    """For each variant, the versions that retraining may start from, best first.

    They are those on the champion's dataset, so none has learned from data that the gate refused. Those after the
    champion come last, since they lost to it or were rolled back, unless they are of the same run.
    """
    found: dict[str, list[Version]] = {}
    if current := next((version for version in versions if version.number == champion), None):
        peers = [version for version in versions if version.dataset == current.dataset]
        for peer in sorted(peers, key=lambda peer: (peer.number > current.number, abs(peer.number - current.number))):
            found.setdefault(peer.variant, []).append(peer)
    return found


def last_cold_start(parent: Version, own: ColdStart, versions: Sequence[Version], characters: int) -> ColdStart:
    """`own` stands in for a parent that records none, and `characters` is the corpus's size now.

    A later one that lost at the gate counts too, or it would be repeated every night. One on suspect data does not.
    """
    held = {version.dataset for version in versions if version.tags.get(VERDICT_TAG) == "held"} - {parent.dataset}
    recorded = {
        version.number: ColdStart(*map(int, version.tags[COLD_START_TAG].split()))
        for version in versions
        if version.variant == parent.variant and COLD_START_TAG in version.tags and version.dataset not in held
    }
    last = recorded.get(parent.number, own)
    for number, later in recorded.items():
        if number > parent.number and last.characters <= later.characters <= characters:
            last = later
    return last


def can_continue(old: Recipe, new: Recipe, variant: str) -> bool:
    """Whether retraining may start from a network that `old` made.

    The corpus's settings count: under other ones, that network may have trained on what is now held out.
    """

    def settings(recipe: Recipe) -> dict[str, Any]:
        compared: dict[str, Any] = {"corpus": True, "variants": {variant: {"tokenizer", "network", "mix"}}}
        found = recipe.model_dump(mode="json", include=compared, exclude={"corpus": {"sources", "public"}})
        found["corpus"]["passage_characters"] = found["corpus"].get("passage_characters") or USUAL_PASSAGE_CHARACTERS
        return found

    before, now = settings(old), settings(new)
    for (section, key), (left_open, usual) in _OPEN_CHOICES.items():
        then, own = (each["variants"].get(variant, {}).get(section, {}) for each in (before, now))
        if own.get(key) == left_open and then.get(key) == usual:
            then[key] = left_open
    return before == now


@dataclass(frozen=True)
class _Planner:
    recipe: Recipe
    dataset: DatasetReference
    versions: Sequence[Version]
    again: Sequence[str]
    is_usable: Callable[[Version], bool]

    def network_job(self, variant: str, parent: Parent | None) -> Job:
        settings, objective = self.recipe.variants[variant], self.recipe.measure
        key = network_key(
            settings, objective, self.dataset.name, parent.key if parent else "", self.recipe.corpus.public
        )
        network, trained = self._attempt(variant, NETWORK_KEY_TAG, key)
        job = self._job(variant, network, trained)
        if trained:
            return job
        # Its folder is named for the network, so that a change of `[sampling]` loses no checkpoint.
        folder = digest(self.recipe.name, variant, network, parent and parent.identity)
        if parent is None:
            return job.model_copy(update={"folder": folder})
        start = {"parent": parent.model, "budget_share": parent.budget_share, "cold_start": parent.cold_start}
        return job.model_copy(update={"folder": folder, **start})

    def mix_job(self, variant: str, network: Job) -> Job:
        return self._job(variant, network.network_key, network.finished)

    def bundle_key(self, variant: str, network: str) -> str:
        return bundle_key(network, variant, self.recipe)

    def _job(self, variant: str, network: str, trained: Version | None) -> Job:
        work, finished = self._attempt(variant, WORK_TAG, self.bundle_key(variant, network))
        return Job(
            recipe=self.recipe,
            variant=variant,
            dataset=self.dataset,
            network_key=network,
            work=work,
            folder=digest(self.recipe.name, work),
            trained=trained,
            finished=finished,
        )

    def _attempt(self, variant: str, tag: str, key: str) -> tuple[str, Version | None]:
        """The key with its attempt's number, and the newest version that has it, if one does and may be used."""
        made = [each for each in self.versions if each.variant == variant and each.tags.get(tag, "").startswith(key)]
        if made and variant not in self.again and self.is_usable(made[-1]):
            return made[-1].tags[tag], made[-1]
        return f"{key}-{1 + max((int(_split(each.tags[tag])[1]) for each in made), default=0)}", None


def _split(tag: str) -> tuple[str, str]:
    key, _, attempt = tag.rpartition("-")
    return key, attempt
