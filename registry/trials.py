"""A sweep in MLflow: one run however often it is taken up, with a child for each trial."""

from collections.abc import Mapping

from olai.registry import runs
from olai.registry.connection import connect
from olai.registry.experiments import experiment_id, find_runs
from olai.schemas.outcome import RunReference
from olai.schemas.trials import Trial

RECORD_TAG = "olai.trial"


def open_sweep(model: str, name: str, key: str, tags: Mapping[str, str]) -> RunReference:
    """A finished sweep is opened again, since it may be given more trials."""
    for run in find_runs(experiment_id(model), {runs.KEY_TAG: key})[:1]:
        with connect() as client:
            client.update_run(run.info.run_id, "RUNNING")
    return runs.open_run(model, name, key, tags)


def ended_trials(sweep: RunReference) -> list[Trial]:
    children = find_runs(sweep.experiment_id, {runs.PARENT_TAG: sweep.run_id}, "status = 'FINISHED'")
    records = [run.data.tags[RECORD_TAG] for run in children if RECORD_TAG in run.data.tags]
    trials = {trial.number: trial for trial in map(Trial.model_validate_json, records)}
    return [trials[number] for number in sorted(trials)]


def end_trial(trial: Trial) -> None:
    """A trial that was pruned or diverged has finished too: it has its answer, and is not to be resumed."""
    runs.log_metrics(trial.run_id, trial.metrics)
    tags = {"outcome": trial.state, runs.DESCRIPTION_TAG: trial.reason, RECORD_TAG: trial.model_dump_json()}
    runs.set_tags(trial.run_id, tags)
    runs.close_run(trial.run_id)
