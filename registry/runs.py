"""Experiments and runs: an experiment for each model, a parent run for each pipeline run, a child for each variant."""

import hashlib
import json
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from mlflow.entities import Dataset, DatasetInput, Experiment, InputTag, Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException

from olai.home import Home
from olai.registry.connection import connect, every_page, is_remote
from olai.schemas.dataset import DOCUMENTS, DatasetManifest
from olai.schemas.outcome import RunReference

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

PARENT_TAG = "mlflow.parentRunId"
DESCRIPTION_TAG = "mlflow.note.content"
FLOW_RUN_TAG = "olai.flow_run"
KEY_TAG = "olai.key"

CURVE = "curve/"  # apart from the final metrics, which are the best checkpoint's and not the last step's
RECIPE_FILE = "recipe.toml"
REPORT_FILE = "report.html"
NAME_TAG = "mlflow.runName"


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


def list_experiments() -> dict[str, str]:
    """Their names, by id."""
    with connect() as client:
        found = every_page(lambda token: client.search_experiments(page_token=token))
        return {experiment.experiment_id: experiment.name for experiment in found}


def find_runs(experiments: str | Iterable[str], tags: Mapping[str, str], *conditions: str) -> list[Run]:
    """Newest first."""
    ids = [experiments] if isinstance(experiments, str) else list(experiments)
    wanted = " AND ".join([*(f"tags.`{key}` = '{value}'" for key, value in tags.items()), *conditions])
    with connect() as client:
        return list(every_page(lambda token: client.search_runs(ids, wanted, page_token=token))) if ids else []


def _create(name: str) -> Experiment:
    # Left to itself, a client without a server would write to ./mlruns.
    folder = Home.open().artifacts / hashlib.sha256(name.encode()).hexdigest()[:8]
    with connect() as client:
        try:
            client.create_experiment(name, None if is_remote() else folder.as_uri(), MODEL_TAGS)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        experiment = client.get_experiment_by_name(name)
    assert experiment is not None
    return experiment


def open_run(model: str, name: str, key: str, tags: Mapping[str, str]) -> RunReference:
    """Resume the run that was left unfinished under this key, or else start one."""
    experiment = experiment_id(model)
    tags = {**tags, KEY_TAG: key, "mlflow.source.name": "olai", "mlflow.source.type": "JOB"}
    with connect() as client:
        if unfinished := find_runs(experiment, {KEY_TAG: key}, "status != 'FINISHED'"):
            run_id = unfinished[0].info.run_id
            set_tags(run_id, tags)
            client.update_run(run_id, "RUNNING")
        else:
            run_id = client.create_run(experiment, tags=tags, run_name=name).info.run_id
    return RunReference(experiment_id=experiment, run_id=run_id)


def new_record_run(model: str, name: str, tags: Mapping[str, str]) -> str:
    """A run that only stores something. It is in the model's experiment, so whoever may train the model may write it.

    It is dated to the experiment's start, which keeps it below the trainings in every list.
    """
    with connect() as client:
        experiment = client.get_experiment(experiment_id(model))
        return str(client.create_run(experiment.experiment_id, experiment.creation_time, dict(tags), name).info.run_id)


def reopen_run(model: str, key: str) -> None:
    """Let `open_run` resume the newest run under this key even if it has finished."""
    for run in find_runs(experiment_id(model), {KEY_TAG: key})[:1]:
        with connect() as client:
            client.update_run(run.info.run_id, "RUNNING")


def finished_children_tags(parent: RunReference) -> list[dict[str, str]]:
    children = find_runs(parent.experiment_id, {PARENT_TAG: parent.run_id}, "status = 'FINISHED'")
    return [run.data.tags for run in children]


def find_outcomes(model: str, key: str) -> list[tuple[str, datetime]]:
    """For each run under this key, its status, such as FINISHED or KILLED, and when it ended or else began."""
    experiment = find_experiment_id(model)
    found = [run.info for run in find_runs(experiment, {KEY_TAG: key})] if experiment else []
    return [(run.status, datetime.fromtimestamp((run.end_time or run.start_time) / 1000, UTC)) for run in found]


def close_run(run_id: str, status: str = "FINISHED") -> None:
    with connect() as client:
        client.set_terminated(run_id, status)


