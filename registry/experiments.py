"""MLflow experiments: one for each model, and two for olai's own records."""

import hashlib
import json
from collections.abc import Mapping

from mlflow.entities import Experiment, Run
from mlflow.exceptions import MlflowException

from olai.registry.connection import connect, every_page, is_remote
from olai.stack.home import Home

# No model's name has a colon.
CHAMPIONS = "olai: champions"
DATASETS = "olai: datasets"

VIEW = "variants"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW}"
COLUMNS = ("test_bits_per_byte", "test_accuracy", "validation_bits_per_byte", "parameters", "train_seconds")
MODEL_TAGS = {
    "mlflow.experimentKind": "custom_model_development",  # opens as runs and models, not as traces
    # The table that `olai up` links to. MLflow's own shows no metric, and folds the variants under their parents.
    VIEW_TAG: json.dumps(
        {
            "searchFilter": "tags.variant != ''",
            "orderByKey": "metrics.`test_bits_per_byte`",  # sorted by anything but the date, runs are not folded
            "orderByAsc": True,
            "selectedColumns": ["attributes.`Models`", *(f"metrics.`{name}`" for name in COLUMNS)],
            "columnOrder": [f"metrics.`{name}`" for name in COLUMNS],
        }
    ),
}


def experiment_id(name: str) -> str:
    """Made if it is new, and restored if it was deleted, since a deleted experiment keeps its name."""
    with connect() as client:
        experiment = client.get_experiment_by_name(name) or _create(name)
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
        return str(experiment.experiment_id)


def find_experiment_id(name: str) -> str | None:
    with connect() as client:
        experiment = client.get_experiment_by_name(name)
        return experiment.experiment_id if experiment else None


def runs_route(model: str) -> str:
    """The page of a model's runs in the MLflow UI."""
    with connect() as client:
        if not (experiment := client.get_experiment_by_name(model)):
            return "experiments"
    return f"experiments/{experiment.experiment_id}/runs" + f"?viewStateShareKey={VIEW}" * (VIEW_TAG in experiment.tags)


def find_runs(experiment: str, tags: Mapping[str, str], *conditions: str) -> list[Run]:
    """Newest first."""
    wanted = " AND ".join([*(f"tags.`{key}` = '{value}'" for key, value in tags.items()), *conditions])
    with connect() as client:
        return list(every_page(lambda token: client.search_runs([experiment], wanted, page_token=token)))


def _create(name: str) -> Experiment:
    # Left to itself, a client without a server would write to ./mlruns.
    folder = Home.open().artifacts / hashlib.sha256(name.encode()).hexdigest()[:8]
    tags = {} if name in (CHAMPIONS, DATASETS) else MODEL_TAGS
    with connect() as client:
        try:
            client.create_experiment(name, None if is_remote() else folder.as_uri(), tags)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        experiment = client.get_experiment_by_name(name)
    assert experiment is not None
    return experiment
