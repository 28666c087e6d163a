"""The task that finds what a run has left to do."""

import hashlib
from collections.abc import Sequence

from olai.keys import digest
from olai.planning import Parent, Plan, ancestors, can_continue, make_plan
from olai.recipes.loading import choose_variants
from olai.registry import runs
from olai.registry.loading import as_folder
from olai.registry.registration import read_recipe
from olai.registry.versions import list_versions, resolve
from olai.schemas.outcome import DatasetReference
from olai.schemas.recipe import Recipe
from olai.schemas.versions import CHAMPION, Version
from olai.tasks.promotion import has_outdated_verdict
from olai.tasks.step import step


@step("plan")
def plan(
    recipe: Recipe, dataset: DatasetReference, variants: Sequence[str] = (), rerun: bool = False, refresh: bool = False
) -> Plan:
    """A `refresh` starts from the champion's networks, and does not remake versions that were deleted."""
    versions = list_versions(recipe.name)

    def parent_of(variant: str) -> Parent | None:
        return named_parent(recipe, variant) or (_ancestor(recipe, variant, versions) if refresh else None)

    planned = make_plan(recipe, dataset, choose_variants(recipe, variants), versions, rerun, parent_of)
    jobs, statuses = planned.jobs, runs.statuses(recipe.name, planned.key)
    if refresh and not rerun and versions and "FINISHED" in statuses:
        jobs = tuple(job for job in jobs if job.finished)
    is_current = all(job.finished and not has_outdated_verdict(job.finished, recipe.gate) for job in jobs)
    progress = {"interrupted": bool(statuses - {"FINISHED"}), "settled": statuses == {"FINISHED"} and is_current}
    return planned.model_copy(update={"jobs": jobs, **progress})


def named_parent(recipe: Recipe, variant: str) -> Parent | None:
    """What `training.warm_start` names just now."""
    if not (model := recipe.variants[variant].training.warm_start):
        return None
    if folder := as_folder(model):
        contents = [hashlib.sha256(file.read_bytes()).hexdigest() for file in sorted(folder.glob("*.safetensors"))]
        return Parent(str(folder), digest(contents), key=digest(contents))
    version = resolve(model)
    # A model's own champion changes with each promotion, and would never let the work count as finished.
    return Parent(str(version), version.run_id, key=model if version.name == recipe.name else version.run_id)


def _ancestor(recipe: Recipe, variant: str, versions: Sequence[Version]) -> Parent | None:
    champion = next((version.number for version in versions if CHAMPION in version.aliases), None)
    for version in ancestors(versions, champion).get(variant, ()):
        if (old := read_recipe(version)) and can_continue(old, recipe, variant):
            return Parent(str(version), version.run_id)
    return None
