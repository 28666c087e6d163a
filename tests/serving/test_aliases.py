import json
import shutil
import time

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from olai.packaging import write_manifest
from olai.schemas.bundle import BundleManifest
from tests.serving.servers import ToyRegistry, error_of, serving, soon


def cut_short(file):
    file.write_bytes(file.read_bytes()[:100])


def not_numbers(file):
    save_file({name: values * np.nan for name, values in load_file(file).items()}, file)
    write_manifest(file.parent, BundleManifest.read(file.parent))


def misshapen(file):
    save_file({name: values[:3] for name, values in load_file(file).items()}, file)
    write_manifest(file.parent, BundleManifest.read(file.parent))


def test_a_moved_alias_goes_live_and_a_stream_keeps_its_version(registry, bundles):
    request = {"model": "prose", "n": 2, "max_tokens": 4000, "stream": True}
    with serving(registry.source) as api, api.stream("POST", "/v1/completions", json=request) as stream:
        registry.add("prose", bundles["tuned"].path, "champion")
        soon(lambda: api.writer("prose") == "prose/2")
        events = [line.removeprefix("data: ") for line in stream.iter_lines() if line]
        assert ({json.loads(event)["model"] for event in events[:-1]}, events[-1]) == ({"prose/1"}, "[DONE]")
        assert api.metric("olai_alias_version", model="prose") == 2


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("damage", [cut_short, not_numbers, misshapen])
def test_the_old_version_answers_until_the_new_one_passes_its_check(registry, bundles, tmp_path, damage):
    folder = shutil.copytree(bundles["tuned"].path, tmp_path / "new")
    damage(folder / "network.safetensors")
    with serving(registry.source) as api:
        registry.add("toy", folder, "champion")
        problem = soon(lambda: api.get("/v1/models/toy").json()["problem"])
        assert "toy/4 cannot be served" in problem
        assert str(tmp_path) not in problem
        assert (api.writer(), api.metric("olai_alias_stuck")) == ("toy/1", 1)
        assert error_of(api.complete(model="toy/4"), 422)["code"] == "model_unusable"
        shutil.copytree(bundles["tuned"].path, folder, dirs_exist_ok=True)
        soon(lambda: api.writer() == "toy/4" and not api.metric("olai_alias_stuck"))


def test_in_an_outage_what_was_served_is_still_served(registry):
    with serving(registry.source) as api:
        api.writer("toy/2")
        registry.go_down()
        soon(lambda: api.get("/ready").json() == {"ready": True, "registry_up": False})
        time.sleep(0.1)
        assert [api.writer(model) for model in ("toy", "toy@challenger", "toy/2")] == ["toy/1", "toy/2", "toy/2"]
        assert len(api.get("/v1/models").json()["data"]) == 4
        assert error_of(api.complete(model="toy/3"), 503)["code"] == "registry_unavailable"
        registry.aliases["toy"], registry.fault = {"champion": 3}, None
        soon(lambda: api.writer() == "toy/3")


def test_a_request_for_an_alias_never_waits_for_the_registry(registry):
    with serving(registry.source) as api:
        registry.calls.clear()
        assert all(api.complete().is_success for _ in range(20))
        assert registry.calls.keys() <= {"_models"}


def test_a_server_that_starts_in_an_outage_becomes_ready_later(registry):
    registry.go_down()
    with serving(registry.source, ready=False) as api:
        assert [api.get(path).status_code for path in ("/health", "/ready", "/v1/models")] == [200, 503, 503]
        registry.fault = None
        api.wait_until_ready()
        assert api.metric("olai_loaded_versions") == 4


def test_a_new_model_answers_before_the_next_reading(bundles):
    registry = ToyRegistry()
    with serving(registry.source, poll_seconds=600) as api:
        assert api.get("/v1/models").json()["data"] == []
        registry.add("toy", bundles["tuned"].path, "champion")
        assert api.writer() == "toy/1"


def test_what_is_deleted_stops_answering(registry):
    with serving(registry.source) as api:
        assert api.writer("toy/2") == "toy/2"
        registry.aliases["toy"] = {"champion": 1}
        del registry.folders["toy"][2]
        soon(lambda: api.complete(model="toy@challenger").status_code == api.complete(model="toy/2").status_code == 404)


def test_a_model_made_anew_is_not_answered_by_its_namesake(registry, bundles):
    with serving(registry.source) as api:
        api.writer("prose/1")
        del registry.folders["prose"]
        registry.add("prose", bundles["mixed"].path, "champion")
        soon(lambda: all(api.get(f"/v1/models/{m}").json().get("variant") == "mixed" for m in ("prose", "prose/1")))


def test_a_copy_that_was_cleared_from_the_disk_is_fetched_again(registry, bundles, tmp_path):
    registry.add("toy", copy := shutil.copytree(bundles["tuned"].path, tmp_path / "copy"), "champion")
    with serving(registry.source, versions=1) as api:
        api.writer("prose")
        registry.folders["toy"][4] = copy.rename(tmp_path / "fetched")
        assert api.writer() == "toy/4"
