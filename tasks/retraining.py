"""What only a scheduled run does, before its work and after."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from prefect import State, get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.runtime import deployment, flow_run
from prefect.states import Cancelled

from olai.recipes.loading import load_recipe
from olai.registry import gc
from olai.registry.versions import resolve
from olai.schemas.errors import OlaiError
from olai.schemas.outcome import Outcome
from olai.schemas.recipe import Recipe
from olai.tasks.secrets import reveal
from olai.tasks.step import log, step


@step("read the recipe")
def load_scheduled_recipe(name: str, recipe: str | None, sources: Sequence[str], settings: Sequence[str]) -> Recipe:
    return load_recipe(recipe, [reveal(source) for source in sources], settings, name)


@step("cancel missed runs")
def cancel_missed_runs() -> None:
    """This run reads the sources as they are now, which leaves nothing for the others that have come due."""
    if deployment.id is None:
        return
    due = {
        "deployment_id": {"any_": [deployment.id]},
        "state": {"type": {"any_": ["SCHEDULED"]}},
        "expected_start_time": {"before_": datetime.now(UTC)},
        "tags": {"all_": ["auto-scheduled"]},  # one that a person started may have other parameters
    }
    state: State[None] = Cancelled(name="Missed", message=f"Run {flow_run.id} has done its work.")
    with get_client(sync_client=True) as client:
        while missed := client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(due)):
            for run in missed:
                client.set_flow_run_state(run.id, state, force=True)
            log(f"This run replaces {len(missed)} that were missed.")


@step("tidy")
def tidy(recipe: Recipe, outcome: Outcome) -> None:
    """Delete what the schedule has made and no longer needs. This run's versions and the recipe's warm starts stay."""
    kept = {f"{recipe.name}/{variant.version}" for variant in outcome.variants}
    for variant in recipe.variants.values():
        with suppress(OlaiError):  # a folder, or a version that is gone
            kept.add(str(resolve(variant.training.warm_start or "")))
    if deleted := gc.tidy(recipe.name, kept):
        megabytes = sum(garbage.bytes for garbage in deleted) / 1e6
        log(f"Deleted {', '.join(f'{each.kind} {each.name}' for each in deleted)}, and freed {megabytes:.1f} MB.")
