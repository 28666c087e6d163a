"""Every feature through every interface, on a small corpus and a large one, and on a registry of 500 versions."""

import json
import os
import statistics
import time
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import httpx

import olai
from benchmarks import commands
from benchmarks.bench import corpus, print_table, scratch
from benchmarks.serving import VERSIONS, grow
from olai import environment
from olai.home import Home
from olai.registry.versions import resolve
from olai.stack import servers
from olai.stack.servers import using

SOURCES = {"small": "poems/kabir.json", "large": "gutenberg/100-0.zip"}
TRAINING = ("--set", "training.seconds=10", "--set", "network.units=256", "--set", "tokenizer.kind=characters")
TOKENS = 200

Row = list[object]


def pipeline_rows(home: Path) -> Iterator[Row]:
    def each(*arguments: object) -> list[commands.Measured]:
        return [commands.olai(home, *arguments, "--source", corpus(source)) for source in SOURCES.values()]

    def runs() -> list[commands.Measured]:
        return [_run(home, name) for name in SOURCES]

    yield ["`ingest`", *each("ingest")]
    yield ["`run`, two variants", *(first := runs())]
    training = (sum(variant["train_seconds"] for variant in json.loads(run.output)["variants"]) for run in first)
    yield [
        "of which not training or mixing",
        *(f"{run.seconds - own:.1f} s" for run, own in zip(first, training, strict=True)),
    ]
    yield ["`run`, nothing to do", *runs()]
    yield ["`export --no-keras`", *(commands.olai(home, "export", name, home / name, "--no-keras") for name in SOURCES)]
    yield ["`export`", *(commands.olai(home, "export", name, home / f"{name}-keras") for name in SOURCES)]


def use_rows(name: str, home: Path, api: httpx.Client) -> Iterator[Row]:
    import mlflow.pyfunc

    mlflow.set_tracking_uri(Home(home).tracking_uri)
    model, pyfunc = olai.load(name), mlflow.pyfunc.load_model(f"models:/{name}@champion")

    def row(what: str, command: list[object], python: Any, predict: Any, route: str, body: dict[str, Any]) -> Row:
        by_command = (commands.olai(home, command[0], form, *command[1:]) for form in (home / name, name))
        by_http = _in_process(lambda: api.post(route, json={"model": name, **body}).raise_for_status(), memory=False)
        return [f"{name}: {what}", *by_command, _in_process(python), _in_process(predict) if predict else "", by_http]

    for n in (1, 64):
        options = {"n": n, "length": TOKENS, "seed": 0}
        yield row(
            f"generate {n}",
            ["generate", "-n", n, "--length", TOKENS, "--seed", 0],
            lambda options=options: model.generate(**options),
            lambda options=options: pyfunc.predict([""], params=options),
            "/v1/completions",
            {"n": n, "max_tokens": TOKENS, "seed": 0},
        )
    text = "".join(sample.text for sample in model.generate(n=400, seed=1, length=TOKENS))
    yield row(
        "complete", ["complete", text[:40]], lambda: model.complete(text[:40]), None, "/v1/next", {"prompt": text[:40]}
    )
    for size in (200, 20_000):
        (file := home / "scored.txt").write_text(part := text[:size], "utf-8")
        yield row(
            f"score {size:,}", ["score", file], lambda part=part: model.score(part), None, "/v1/score", {"text": part}
        )


def registry_rows(home: Path) -> Iterator[Row]:
    for command in (
        "--help",
        "models",
        "models small",
        "generate small",
        "promote small/1 --force",
        "rollback small",
        "schedule list",
        "gc --json",
    ):
        yield [f"`{command}`", commands.olai(home, *command.split())]
    yield ["`run`, nothing to do", _run(home, "small")]


def _run(home: Path, name: str) -> commands.Measured:
    return commands.olai(home, "run", "--source", corpus(SOURCES[name]), "--name", name, *TRAINING, "--json")


def _in_process(work: Callable[[], object], memory: bool = True) -> str:
    """The median time, and the peak of what the call itself allocates."""
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    if not memory:
        return f"{1000 * statistics.median(seconds):,.0f} ms"
    tracemalloc.start()
    work()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{1000 * statistics.median(seconds):,.0f} ms, {peak_bytes / 1e6:.0f} MB"


def main() -> None:
    environment.set_defaults(environment.QUIET)
    with scratch() as home:
        os.environ["OLAI_HOME"] = str(home)
        print_table(["command", *SOURCES.values()], pipeline_rows(home))
        with using(servers.MODELS, Home.open()) as running:
            running.wait_until_ready()
            with httpx.Client(base_url=running.url, trust_env=False, timeout=60) as api:
                header = "champion", "command, folder", "command, registry", "Python", "pyfunc", "HTTP"
                print_table(header, (row for name in SOURCES for row in use_rows(name, home, api)))
        grow(resolve("small"), home)
        print_table([f"with {VERSIONS} versions", "command"], registry_rows(home))


if __name__ == "__main__":
    main()
