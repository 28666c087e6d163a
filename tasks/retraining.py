"""The checks before a scheduled retraining."""

from collections.abc import Sequence
from datetime import UTC, datetime

from prefect import State, get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.runtime import deployment, flow_run
from prefect.states import Cancelled

from olai.evaluation.scores import drift
from olai.inference.bundle import Bundle
from olai.recipes.loading import load_recipe
from olai.registry import runs
from olai.registry.artifacts import fetch_bundle, open_dataset
from olai.registry.versions import find_champion, list_versions
from olai.schemas.errors import BadSource
from olai.schemas.outcome import DatasetReference
from olai.schemas.recipe import Recipe
from olai.tasks.secrets import reveal
from olai.tasks.step import log, step

MIN_SHARE_KEPT = 2 / 3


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


@step("check the size")
def check_corpus_size(model: str, dataset: DatasetReference) -> None:
    """A source that has lost much of its text is more likely damaged than edited."""
    made = [version for version in list_versions(model) if version.run_id]
    before = runs.read_dataset_characters(made[-1].run_id) if made else 0
    if dataset.characters < MIN_SHARE_KEPT * before:
        problem = f"The corpus has shrunk from {before:,} characters to {dataset.characters:,}, so nothing was trained."
        raise BadSource(f"{problem} Restore the source or, if this is meant, train on it once with `olai run`.")


@step("drift")
def measure_drift(model: str, dataset: DatasetReference) -> dict[str, float]:
    champion = find_champion(model)
    return drift(Bundle.open(fetch_bundle(champion)), open_dataset(dataset.name)) if champion else {}
