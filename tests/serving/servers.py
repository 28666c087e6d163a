"""A real server on loopback, in a thread, and a registry in memory that a test can change or break."""

import threading
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime

import httpx
from prometheus_client.parser import text_string_to_metric_families

from olai.schemas.errors import UnknownVersion
from olai.schemas.faults import ServiceDown
from olai.schemas.versions import Address, RegisteredModel, Version
from olai.serving.app import create_app, listen, server_for, url_of
from olai.serving.limits import Capacity
from olai.serving.registry import RegistryCalls
from tests.stack_fixtures import eventually

QUICK = Capacity(poll_seconds=0.02)
ENDLESS = {"model": "prose", "n": 128, "max_tokens": 4000}  # far more work than any test waits for


class ToyRegistry:
    def __init__(self):
        self.folders, self.aliases, self.updated, self.calls = {}, {}, {}, Counter()
        self.fault = None
        self.source = RegistryCalls(*map(self._remote, (self._models, self._versions, self._resolve, self._fetch)))

    def add(self, name, folder, *aliases):
        number = 1 + max(self.folders.get(name, [0]))
        self.updated[name] = datetime.now(UTC)
        self.aliases[name] = self.aliases.get(name, {}) | dict.fromkeys(aliases, number)
        self.folders[name] = self.folders.get(name, {}) | {number: folder}

    def go_down(self):
        self.fault = ServiceDown("MLflow is not answering.")

    def _remote(self, call):
        def counted(*arguments):
            self.calls[call.__name__] += 1
            if self.fault:
                raise self.fault
            return call(*arguments)

        return counted

    def _models(self):
        return [
            RegisteredModel(name=name, description=f"All about {name}.", aliases=aliases, updated=self.updated[name])
            for name, aliases in list(self.aliases.items())
        ]

    def _versions(self, name):
        return [self._resolve(f"{name}/{number}") for number in self.folders[name]]

    def _resolve(self, model):
        address = Address.parse(model)
        number = self.aliases.get(address.name, {}).get(address.alias) if address.number is None else address.number
        if number not in self.folders.get(address.name, {}):
            raise UnknownVersion(f"There is no {model}.")
        return Version(
            name=address.name, number=number, run_id=f"run{number}", created=datetime.fromtimestamp(number, UTC)
        )

    def _fetch(self, version):
        return self.folders[version.name][version.number]


class Api(httpx.Client):
    def __init__(self, url, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        super().__init__(base_url=url, headers=headers, timeout=60, trust_env=False)
        self.url = url

    def complete(self, **body):
        return self.post("/v1/completions", json={"model": "toy", "max_tokens": 20, **body})

    def writer(self, model="toy"):
        """The version that answers for a name."""
        return self.complete(model=model).json().get("model")

    def metric(self, name, **labels):
        samples = (s for family in text_string_to_metric_families(self.get("/metrics").text) for s in family.samples)
        return sum(
            sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items()
        )

    def wait_until_ready(self):
        soon(lambda: self.get("/ready").status_code == 200)


def soon(check):
    return eventually(check, seconds=30, pause=0.02)


def error_of(response, status):
    assert response.status_code == status, response.text
    error = response.json()["error"]
    assert error.keys() == {"message", "type", "param", "code"}
    return error


@contextmanager
def serving(source, key=None, ready=True, origins=(), **capacity):
    with listen("127.0.0.1", 0, key) as listener, Api(url_of(listener), key) as api:
        server = server_for(create_app(source, key, replace(QUICK, **capacity), origins))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            if ready:
                api.wait_until_ready()
            yield api
        finally:
            server.should_exit = True
            thread.join()
