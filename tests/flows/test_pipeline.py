import pytest
from mlflow import MlflowClient
from prefect import flow
from prefect.client.schemas.filters import FlowRunFilter, LogFilter

import olai
from olai import packaging
from olai.progress import Reporter, reporting_to
from olai.registry import artifacts, registration, runs
from olai.registry.registration import check_inferred_name
from olai.schemas.errors import BadRecipe, BadSource, TrainingFailed
from olai.schemas.faults import ServiceDown
from olai.tasks import parent_run
from olai.tasks.variants import register
from tests.stack_fixtures import eventually, start_olai
from tests.toys import toy_lines


class Interrupter(Reporter):
    """Presses Ctrl-C once the first checkpoint has been recorded."""

    def update(self, activity, done=0, total=None, detail=""):
        if detail:
            raise KeyboardInterrupt


def test_texts_in_memory_train_once(project):
    outcome, again = (olai.run(project.recipe, texts=toy_lines(300), name=project.name, variants="tuned") for _ in "12")
    assert (outcome.champion, again.skipped, again.dataset) == (1, True, outcome.dataset)
    with pytest.raises(BadRecipe, match="needs a name"):
        olai.run(texts=["a"])


def test_a_run_records_its_variants_and_the_next_one_skips_them(project, prefect, home, monkeypatch):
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
    wanted = {"ingest", "train tuned", "package tuned", "mix mixed", "register mixed", "gate", "report"}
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

    monkeypatch.delattr("olai.training.trainer.train")
    (cooler,) = olai.run(project.recipe, variants="tuned", settings={"sampling.temperature": 0.3}).variants
    assert (cooler.version, cooler.metrics["test_bits_per_byte"]) == (4, tuned.metrics["test_bits_per_byte"])
    assert olai.load(f"{project.name}/4").bundle.manifest.recipe.sampling.temperature == 0.3
    assert runs.read_tags(cooler.run_id)["network"] == f"{project.name}/1"


@pytest.mark.slow
def test_a_run_uploads_each_bundle_once_and_fetches_none(project, mlflow_server, monkeypatch):
    uploads, upload = [], MlflowClient.log_artifacts
    monkeypatch.setattr(MlflowClient, "log_artifacts", lambda *given: uploads.append(given[-1]) or upload(*given))
    fetches, fetch = [], artifacts.download
    monkeypatch.setattr(artifacts, "download", lambda *given: fetches.append(given[1]) or fetch(*given))
    outcome = olai.run(project.recipe)
    assert (outcome.failures, olai.load(project.name).version) == ({}, outcome.champion)
    assert (uploads.count("model"), fetches) == (2, ["checkpoint"])  # it only looked for one, before training


def test_an_interrupted_run_resumes_into_the_same_mlflow_runs(project, prefect):
    with pytest.raises(KeyboardInterrupt), reporting_to(Interrupter()):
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

    def lose_the_reply(*arguments, real=registration.register):
        calls.append("register")
        version = real(*arguments)
        if calls.count("register") == 1:
            raise ServiceDown("MLflow went away.")
        return version

    monkeypatch.setattr(parent_run, "page", None)  # nor does a report that fails
    monkeypatch.setattr(packaging, "count_ngram", fail_to_mix)
    monkeypatch.setattr(registration, "register", lose_the_reply)
    monkeypatch.setattr(register, "retry_delay_seconds", [0])
    outcome = olai.run(project.recipe)

    assert calls == ["register", "register", "mix"]
    assert (outcome.failures, outcome.champion, len(project.versions())) == ({"mixed": "No usable weights."}, 1, 1)
    assert [run.info.status for run in project.runs()] == ["FAILED", "FINISHED", "FAILED"]
    assert project.flow_runs(prefect)[0].state.name == "Partial"
    assert [message["event"] for message in webhook.messages] == ["promoted", "failed"]


def test_a_run_within_a_users_flow_is_its_subflow(project, prefect, monkeypatch):
    monkeypatch.delenv("PREFECT_API_URL")  # the user's flow has its server from a profile
    project.source.unlink()
    with pytest.raises(BadSource):
        flow(lambda: olai.run(project.recipe), name="nightly")()
    assert project.flow_runs(prefect)[0].parent_task_run_id


def test_a_warm_start_names_its_parent_and_counts_as_finished_once_it_is_champion(project, home):
    project.add_weak_champion(home)
    settings = {"training.warm_start": project.name, "training.steps": 150}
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


@pytest.mark.slow
def test_files_of_one_name_do_not_feed_one_model_by_accident(project):
    toy = {"training.steps": 5, "network.units": 16, "corpus.layout": "items", "sampling.length": 20}
    (own := project.folder / f"{project.name}.txt").write_text(project.source.read_text())
    (other := project.folder / "other" / own.name).parent.mkdir()
    other.write_text(own.read_text())
    assert olai.run(sources=own, settings=toy).champion == olai.run(sources=other, settings=toy).champion == 2

    other.write_text("\n".join(toy_lines(seed=5)))
    with pytest.raises(BadRecipe, match=f"was trained on {own}.*--name"):
        olai.run(sources=other, settings=toy)
    check_inferred_name(olai.load_recipe(sources=[own, other], settings=toy))
    assert olai.run(sources=other, settings=toy, name=project.name).decision.verdict == "held"


def test_a_missing_source_fails_the_run_and_records_nothing_in_mlflow(project, prefect, webhook):
    project.source.unlink()
    with pytest.raises(BadSource, match=r"lines\.txt"):
        olai.run(project.recipe)
    assert project.flow_runs(prefect)[0].state.is_failed()
    assert ([message["event"] for message in webhook.messages], project.runs()) == (["failed"], [])
