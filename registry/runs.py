"""MLflow runs: a parent for each run of the pipeline, and a child for each variant."""

import json
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag

from olai.registry.connection import connect
from olai.registry.experiments import experiment_id, find_experiment_id, find_runs
from olai.schemas.dataset import DOCUMENTS, DatasetManifest
from olai.schemas.outcome import RunReference

PARENT_TAG = "mlflow.parentRunId"
DESCRIPTION_TAG = "mlflow.note.content"
FLOW_RUN_TAG = "olai.flow_run"
KEY_TAG = "olai.key"
SHAPE_TAG = "olai.shape"
CHARACTERS_TAG = "olai.characters"


def open_run(model: str, name: str, key: str, tags: Mapping[str, str]) -> RunReference:
    """Take up the run that was left unfinished under this key, or else start one."""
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


def statuses(model: str, key: str) -> set[str]:
    """How the runs under this key stand, such as FINISHED or KILLED."""
    experiment = find_experiment_id(model)
    return {run.info.status for run in find_runs(experiment, {KEY_TAG: key})} if experiment else set()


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


def read_table(run_id: str, name: str) -> list[dict[str, Any]]:
    with connect() as client, tempfile.TemporaryDirectory() as scratch:
        if name not in [artifact.path for artifact in client.list_artifacts(run_id)]:
            return []
        table = json.loads(Path(client.download_artifacts(run_id, name, scratch)).read_bytes())
    return [dict(zip(table["columns"], row, strict=True)) for row in table["data"]]


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
