"""The real commands, on a real registry."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import pytest

import olai
from benchmarks.serving import mlflow_models_serve
from olai.registry.bundles import fetch_bundle
from olai.registry.versions import resolve, set_alias
from olai.stack.servers import using
from tests.serving.servers import ENDLESS, Api, soon
from tests.stack_fixtures import call_olai, register, run_olai, start_olai, unique
from tests.toys import toy_bundle, toy_lines, toy_recipe

LIVE_SECONDS = 5


@contextmanager
def olai_serve(key=None):
    with start_olai("serve", "--port", 0, "--json") as process:
        try:
            with Api(json.loads(process.stdout.readline())["playground"], key) as api:
                api.wait_until_ready()
                yield api, process
            process.terminate()
            assert "Traceback" not in process.communicate(timeout=30)[1]
            assert process.returncode == 0
        finally:
            process.kill()


def test_serve_takes_its_key_follows_mlflow_and_runs_no_code_of_the_registrys(home, tmp_path, monkeypatch):
    register(toy_bundle(tmp_path), champion=True)
    second = register(toy_bundle(tmp_path, variant="mixed"))
    code = [*home.artifacts.rglob("*.py")]
    for file in code:
        file.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.setenv("OLAI_API_KEY", "sesame\n")
    with olai_serve("sesame") as (api, _):
        assert api.get("/v1/models", headers={"Authorization": ""}).status_code == 401
        assert api.writer() == "toy/1"
        set_alias(second, "champion")  # as the MLflow UI does
        soon(lambda: api.writer() == "toy/2")
        assert [version["variant"] for version in api.get("/v1/registry/toy").json()] == ["mixed", "tuned"]
        assert "`olai models toy`" in api.complete(model="toy/3").json()["error"]["message"]
    assert code
    assert not (tmp_path / "ran").exists()


def test_an_export_works_without_the_registry_and_replaces_nothing(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    register(bundle := toy_bundle(tmp_path, variant="mixed"), champion=True)
    register(toy_bundle(tmp_path / "public", toy_recipe(tmp_path, public=True), "mixed"))
    assert "holds training text" not in call_olai("export", "toy", "--no-keras")
    assert "holds training text" in call_olai("export", "toy/2", "--no-keras")
    assert olai.load(tmp_path / "toy-1").bundle.fingerprints.is_blurred
    shutil.rmtree(home.path)
    assert olai.load(tmp_path / "toy-1").generate(n=3, seed=1) == bundle.generate(n=3, seed=1)
    assert "exists already" in call_olai("export", tmp_path / "toy-1", tmp_path, status=2)
    assert "not in a folder" in call_olai("export", tmp_path / "toy-1", tmp_path / "no" / "where", status=2)


@pytest.mark.slow
def test_an_export_says_that_a_mixs_keras_file_is_only_its_network(home, tmp_path):
    (tmp_path / "out").mkdir()
    said = run_olai("export", toy_bundle(tmp_path, variant="mixed").path, tmp_path / "out")
    assert "network.keras holds only its network" in said
    assert len(said.splitlines()) == 2
    assert (tmp_path / "out" / "network.keras").exists()


@pytest.mark.slow
def test_a_signal_lets_replies_finish(home, tmp_path):
    register(toy_bundle(tmp_path, toy_recipe(tmp_path, toy_lines(3000), layout="running")), champion=True)
    request = {"model": "toy", "n": 16, "max_tokens": 4000, "stream": True}
    with olai_serve() as (api, process), api.stream("POST", "/v1/completions", json=request) as stream:
        process.terminate()
        assert stream.read().endswith(b"data: [DONE]\n\n")
        process.wait(30)


@pytest.mark.slow
def test_a_seed_gives_one_text_through_every_interface(home, tmp_path):
    import mlflow.pyfunc

    register(toy_bundle(tmp_path, variant="mixed"), champion=True)
    folder, options = fetch_bundle(resolve("toy")).parents[1], {"n": 3, "seed": 5, "temperature": 1.0}
    texts = [sample.text for sample in olai.load("toy").generate("ash b", **options)]
    assert len(set(texts)) == 3
    printed = run_olai("generate", "toy", "--prompt", "ash b", "-n", 3, "--seed", 5, "--temperature", 1, "--json")
    assert [sample["text"] for sample in printed["samples"]] == texts
    assert mlflow.pyfunc.load_model(str(folder)).predict(["ash b"], params=options)["text"].tolist() == texts
    with (
        olai_serve() as (api, _),
        api.stream("POST", "/v1/completions", json=ENDLESS | {"model": "toy", "stream": True}),
    ):
        reply = api.complete(prompt="ash b", max_tokens=None, echo=True, **options).json()
    assert [choice["text"] for choice in reply["choices"]] == texts
    with using(mlflow_models_serve("models:/toy@champion"), home) as running, Api(running.url) as api:
        running.wait_until_ready()
        reply = api.post("/invocations", json={"inputs": ["ash b"], "params": options}).json()
    assert [row["text"] for row in reply["predictions"]] == texts


@pytest.mark.slow
def test_no_request_fails_through_promotions_rollbacks_and_an_outage(mlflow_server, prefect, tmp_path):
    name, over, waits = unique(), Event(), []
    versions = [register(toy_bundle(tmp_path, seed=seed), name, champion=not seed) for seed in range(11)]

    def keep_asking(index):
        outcomes = []
        with Api(api.url) as own:
            while not over.wait(0.05):
                outcomes.append(_is_whole(own.complete(model=name, stream=bool(index % 2))))
        return outcomes

    def wait_for(decision):
        moved = time.monotonic()
        soon(lambda: api.writer(name) == f"{name}/{decision.champion}")
        waits.append(time.monotonic() - moved)

    with olai_serve() as (api, _), ThreadPoolExecutor(16) as pool:
        clients = pool.map(keep_asking, range(16))
        try:
            for version in versions[1:]:
                wait_for(olai.promote(str(version), force=True))
                wait_for(olai.rollback(name))
                if version.number == 6:
                    with mlflow_server.away():
                        soon(lambda: not api.get("/ready").json()["registry_up"])
        finally:
            over.set()
        outcomes = [outcome for client in clients for outcome in client]
    print(f"{len(outcomes)} requests, {outcomes.count(False)} failed; live after {max(waits):.1f} s at most")
    assert len(outcomes) > 16 * len(waits)
    assert all(outcomes)
    assert max(waits) < LIVE_SECONDS


def _is_whole(reply):
    return reply.is_success and (reply.text.endswith("[DONE]\n\n") or "choices" in reply.json())
