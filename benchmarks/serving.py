"""`olai serve` against `mlflow models serve` on one version, and its routes on a registry of 500 versions.

Weights are random: only the time counts. The clients share the machine with the server.
"""

import asyncio
import os
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import aiohttp
import httpx
import psutil

from benchmarks.bench import print_table, scratch
from olai import environment
from olai.home import Home
from olai.registry.bundles import fetch_bundle
from olai.registry.connection import connect
from olai.schemas.versions import Version
from olai.stack import servers
from olai.stack.servers import HOST, Launch, Service, using
from tests.stack_fixtures import register
from tests.toys import toy_bundle, toy_lines, toy_recipe

UNITS = 256
TOKENS = 200
ROUNDS = 3
ROUND_SECONDS = 2.5
VERSIONS = 500
SMALL_REQUESTS = 50
PROMPT = "ash birch "

Call = tuple[str, dict[str, Any]]  # an address and a body


def mlflow_models_serve(model_uri: str, workers: int = 1, blas_threads: int | None = None) -> Service:
    def launch(home: Home, port: int) -> Launch:
        options = ["-m", model_uri, "--env-manager", "local", "-h", HOST, "-p", str(port), "-w", str(workers)]
        settings = {
            "MLFLOW_TRACKING_URI": home.tracking_uri,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            **({"OPENBLAS_NUM_THREADS": str(blas_threads)} if blas_threads else {}),
        }
        return Launch([sys.executable, "-m", "mlflow", "models", "serve", *options], {**os.environ, **settings})

    return Service(f"pyfunc-{workers}", "/ping", launch)


async def requests_per_second(call: Call, clients: int) -> float:
    """Each client sends its next request as soon as it has a reply."""

    async def keep_asking(session: aiohttp.ClientSession) -> int:
        answered = 0
        while time.perf_counter() - started < ROUND_SECONDS:
            async with session.post(call[0], json=call[1], raise_for_status=True) as response:
                assert len(await response.read()) > TOKENS
            answered += 1
        return answered

    async with aiohttp.ClientSession() as session:
        started = time.perf_counter()
        return sum(await asyncio.gather(*(keep_asking(session) for _ in range(clients)))) / (
            time.perf_counter() - started
        )


def compare(version: Version, url: str, home: Home) -> None:
    cores, uri = psutil.cpu_count(), f"models:/{version}"
    peers = [mlflow_models_serve(uri), mlflow_models_serve(uri, cores, blas_threads=1)]
    calls = [(f"{url}/v1/completions", {"model": version.name, "prompt": PROMPT, "max_tokens": TOKENS})]
    with ExitStack() as stack:
        for running in [stack.enter_context(using(peer, home)) for peer in peers]:
            running.wait_until_ready()
            calls.append((f"{running.url}/invocations", {"inputs": [PROMPT], "params": {"length": TOKENS}}))
        print(f"Requests a second, each for {TOKENS} characters at {UNITS} units; median of {ROUNDS} rounds.\n")
        header = [
            "clients",
            "olai serve",
            "mlflow models serve",
            f"with {cores} workers",
            "ratio",
            "ratio to the better",
        ]
        print_table(header, (_rates(calls, clients) for clients in (1, 16)))


def _rates(calls: list[Call], clients: int) -> list[object]:
    rounds = [[asyncio.run(requests_per_second(call, clients)) for call in calls] for _ in range(ROUNDS)]
    ours, *theirs = map(statistics.median, zip(*rounds, strict=True))
    return [
        clients,
        *(f"{rate:.0f}" for rate in (ours, *theirs)),
        f"{ours / theirs[0]:.2f}",
        f"{ours / max(theirs):.2f}",
    ]


