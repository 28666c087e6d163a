"""Naming a run's work by its content, so that what is finished is found and what was begun is resumed."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from olai.recipes.loading import choose_variants
from olai.registry import runs
from olai.registry.catalog import list_versions, resolve
from olai.registry.loading import as_folder
from olai.schemas.outcome import DatasetReference, Job, Plan
from olai.schemas.recipe import Recipe
from olai.schemas.versions import CHAMPION, Address, Version
from olai.tasks.step import step


@step("plan")
def plan(
    recipe: Recipe, dataset: DatasetReference, variants: Sequence[str] = (), rerun: bool = False, refresh: bool = False
) -> Plan:
    """A `refresh` starts from the champion's networks, and does not remake versions that were deleted."""
    chosen = choose_variants(recipe, variants)
    planner = Planner(recipe, dataset, list_versions(recipe.name), chosen if rerun else [], refresh)
    mixes = {name: mix.of for name in chosen if (mix := recipe.variants[name].mix)}
    networks = {name: planner.network_job(name) for name in (mixes.get(each, each) for each in chosen)}
    mixed = [planner.mix_job(name, networks[of]) for name, of in mixes.items()]
    needed = {mixes[job.variant] for job in mixed if not job.finished}.union(chosen)
    jobs = [job for job in (*networks.values(), *mixed) if job.variant in needed]
    request = digest(settings_digest(recipe, chosen), dataset.name)
    statuses = runs.statuses(recipe.name, request)
    if refresh and not rerun and planner.versions and "FINISHED" in statuses:
        jobs = [job for job in jobs if job.finished]
    interrupted = bool(statuses - {"FINISHED"})
    settled = statuses == {"FINISHED"} and all(job.finished for job in jobs)
    return Plan(request=request, chosen=tuple(chosen), jobs=tuple(jobs), interrupted=interrupted, settled=settled)


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def settings_digest(recipe: Recipe, variants: Sequence[str]) -> str:
    """All of a recipe that shapes these variants' versions. The corpus is left to the dataset's name."""
    beside_the_point: dict[str, Any] = dict.fromkeys(("description", "corpus", "variants", "sweep"), True)
    shared = recipe.model_dump(mode="json", exclude=beside_the_point | {"gate": {"promotion"}})
    return digest(shared, {name: recipe.variants[name].digest() for name in variants})


@dataclass(frozen=True)
class Planner:
    recipe: Recipe
    dataset: DatasetReference
    versions: list[Version]
    again: list[str]
    """The variants to make anew even if they are finished."""
    refresh: bool

    def network_job(self, variant: str) -> Job:
        if not (wanted := self.recipe.variants[variant].training.warm_start):
            return self._job(variant, "", self._ancestor(variant) if self.refresh else None)
        parent, identity = _pin(wanted)
        # A model's own champion changes with each promotion, and would never let the work count as finished.
        is_own = not as_folder(wanted) and Address.parse(wanted).name == self.recipe.name
        return self._job(variant, "" if is_own else identity, (parent, identity))

    def mix_job(self, variant: str, network: Job) -> Job:
        return self._job(variant, network.work, None)

    def _job(self, variant: str, builds_on: str, parent: tuple[str, str] | None) -> Job:
        key = digest(settings_digest(self.recipe, [variant]), self.dataset.name, builds_on)
        made = [version for version in self.versions if version.tags.get("work", "").startswith(key)]
        attempts = max((int(version.tags["work"].rpartition("-")[2]) for version in made), default=0)
        finished = made[-1] if made and variant not in self.again else None
        work = finished.tags["work"] if finished else f"{key}-{attempts + 1}"
        return Job(
            recipe=self.recipe,
            variant=variant,
            dataset=self.dataset,
            work=work,
            folder=f"{work}-{parent[1]}" if parent else work,
            shape=self._shape(variant),
            parent=parent[0] if parent else None,
            finished=finished,
        )

    def _shape(self, variant: str) -> str:
        """The corpus's settings count: under other ones, a parent may have trained on what is now held out."""
        corpus = self.recipe.corpus.model_dump(mode="json", exclude={"sources"})
        return digest(variant, corpus, self.recipe.variants[variant].model_dump(mode="json", exclude={"training"}))

    def _ancestor(self, variant: str) -> tuple[str, str] | None:
        """This variant's network on the champion's dataset: never one that learned from data which the gate refused."""
        champion = next((version for version in self.versions if CHAMPION in version.aliases), None)
        if champion is None:
            return None
        peers = [each for each in self.versions if (each.variant, each.dataset) == (variant, champion.dataset)]
        peers = [each for each in peers if runs.read_tags(each.run_id).get(runs.SHAPE_TAG) == self._shape(variant)]
        # Later ones lost to the champion or were rolled back, unless they came in the same run.
        earlier = [each for each in peers if each.number <= champion.number]
        peer = earlier[-1] if earlier else next(iter(peers), None)
        return (str(peer), digest(peer.run_id)) if peer else None


def _pin(model: str) -> tuple[str, str]:
    """A form of MODEL that cannot change while the run lasts, and a hash that tells it from any other."""
    if folder := as_folder(model):
        contents = [hashlib.sha256(file.read_bytes()).hexdigest() for file in sorted(folder.glob("*.safetensors"))]
        return str(folder), digest(contents)
    version = resolve(model)
    return str(version), digest(version.run_id)
