"""The task that finds what a run has left to do."""

import hashlib
from collections.abc import Callable, Sequence

from olai.evaluation.changes import difference
from olai.evaluation.checks import load_checks
from olai.keys import digest
from olai.planning import ColdStart, Parent, Plan, ancestors, can_continue, last_cold_start, make_plan
from olai.recipes.loading import choose_variants
from olai.registry import runs
from olai.registry.artifacts import find_dataset, open_dataset
from olai.registry.bundles import is_damaged, open_version
from olai.registry.loading import BASE_PREFIX, as_folder, load
from olai.registry.registration import check_not_renamed, read_recipe
from olai.registry.versions import list_versions, resolve
from olai.schemas.errors import BadBundle, DamagedBundle, UnknownVersion
from olai.schemas.outcome import DatasetReference
from olai.schemas.recipe import Recipe
from olai.schemas.versions import CHAMPION, Version
from olai.tasks.step import notify, step
from olai.training.optional import settle_optional
from olai.training.retraining import budget_share, reason_to_start_cold


@step("plan")
def plan(
    recipe: Recipe,
    dataset: DatasetReference,
    variants: Sequence[str] = (),
    rerun: bool = False,
    scheduled: bool = False,
) -> Plan:
    """A schedule starts from the champion's networks where it can, and does not remake versions that were deleted."""
    load_checks(recipe.checks)  # one that does not import is refused before any training
    versions, asked = list_versions(recipe.name), choose_variants(recipe, variants)
    if not (versions or rerun):
        check_not_renamed(recipe.name)
    recipe = _without_lost_parents(recipe, asked, scheduled)
    recipe, passed_over = settle_optional(recipe, asked, open_dataset(dataset.name), lambda model: load(model).bundle)
    chosen = [name for name in asked if name in recipe.variants]
    for name, reason in passed_over.items():
        notify(f"{name} is passed over: {reason}")
    champion = next((version for version in versions if CHAMPION in version.aliases), None)
    networks = {mix.of if (mix := recipe.variants[name].mix) else name for name in chosen}
    parents = {name: named_parent(recipe, name) for name in networks}
    usable: dict[int, bool] = {}

    def is_usable(version: Version) -> bool:
        if version.number not in usable:
            usable[version.number] = not is_damaged(version)
            if not usable[version.number]:
                notify(f"{version} is damaged, so this run does without it.")
        return usable[version.number]

    if champion:
        is_usable(champion)  # the gate replaces a damaged one, for which this run must have a candidate
    planned = make_plan(recipe, dataset, chosen, versions, rerun, parents.get, scheduled, is_usable)
    earlier = runs.find_outcomes(recipe.name, planned.key)
    # If the champion is newer than such a run, the source or the recipe has gone back to what it was, and that is work.
    is_done = any(status == "FINISHED" and not (champion and champion.created > ended) for status, ended in earlier)
    if scheduled and is_done and versions and not rerun and all(usable.values()):
        planned = planned.model_copy(update={"jobs": tuple(job for job in planned.jobs if job.finished)})
    elif scheduled and champion:
        for job in planned.pending:
            if not (job.mix_of or job.trained or job.parent):
                parents[job.variant] = _ancestor(recipe, job.variant, dataset, versions, champion, is_usable)
        planned = make_plan(recipe, dataset, chosen, versions, rerun, parents.get, scheduled, is_usable)
    interrupted = any(status != "FINISHED" for status, _ in earlier)
    return planned.model_copy(update={"interrupted": interrupted, "passed_over": passed_over})


def _without_lost_parents(recipe: Recipe, asked: Sequence[str], scheduled: bool) -> Recipe:
    """A variant starts cold if its warm start is damaged. In a schedule, with nobody to ask, also if it is gone."""
    lost = (BadBundle, UnknownVersion) if scheduled else (DamagedBundle,)
    variants = dict(recipe.variants)
    for name in dict.fromkeys(mix.of if (mix := variants[name].mix) else name for name in asked):
        try:
            if model := variants[name].training.warm_start:
                load(model)
        except lost as error:
            fate = "has lost its warm start" if variants[name].optional else "starts from scratch"
            notify(f"{name} {fate}. {error}")
            training = variants[name].training.model_copy(update={"warm_start": None})
            variants[name] = variants[name].model_copy(update={"training": training})
    return recipe.model_copy(update={"variants": variants})


def named_parent(recipe: Recipe, variant: str) -> Parent | None:
    """What `training.warm_start` names just now."""
    if not (model := recipe.variants[variant].training.warm_start):
        return None
    if folder := as_folder(model):
        contents = [hashlib.sha256(file.read_bytes()).hexdigest() for file in sorted(folder.glob("*.safetensors"))]
        return Parent(model if model.startswith(BASE_PREFIX) else str(folder), digest(contents), key=digest(contents))
    version = resolve(model)
    # A model's own champion changes with each promotion, and would never let the work count as finished.
    return Parent(str(version), version.run_id, key=model if version.name == recipe.name else version.run_id)


def _ancestor(
    recipe: Recipe,
    variant: str,
    reference: DatasetReference,
    versions: Sequence[Version],
    champion: Version,
    is_usable: Callable[[Version], bool],
) -> Parent | None:
    for version in ancestors(versions, champion.number).get(variant, ()):
        if (old := read_recipe(version)) and can_continue(old, recipe, variant) and is_usable(version):
            break
    else:
        return None
    settings, parent = recipe.variants[variant], open_version(version)
    before, dataset = find_dataset(version.dataset), open_dataset(reference.name)
    own = ColdStart((before or dataset).manifest.size.characters, parent.manifest.settings.network.units)
    changed, last = difference(before, dataset), last_cold_start(version, own, versions, reference.characters)
    if reason := reason_to_start_cold(settings, parent, dataset, changed, last):
        notify(f"{variant} starts from scratch and not from {version}, since {reason}.")
        return None
    # New settings, or a rerun, are a wish for training and not only for the new text.
    is_routine = changed.new_documents and old.variants[variant].training == settings.training
    share = budget_share(settings, changed) if is_routine else 1
    return Parent(str(version), version.run_id, budget_share=share, cold_start=last)
