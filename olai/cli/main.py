"""The `olai` command. Its modules import what is heavy inside each command, so that `--help` is instant."""

import atexit
import io
import signal
import sys
from gc import freeze, set_threshold
from typing import NoReturn

import typer

from olai.cli import corpus, gc, run, sample, schedule, score, serve, sweep, versions
from olai.cli.output import note, print_json
from olai.environment import COLLECTION_THRESHOLD, QUIET_MLFLOW, set_defaults
from olai.schemas.errors import OlaiError
from olai.schemas.faults import ServiceDown, describe

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback()
def olai() -> None:
    """Train, compare, register, promote and serve small text models. Start with `olai run kural`."""


# One line a command, in the order of `olai --help`.
app.command()(run.run)
app.command()(sample.generate)
app.command()(sample.complete)
app.command()(score.score)
app.command()(score.classify)
app.command()(versions.models)
app.command()(versions.promote)
app.command()(versions.rollback)
app.command()(serve.serve)
app.command()(serve.export)
app.command()(serve.up)
app.command()(schedule.worker)
app.add_typer(schedule.app, name="schedule")
app.command()(corpus.ingest)
app.command()(corpus.init)
app.command()(sweep.sweep)
app.command()(gc.gc)
app.command()(sample.scan)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # stop as tidily as after Ctrl-C
    set_threshold(COLLECTION_THRESHOLD)
    atexit.register(freeze)  # or Python spends a third of a short command collecting MLflow's modules as it exits
    if "--verbose" not in sys.argv:
        set_defaults(QUIET_MLFLOW)
    try:
        app()
    except OlaiError as error:
        _fail(error, status=2)
    except (ServiceDown, OSError) as error:
        _fail(error, status=1)


def _fail(error: Exception, status: int) -> NoReturn:
    if "--verbose" in sys.argv:
        sys.excepthook(type(error), error, error.__traceback__)
    note(f"Error: {describe(error)}")
    if "--json" in sys.argv:
        print_json({"error": describe(error)})
    sys.exit(status)