async def waits_behind_large_requests(url: str, name: str) -> list[tuple[str, str]]:
    """The time that a request for 16 tokens takes, idle and while 6 requests for 64 × 4,000 are under way."""

    async def ask(**options: int) -> float:
        started = time.perf_counter()
        async with session.post(f"{url}/v1/completions", json={"model": name, "prompt": PROMPT, **options}) as reply:
            reply.raise_for_status()
            await reply.read()
        return time.perf_counter() - started

    async def small() -> list[float]:
        return [await asyncio.sleep(0.05) or await ask(max_tokens=16) for _ in range(SMALL_REQUESTS)]

    async with aiohttp.ClientSession() as session:
        idle = statistics.median(await small())
        large = [asyncio.create_task(ask(n=64, max_tokens=4000)) for _ in range(6)]
        await asyncio.sleep(1)
        loaded = await small()
        assert not any(task.done() for task in large)
        for task in large:
            task.cancel()
    times = {"idle, median": idle, "loaded, median": statistics.median(loaded), "loaded, slowest": max(loaded)}
    return [(what, f"{1000 * seconds:.1f} ms ({seconds / idle:.1f} ×)") for what, seconds in times.items()]


def grow(version: Version, folder: Path) -> None:
    """Each new version has a folder of its own, so that the server must load it."""
    with connect() as client:
        for number in range(2, VERSIONS + 1):
            (model := folder / f"model-{number}").symlink_to(fetch_bundle(version).parents[1])
            client.create_model_version(version.name, model.as_uri(), version.run_id, version.tags)


def time_routes(api: httpx.Client, name: str) -> Iterator[tuple[str, str]]:
    def median_ms(path: str, bodies: list[dict[str, Any] | None]) -> str:
        replies = (api.request("POST" if body else "GET", path, json=body).raise_for_status() for body in bodies)
        return f"{1000 * statistics.median(reply.elapsed.total_seconds() for reply in replies):.1f} ms"

    def resident() -> str:
        line = next(line for line in api.get("/metrics").text.splitlines() if line.startswith("process_resident"))
        return f"{float(line.split()[1]) / 1e6:.0f} MB"

    yield "list the models", median_ms("/v1/models", [None] * 20)
    yield "list all versions", median_ms(f"/v1/registry/{name}", [None] * 5)
    yield f"write {TOKENS} characters", median_ms("/v1/completions", [{"model": name, "max_tokens": TOKENS}] * 20)
    yield "next tokens", median_ms("/v1/next", [{"model": name, "prompt": PROMPT}] * 20)
    for size in (100, 20_000):
        yield f"score {size:,} characters", median_ms("/v1/score", [{"model": name, "text": PROMPT * (size // 10)}] * 5)
    yield "memory with one version", resident()
    for first, last in ((2, 50), (51, VERSIONS)):
        bodies = [{"model": f"{name}/{number}", "max_tokens": 1} for number in range(first, last + 1)]
        yield f"first request to each of versions {first} to {last}", median_ms("/v1/completions", [*bodies])
        yield f"memory after {last} versions", resident()
    with connect() as client:
        client.set_registered_model_alias(name, "champion", "2")
    moved = time.perf_counter()
    while api.get(f"/v1/models/{name}").json()["version"] != f"{name}/2":
        time.sleep(0.01)
    yield "a moved alias is live after", f"{time.perf_counter() - moved:.2f} s"


def main() -> None:
    environment.set_defaults(environment.QUIET)
    with scratch() as folder:
        os.environ["OLAI_HOME"] = str(folder / "home")
        os.environ.pop("OLAI_API_KEY", None)
        recipe = toy_recipe(
            folder, toy_lines(3000), layout="running", variants={"tuned": {"network": {"units": UNITS}}}
        )
        version, home = register(toy_bundle(folder, recipe, scale=UNITS**-0.5), champion=True), Home.open()
        with using(servers.MODELS, home) as running, httpx.Client(base_url=running.url, trust_env=False) as api:
            running.wait_until_ready()
            compare(version, running.url, home)
            print_table(["16 tokens", "time"], asyncio.run(waits_behind_large_requests(running.url, version.name)))
            grow(version, folder)
            print_table([f"with {VERSIONS} versions", "olai serve"], time_routes(api, version.name))


if __name__ == "__main__":
    main()
