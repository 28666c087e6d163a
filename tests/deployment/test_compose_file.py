import json
import re
from urllib.request import proxy_bypass_environment

import pytest

from tests.deployment.composing import PROJECT, SECRETS, compose_config


@pytest.fixture(scope="module")
def services():
    result = compose_config(SECRETS)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


@pytest.mark.parametrize("secret", SECRETS)
def test_no_secret_has_a_default(secret):
    result = compose_config(SECRETS | {secret: ""})
    assert result.returncode and secret in result.stderr


def test_ports_are_published_on_loopback_only(services):
    published = {(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", ())}
    assert published == {("mlflow", "127.0.0.1"), ("prefect", "127.0.0.1"), ("models", "127.0.0.1")}


def test_the_services_reach_each_other_past_a_proxy():
    services = json.loads(compose_config(SECRETS | {"NO_PROXY": ".corp.test"}).stdout)["services"]
    for name in ("worker", "models"):
        settings = services[name]["environment"]
        assert settings["no_proxy"] == settings["NO_PROXY"]
        hosts = ("mlflow:5000", "prefect:4200", "files.corp.test", "elsewhere.test")
        bypassed = [bool(proxy_bypass_environment(host, {"no": settings["no_proxy"]})) for host in hosts]
        assert bypassed == [True, True, True, False]


def test_images_are_pinned_and_nothing_runs_as_root(services):
    dockerfile = (PROJECT / "Dockerfile").read_text()
    images = [services["postgres"]["image"], *re.findall(r"^FROM (\S+)", dockerfile, re.M)]
    assert all(re.fullmatch(r"postgres:\d+\.\d+-\w+|python:\d+\.\d+\.\d+-[\w-]+", image) for image in images)
    built_user = re.findall(r"^USER (\S+)", dockerfile, re.M)[-1]
    assert {service.get("user", built_user) for service in services.values()} == {"postgres", "olai"}


def test_the_image_gives_its_user_each_folder_that_a_volume_is_mounted_on(services):
    owned = re.search(r"install --directory --owner olai (.*)", (PROJECT / "Dockerfile").read_text())[1].split()
    mounts = [mount for service in services.values() if "build" in service for mount in service.get("volumes", ())]
    assert {mount["target"] for mount in mounts if mount["type"] == "volume"} == set(owned[-2:])


def test_the_build_context_holds_the_folders_that_are_linked_into_the_package():
    let_in = re.findall(r"^!(.*)", (PROJECT / ".dockerignore").read_text(), re.M)
    linked = {path.resolve().name for path in (PROJECT / "olai").iterdir() if path.is_symlink()}
    assert set(let_in) == {"olai", *linked, "pyproject.toml", "hatch_build.py", "constraints.txt", "README.md"}
