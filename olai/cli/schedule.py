"""`olai schedule` and `olai worker`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import TYPE_CHECKING, Annotated

import typer

import olai
from olai.cli.options import Json, ModelName, Name, RecipeName, Settings, Sources, Variants, Verbose
from olai.cli.output import note, print_json, print_table, say
from olai.cli.versions import local_time

if TYPE_CHECKING:
    from olai.stack.schedules import Schedule

app = typer.Typer(no_args_is_help=True, help="Retrain a model whenever its data or its recipe has changed.")

Cron = Annotated[str, typer.Option(metavar="CRON", help="When to look for changes: '0 3 * * *' is daily at 03:00.")]
Timezone = Annotated[str | None, typer.Option(metavar="ZONE", help="Such as Asia/Kolkata. By default this machine's.")]


@app.command()
def add(
    cron: Cron,
    recipe: RecipeName = None,
    timezone: Timezone = None,
    sources: Sources = None,
    variants: Variants = None,
    settings: Settings = None,
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Schedule a recipe, in place of its model's schedule. One that reads another source needs --name."""
    from olai.corpus.ingest import ingest
    from olai.environment import shared_prefect_url
    from olai.home import Home
    from olai.recipes.loading import choose_variants

    loaded = olai.load_recipe(recipe, sources or (), settings or (), name)
    choose_variants(loaded, variants or ())
    with _prefect():
        from olai.progress import current_reporter
        from olai.stack import schedules

        when = schedules.timing(cron, timezone)
        if not shared_prefect_url():  # the worker is on this machine, so it would meet the same faults, unseen
            ingest(loaded.corpus, Home.open().path, current_reporter().update)
        schedule = schedules.add(when, recipe, sources or (), settings or (), variants or (), name)
        has_worker = schedules.has_worker()
    *sooner, last = (f"{at:%A} {at.day} {at:%B %Y at %H:%M}" for at in schedules.next_times(when))
    note(f"It runs next on {', '.join(sooner)} and {last} ({when.timezone}).")
    _print([schedule], has_worker, as_json, alone=True)


@app.command("list")
def list_schedules(as_json: Json = False) -> None:
    """Show each schedule's next run and last outcome."""
    with _prefect():
        from olai.stack import schedules

        found, has_worker = schedules.list_schedules(), schedules.has_worker()
    _print(found, has_worker, as_json)


@app.command()
def pause(name: ModelName, as_json: Json = False) -> None:
    """Start no more runs until `resume`. One that is under way goes on."""
    with _prefect():
        from olai.stack import schedules

        schedule, has_worker = schedules.pause(name), schedules.has_worker()
    _print([schedule], has_worker, as_json, alone=True)


@app.command()
def resume(name: ModelName, as_json: Json = False) -> None:
    """Undo `pause`."""
    with _prefect():
        from olai.stack import schedules

        schedule, has_worker = schedules.resume(name), schedules.has_worker()
    _print([schedule], has_worker, as_json, alone=True)


@app.command()
def remove(name: ModelName, as_json: Json = False) -> None:
    """Delete a schedule. The model and its versions stay."""
    with _prefect():
        from olai.stack import schedules

        schedules.remove(name)
    if as_json:
        print_json({"name": name, "removed": True})
    else:
        say(f"{name} is no longer scheduled.")


def worker(
    health_port: Annotated[int | None, typer.Option(min=1, max=65535, help="Serve /health on loopback here.")] = None,
    verbose: Verbose = False,
) -> None:
    """Run schedules, until Ctrl-C. `olai up` includes this."""
    from olai.environment import configure_command, set_defaults
    from olai.stack.orchestration import prefect_api

    set_defaults({"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "INFO" if verbose else "WARNING"})
    configure_command(verbose)
    with suppress(KeyboardInterrupt), prefect_api(meanwhile=lambda: import_module("olai.stack.worker")):
        from olai.stack.worker import work

        note("The worker is waiting for runs. Their logs are in the Prefect UI.")
        work(health_port)


@contextmanager
def _prefect() -> Iterator[None]:
    from olai.cli.progress import showing_progress
    from olai.environment import configure_command
    from olai.stack.orchestration import prefect_api

    configure_command()
    with showing_progress(), prefect_api(meanwhile=lambda: import_module("olai.stack.schedules")):
        yield


def _print(schedules: list["Schedule"], has_worker: bool, as_json: bool, alone: bool = False) -> None:
    if as_json:
        listed = [schedule.model_dump(mode="json") for schedule in schedules]
        print_json({**(listed[0] if alone else {"schedules": listed}), "worker": has_worker})
    elif schedules:
        print_table(["model", "cron", "next run", "last run", "outcome"], map(_row, schedules))
    else:
        say("There are no schedules. `olai schedule add RECIPE --cron '0 3 * * *'` makes one.")
    if not has_worker and any(not schedule.paused for schedule in schedules):
        note("No worker is running, so nothing will run. Start one with `olai up`.")


def _row(schedule: "Schedule") -> list[str]:
    coming = "paused" if schedule.paused else local_time(schedule.next_run) if schedule.next_run else ""
    last = schedule.last_run
    outcome = [local_time(last.at), f"{last.state}. {last.message}"] if last else ["never", ""]
    return [schedule.name, f"{schedule.cron} ({schedule.timezone})", coming, *outcome]