def close_runs_of(model: str, flow_run_id: str, status: str) -> None:
    """End all that a flow run has left open. A run that got as far as its version has done its work."""
    experiment = find_experiment_id(model)
    for run in find_runs(experiment, {FLOW_RUN_TAG: flow_run_id}, "status = 'RUNNING'") if experiment else ():
        with connect() as client:
            registered = client.search_model_versions(f"run_id = '{run.info.run_id}'", max_results=1)
        close_run(run.info.run_id, "FINISHED" if registered else status)


def read_tags(run_id: str) -> dict[str, str]:
    with connect() as client:
        return dict(client.get_run(run_id).data.tags)


def read_metrics(run_id: str) -> dict[str, float]:
    """The last value of each metric."""
    with connect() as client:
        return dict(client.get_run(run_id).data.metrics)


def read_curve(run_id: str, metric: str) -> dict[int, float]:
    """A metric's values by step."""
    with connect() as client:
        return dict(sorted((point.step, point.value) for point in client.get_metric_history(run_id, metric)))


def set_tags(run_id: str, tags: Mapping[str, str]) -> None:
    with connect() as client:
        client.log_batch(run_id, tags=[RunTag(key, value) for key, value in tags.items()])


def log_settings(run_id: str, settings: Mapping[str, Any]) -> None:
    """Nested settings as parameters, named as `--set` names them. One that the run has already stays, as it must."""
    with connect() as client:
        known = client.get_run(run_id).data.params
        client.log_batch(run_id, params=[Param(key, value) for key, value in _flat(settings) if key not in known])


def log_metrics(run_id: str, metrics: Mapping[str, float], step: int = 0) -> None:
    log_points(run_id, [(step, time.time(), metrics)])


def log_points(run_id: str, points: Iterable[tuple[int, float, Mapping[str, float]]]) -> None:
    """Each point is a step, the time in seconds since the epoch, and the metrics then."""
    metrics = [Metric(key, value, int(at * 1000), step) for step, at, values in points for key, value in values.items()]
    with connect() as client:
        client.log_batch(run_id, metrics)


def log_dataset(run_id: str, model: str, manifest: DatasetManifest) -> None:
    columns = [{"type": "long" if field.type == "int64" else "string", "name": field.name} for field in DOCUMENTS]
    dataset = Dataset(
        name=model,
        digest=manifest.name,
        source_type="local",
        source=json.dumps({"uri": f"datasets/{manifest.name}"}),
        schema=json.dumps({"mlflow_colspec": columns}),
        profile=json.dumps({"num_rows": manifest.size.documents, "num_elements": manifest.size.characters}),
    )
    with connect() as client:
        client.log_inputs(run_id, [DatasetInput(dataset, [InputTag("mlflow.data.context", "training")])])


def log_text(run_id: str, name: str, text: str) -> None:
    with connect() as client:
        client.log_text(run_id, text, name)


def log_table(run_id: str, name: str, rows: Iterable[Mapping[str, Any]]) -> None:
    """A table that the UI shows as one. Unlike MLflow's `log_table`, it replaces what a first try has written."""
    if not (rows := list(rows)):
        return
    table = {"columns": list(rows[0]), "data": [list(row.values()) for row in rows]}
    log_text(run_id, name, json.dumps(table))
    tables = json.loads(read_tags(run_id).get("mlflow.loggedArtifacts", "[]"))
    if (entry := {"path": name, "type": "table"}) not in tables:
        set_tags(run_id, {"mlflow.loggedArtifacts": json.dumps([*tables, entry])})


def read_text(run_id: str, name: str) -> str | None:
    with connect() as client, tempfile.TemporaryDirectory() as scratch:
        if name not in [artifact.path for artifact in client.list_artifacts(run_id)]:
            return None
        return Path(client.download_artifacts(run_id, name, scratch)).read_text("utf-8", "replace")


def read_table(run_id: str, name: str) -> list[dict[str, Any]]:
    """Empty if it is missing or damaged. These tables hold samples, on which no result rests."""
    try:
        table = json.loads(read_text(run_id, name) or "")
    except json.JSONDecodeError:
        return []
    return [dict(zip(table["columns"], row, strict=True)) for row in table["data"]]


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def report_link(run_id: str) -> str:
    """Relative to the UI, so that it holds at whatever address MLflow is opened."""
    with connect() as client:
        experiment = client.get_run(run_id).info.experiment_id
    return f"#/experiments/{experiment}/runs/{run_id}/artifacts/{REPORT_FILE}?workflowType=machine_learning"
