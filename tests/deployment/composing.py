"""The services of docker-compose.yml as local processes, each with its own command, environment and health check.

Only what containers would provide is changed: names and 0.0.0.0 become 127.0.0.1, ports become free ones, and
folders move under one root. PostgreSQL is this machine's, set up as its image's entry point would.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from olai.stack.servers import free_port
from tests.stack_fixtures import eventually

PROJECT = Path(__file__).parents[2]
SECRETS = {
    "POSTGRES_PASSWORD": "p@ss/w:rd#1 $x%",
    "PREFECT_PASSWORD": "an:other@one",
    "MLFLOW_PASSWORD": "a th:ird #1",
    "OLAI_API_KEY": "a-key",
}
PORTS = ("5432", "5000", "4200", "8080", "8000")
FOLDERS = ("/var/lib", "/home/olai", "/workspace")


def compose_config(variables):
    if not (program := shutil.which("docker-compose")):
        pytest.skip("docker-compose is not on PATH")
    command = [program, "--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(command, cwd=PROJECT, env=variables, capture_output=True, text=True)


def postgres_programs():
    on_path = shutil.which("initdb")
    found = [Path(on_path).resolve()] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return found[-1].parent if found else pytest.skip("PostgreSQL is not installed")


class Stack:
    def __init__(self):
        text, programs = compose_config(SECRETS).stdout.replace("$$", "$"), postgres_programs()
        self.root = Path(tempfile.mkdtemp(prefix="olai-stack-"))  # not pytest's, which only its owner can enter
        self.root.chmod(0o755)
        self.ports = {port: str(free_port()) for port in PORTS}
        self.workspace, self.processes = self.root / "workspace", {}
        self.config = json.loads(text, object_hook=self._translated)
        self.services = self.config["services"]
        for folder in ("workspace", "home/olai", "var/lib/olai", "var/lib/mlflow", "var/lib/postgresql"):
            (self.root / folder).mkdir(parents=True)
        self.image = {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), str(programs), os.defpath]),
            "HOME": self._local("/home/olai"),
            "OLAI_HOME": self._local("/var/lib/olai"),
            "PYTHONUNBUFFERED": "1",
            "LANG": "C.UTF-8",
        }

    def up(self):
        self._initialise_postgres()
        while waiting := [name for name in self.services if name not in self.processes]:
            ready = [name for name in waiting if set(self.services[name].get("depends_on", ())) <= set(self.processes)]
            self.start(*ready)

    def start(self, *names):
        for name in names:
            with (self.root / f"{name}.log").open("ab") as log:
                options = self.within(name) | {"stdout": log, "stderr": log, "start_new_session": True}
                self.processes[name] = subprocess.Popen(self.services[name]["command"], **options)
        self.wait_until_healthy(*names)

    def stop(self, name):
        process = self.processes.pop(name)
        process.send_signal(signal.SIGINT if name == "postgres" else signal.SIGTERM)  # the images' stop signals
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def down(self):
        for name in reversed(self.services):
            if name in self.processes and name != "postgres":
                self.stop(name)
        if "postgres" in self.processes:
            self.stop("postgres")
        shutil.rmtree(self.root)

    def is_healthy(self, name):
        assert self.processes[name].poll() is None, self.log(name)[-3000:]
        form, *check = self.services[name]["healthcheck"]["test"]
        command = ["sh", "-c", *check] if form == "CMD-SHELL" else check
        return subprocess.run(command, capture_output=True, timeout=60, **self.within(name)).returncode == 0

    def wait_until_healthy(self, *names):
        for name in names:
            eventually(lambda name=name: self.is_healthy(name), seconds=180, pause=1)

    def within(self, name):
        """Options for a process, as `docker compose exec NAME` would start it."""
        service = self.services[name]
        user = {"user": service["user"]} if "user" in service and os.geteuid() == 0 else {}
        folder = service.get("working_dir", self.image["HOME"])
        return {"env": self.image | service["environment"], "cwd": folder, "stdin": subprocess.DEVNULL, **user}

    def url(self, name):
        return f"http://127.0.0.1:{self.ports[str(self.services[name]['ports'][0]['target'])]}"

    def log(self, name):
        return (self.root / f"{name}.log").read_text("utf-8", "replace")

    def _translated(self, table):
        def local(value):
            return [local(each) for each in value] if isinstance(value, list) else self._local(value)

        return {key: local(value) for key, value in table.items()}

    def _local(self, value):
        if not isinstance(value, str):
            return value
        value = re.sub(r"0\.0\.0\.0|(?<=[/@])(postgres|mlflow|prefect)(?=:\d)", "127.0.0.1", value)
        value = re.sub(rf"\b({'|'.join(PORTS)})\b", lambda found: self.ports[found[0]], value)
        return f"{self.root}{value}" if value.startswith(FOLDERS) else value

    def _initialise_postgres(self):
        service, options = self.services["postgres"], self.within("postgres")
        settings, data = service["environment"], service["volumes"][0]["target"]
        if "user" in options:
            shutil.chown(Path(data).parent, options["user"])
        (password := self.root / "password").write_text(settings["POSTGRES_PASSWORD"])
        create = ["initdb", "--username", settings["POSTGRES_USER"], "--pwfile", password, "--auth", "scram-sha-256"]
        subprocess.run([*create, "--no-sync", data], check=True, capture_output=True, **options)
        scripts = [self.config["configs"][each["source"]]["content"] for each in service["configs"]]
        statements = "\n".join([f"CREATE DATABASE {settings['POSTGRES_DB']};", *scripts, ""]).encode()
        del options["stdin"]
        single = ["postgres", "--single", "-D", data, "postgres"]
        subprocess.run(single, input=statements, check=True, capture_output=True, **options)
        service["command"] = ["postgres", "-D", data, "-h", "127.0.0.1", "-p", self.ports["5432"], "-k", ""]
