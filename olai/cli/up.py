"""`olai up`."""

import time
from contextlib import ExitStack, suppress
from typing import Annotated

from typer import Option

from olai.cli.options import Json
from olai.cli.output import note, print_json, say

Port = Annotated[int, Option(min=0, max=65535, help="If it is taken, or 0, a free one is used.")]


def up(mlflow_port: Port = 5000, prefect_port: Port = 4200, port: Port = 8000, as_json: Json = False) -> None:
    """Run the MLflow UI, the Prefect UI, the worker for schedules and the model server, until Ctrl-C."""
    from olai.cli.progress import showing_progress
    from olai.stack.environment import own_the_process

    own_the_process()
    with ExitStack() as stack:
        with showing_progress():
            links = _start(stack, mlflow_port, prefect_port, port)
        if as_json:
            print_json(links)
        else:
            say(f"MLflow      {links['mlflow']}\nPrefect     {links['prefect']}\nPlayground  {links['playground']}")
        note("The worker runs the schedules. Ctrl-C stops everything.")
        with suppress(KeyboardInterrupt):
            while True:
                time.sleep(3600)


def _start(stack: ExitStack, mlflow_port: int, prefect_port: int, models_port: int) -> dict[str, str]:
    from olai.stack import servers
    from olai.stack.environment import shared_mlflow_uri, shared_prefect_url
    from olai.stack.home import Home
    from olai.stack.service import using
    from olai.stack.watcher import current_watcher

    home, started = Home.open(), []
    current_watcher().doing("Starting")
    if not shared_prefect_url():
        started.append(stack.enter_context(using(servers.PREFECT, home, prefect_port)))
    from olai.registry.catalog import list_models
    from olai.registry.experiments import runs_route

    newest = max(list_models(), key=lambda model: model.updated, default=None)  # this makes a new home's store, too
    if not shared_mlflow_uri():
        started.append(stack.enter_context(using(servers.MLFLOW, home, mlflow_port)))
    started.append(playground := stack.enter_context(using(servers.MODELS, home, models_port)))
    started.append(stack.enter_context(using(servers.WORKER, home)))
    for running in started:
        running.wait_until_ready()
    mlflow = servers.mlflow_page(runs_route(newest.name) if newest else "experiments")
    return {"mlflow": mlflow, "prefect": servers.prefect_page(), "playground": playground.url}
