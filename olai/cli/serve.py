"""`olai serve`, `up` and `export`: the ways in which a version reaches a program."""

import logging
import os
import shlex
import shutil
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import olai
from olai.cli.options import Json, Model
from olai.cli.output import note, print_json, say
from olai.schemas.errors import OlaiError
from olai.serving.limits import Capacity

if TYPE_CHECKING:
    from olai.inference.bundle import Bundle
    from olai.serving.registry import RegistryCalls

KERAS_FILE, ONNX_FILE = "network.keras", "network.onnx"

Port = Annotated[int, Option(min=0, max=65535, help="If it is taken, or 0, a free one is used.")]


def serve(
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    host: Annotated[str, Option(help="Any but a loopback address needs a key in OLAI_API_KEY.")] = "127.0.0.1",
    max_requests: Annotated[int, Option(min=1, help="In progress at once. More get a 429.")] = Capacity.requests,
    max_versions: Annotated[int, Option(min=2, help="In memory at once.")] = Capacity.versions,
    allow_origin: Annotated[
        list[str] | None, Option(metavar="URL", help="Pages from here may call it. Repeatable.")
    ] = None,
    verbose: Annotated[bool, Option("--verbose", help="Log each request, and the registry's faults in full.")] = False,
    as_json: Json = False,
) -> None:
    """Serve every registered model over an OpenAI-compatible API, with a playground, until Ctrl-C."""
    from olai.serving.app import create_app, listen, run, url_of
    from olai.serving.middleware import KEY_VARIABLE

    key = os.environ.get(KEY_VARIABLE, "").strip() or None
    with listen(host, port, key) as listener, suppress(KeyboardInterrupt):
        _log_to_stderr(verbose)
        app = create_app(mlflow_source(), key, Capacity(max_requests, max_versions), allow_origin or ())
        url = url_of(listener)
        if as_json:
            print_json({"playground": url, "api": f"{url}/v1", "docs": f"{url}/docs"})
            sys.stdout.flush()
        else:
            say(f"Playground  {url}\nAPI         {url}/v1\nDocs        {url}/docs")
        run(app, listener)


def export(
    model: Model,
    folder: Annotated[Path | None, Argument(metavar="FOLDER", help="New or empty. By default NAME-VERSION.")] = None,
    keras: Annotated[bool, Option(help=f"Add {KERAS_FILE}, which stock Keras loads.")] = True,
    onnx: Annotated[bool, Option("--onnx", help=f"Add {ONNX_FILE}: one step, with its state in and out.")] = False,
    as_json: Json = False,
) -> None:
    """Write a version as a folder that works with no registry."""
    from olai.environment import configure_command

    configure_command()
    loaded = olai.load(model)
    folder = folder or Path(f"{loaded.name}-{loaded.version or 'copy'}")
    _write(loaded.bundle, target := folder.resolve(), keras, onnx)
    is_mixed = loaded.bundle.manifest.settings.mix is not None
    if is_mixed and loaded.bundle.manifest.public is not False:
        note("This mix was not made private. Its n-gram holds training text, which goes wherever the folder goes.")
    for name in [KERAS_FILE] * keras + [ONNX_FILE] * onnx if is_mixed else ():
        note(f"{name} holds only its network, so it predicts less well than the folder does.")
    if as_json:
        files = {"path": target, "keras": target / KERAS_FILE if keras else None, "mixed": is_mixed}
        files["onnx"] = target / ONNX_FILE if onnx else None
        print_json({"model": loaded.name, "version": loaded.version, **files})
    else:
        say(f"Wrote {target}. Next: olai generate {shlex.quote(str(target))}")


def mlflow_source() -> "RegistryCalls":
    from olai.registry import bundles, versions
    from olai.serving.registry import RegistryCalls

    return RegistryCalls(versions.list_models, versions.list_versions, versions.resolve, bundles.fetch_bundle)


def _log_to_stderr(verbose: bool) -> None:
    from olai import environment

    environment.set_defaults(environment.VERBOSE if verbose else environment.QUIET)
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("olai.serving").setLevel(logging.DEBUG if verbose else logging.INFO)
    logging.getLogger("uvicorn").setLevel(logging.INFO if verbose else logging.WARNING)


def _write(bundle: "Bundle", target: Path, keras: bool, onnx: bool) -> None:
    from olai import packaging
    from olai.storage import publishing

    if target.is_dir() and target != Path.cwd() and not any(target.iterdir()):
        target.rmdir()
    if target.exists() or not target.parent.is_dir():
        problem = "exists already" if target.exists() else "is not in a folder that exists"
        raise OlaiError(f"{target} {problem}. Name a new folder: olai export MODEL FOLDER.")
    with publishing(target) as draft:
        draft.mkdir()
        packaging.export(bundle, draft)
        if keras:
            from olai.training.keras_export import save_keras

            save_keras(bundle, draft / KERAS_FILE)
        if onnx:
            from olai.onnx_export import save_onnx

            save_onnx(bundle, draft / ONNX_FILE)


def up(mlflow_port: Port = 5000, prefect_port: Port = 4200, port: Port = 8000, as_json: Json = False) -> None:
    """Run the MLflow UI, the Prefect UI, the worker for schedules and the model server, until Ctrl-C."""
    from olai.cli.progress import showing_progress
    from olai.environment import configure_command

    configure_command()
    with ExitStack() as stack:
        with showing_progress():
            links = _start(stack, mlflow_port, prefect_port, port)
        if as_json:
            print_json(links)
        else:
            say(f"MLflow      {links['mlflow']}\nPrefect     {links['prefect']}\nPlayground  {links['playground']}")
        note("The links log you in, so keep them to yourself. The worker runs the schedules. Ctrl-C stops everything.")
        with suppress(KeyboardInterrupt):
            while True:
                time.sleep(3600)


def _start(stack: ExitStack, mlflow_port: int, prefect_port: int, models_port: int) -> dict[str, str]:
    from olai.environment import shared_prefect_url
    from olai.home import Home
    from olai.progress import current_reporter
    from olai.stack import servers

    home, started = Home.open(), []

    def start(service: servers.Service, port: int = 0) -> servers.RunningService:
        is_joined = servers.find(service, home) is not None
        started.append(running := stack.enter_context(servers.using(service, home, port)))
        if port not in (0, running.port):
            why = "a command that is still running has started it there" if is_joined else "that is taken"
            current_reporter().note(f"The {service.name} server is on port {running.port}, not {port}: {why}.")
        return running

    current_reporter().update("Starting")
    if not shared_prefect_url():
        if not servers.find(servers.PREFECT, home):  # its copy of the UI's files is made anew, so damage cannot last
            shutil.rmtree(home.prefect / "ui", ignore_errors=True)
        start(servers.PREFECT, prefect_port)
    from olai.registry.runs import runs_route
    from olai.registry.versions import list_models

    newest = max(list_models(), key=lambda model: model.updated, default=None)  # this makes a new home's store, too
    if servers.needs_local_mlflow():
        start(servers.MLFLOW, mlflow_port)
    playground = start(servers.MODELS, models_port)
    start(servers.WORKER)
    for running in started:
        running.wait_until_ready()
    mlflow = servers.mlflow_page(runs_route(newest.name) if newest else "experiments")
    return {
        "mlflow": servers.with_login(mlflow, home) if servers.needs_local_mlflow() else mlflow,
        "prefect": servers.prefect_page() if shared_prefect_url() else servers.with_login(servers.prefect_page(), home),
        "playground": playground.url,
    }
