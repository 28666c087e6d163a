import pytest
from prefect import flow
from prefect.client.schemas.filters import FlowRunFilter, LogFilter

import olai
from olai.evaluation import mixing
from olai.registry import runs, versions
from olai.schemas.errors import BadSource, TrainingFailed
from olai.schemas.faults import ServiceDown
from olai.stack.watcher import Watcher, watched_by
from olai.tasks import reports
from olai.tasks.variants import register
from tests.stack_fixtures import eventually, start_olai


class Interrupter(Watcher):
    """Presses Ctrl-C once the first checkpoint has been recorded."""

    def doing(self, activity, done=0, total=None, detail=""):
        if detail:
            raise KeyboardInterrupt


def test_a_run_records_its_variants_and_the_next_one_skips_them(project, prefect, home):
    outcome = olai.run(project.recipe)

    tuned, mixed = outcome.variants
    best = min(outcome.variants, key=lambda variant: variant.metrics["validation_bits_per_byte"])
    assert (outcome.skipped, outcome.champion, outcome.decision.promoted) == (False, best.version, True)
    assert mixed.metrics["baseline_bits_per_byte"] == tuned.metrics["baseline_bits_per_byte"] > 0
    parent, *children = project.runs()
    assert {run.info.status for run in project.runs()} == {"FINISHED"}
    assert [run.data.tags[runs.PARENT_TAG] for run in children] == [parent.info.run_id] * 2
    assert children[0].data.params["network.units"] == "16"
    assert children[0].inputs.dataset_inputs[0].dataset.digest == outcome.dataset
    assert list(runs.read_curve(tuned.run_id, "curve/validation_bits_per_byte")) == [20, 40, 60]
    assert [row["temperature"] for row in runs.read_table(tuned.run_id, "samples.json")] == [0.5, 1.0]
    assert not list(home.work.iterdir())
    (flow_run,) = project.flow_runs(prefect)
    its = FlowRunFilter.model_validate({"id": {"any_": [flow_run.id]}})
    wanted = {"ingest", "train tuned", "mix mixed", "register mixed", "gate", "report"}
    eventually(lambda: wanted <= {task.name for task in prefect.read_task_runs(flow_run_filter=its)})
    assert any(parent.info.run_id in artifact.data for artifact in prefect.read_artifacts(flow_run_filter=its))

    again = olai.run(project.recipe)
    assert (again.skipped, again.decision, again.champion) == (True, None, outcome.champion)
    assert [variant.metrics for variant in again.variants] == [tuned.metrics, mixed.metrics]
    assert (len(project.runs()), project.flow_runs(prefect)[-1].state.name) == (3, "Skipped")

    copy = olai.run(project.recipe, variants="mixed", rerun=True)
    assert [(variant.name, variant.version) for variant in copy.variants] == [("mixed", 3)]
    assert [version.variant for version in project.versions()] == ["tuned", "mixed", "mixed"]
    assert (copy.decision.promoted, copy.champion) == (False, outcome.champion)


def test_an_interrupted_run_resumes_into_the_same_mlflow_runs(project, prefect):
    with pytest.raises(KeyboardInterrupt), watched_by(Interrupter()):
        olai.run(project.recipe, variants="tuned")
    before = project.runs()
    assert [run.info.status for run in before] == ["KILLED"] * 2
    assert project.flow_runs(prefect)[0].state.is_crashed()

    (tuned,) = olai.run(project.recipe, variants="tuned").variants
    assert [(run.info.run_id, "FINISHED") for run in before] == [(r.info.run_id, r.info.status) for r in project.runs()]
    assert {row["step"] for row in runs.read_table(tuned.run_id, "samples_in_training.json")} == {20, 40, 60}
    with runs.connect() as client:
        curve = client.get_metric_history(tuned.run_id, "curve/validation_bits_per_byte")
    assert sorted(point.step for point in curve) == [20, 40, 60]


def test_a_failed_variant_loses_no_other_and_a_passing_fault_is_retried(project, prefect, webhook, monkeypatch):
    calls = []

    def fail_to_mix(*_):
        calls.append("mix")
        raise TrainingFailed("No usable weights.")

    def lose_the_reply(*arguments, real=versions.register):
        calls.append("register")
        version = real(*arguments)
        if calls.count("register") == 1:
            raise ServiceDown("MLflow went away.")
        return version

    monkeypatch.setattr(reports, "page", None)  # nor does a report that fails
    monkeypatch.setattr(mixing, "mix", fail_to_mix)
    monkeypatch.setattr(versions, "register", lose_the_reply)
    monkeypatch.setattr(register, "retry_delay_seconds", [0])
    outcome = olai.run(project.recipe)

    assert calls == ["register", "register", "mix"]
    assert (outcome.failures, outcome.champion, len(project.versions())) == ({"mixed": "No usable weights."}, 1, 1)
    assert [run.info.status for run in project.runs()] == ["FAILED", "FINISHED", "FAILED"]
    assert project.flow_runs(prefect)[0].state.name == "Partial"
    assert [message["event"] for message in webhook.messages] == ["failed", "promoted"]


def test_a_run_within_a_users_flow_is_its_subflow(project, prefect, monkeypatch):
    monkeypatch.delenv("PREFECT_API_URL")  # the user's flow has its server from a profile
    project.source.unlink()
    with pytest.raises(BadSource):
        flow(lambda: olai.run(project.recipe), name="nightly")()
    assert project.flow_runs(prefect)[0].parent_task_run_id


def test_a_warm_start_names_its_parent_and_counts_as_finished_once_it_is_champion(project, home):
    project.crown_a_weakling(home)
    settings = {"training.warm_start": project.name}
    outcome = olai.run(project.recipe, variants="tuned", settings=settings)
    assert (outcome.variants[0].parent, outcome.champion) == (f"{project.name}/1", 2)
    assert len(olai.load(project.name).bundle.manifest.datasets) == 2
    assert olai.run(project.recipe, variants="tuned", settings=settings).skipped


@pytest.mark.slow
def test_a_refused_download_keeps_its_token_out_of_prefect_and_the_verbose_log(project, prefect, webhook):
    source = f"http://me:hunter2@127.0.0.1:{webhook.server_port}/lines.txt?token=hunter2"  # it answers no GET
    done = start_olai("run", project.recipe, "--source", source, "--verbose")
    shown = "".join(done.communicate(timeout=200))
    assert (done.returncode, "the server answered 501" in shown, "Traceback" in shown) == (2, True, True)
    (flow_run,) = project.flow_runs(prefect)
    logs = eventually(lambda: prefect.read_logs(LogFilter.model_validate({"flow_run_id": {"any_": [flow_run.id]}})))
    assert "hunter2" not in shown + flow_run.model_dump_json() + str(logs) + str(webhook.messages)


def test_a_missing_source_fails_the_run_and_records_nothing_in_mlflow(project, prefect, webhook):
    project.source.unlink()
    with pytest.raises(BadSource, match=r"lines\.txt"):
        olai.run(project.recipe)
    assert project.flow_runs(prefect)[0].state.is_failed()
    assert ([message["event"] for message in webhook.messages], project.runs()) == (["failed"], [])
