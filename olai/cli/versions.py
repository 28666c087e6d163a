"""`olai models`, `promote` and `rollback`."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

import olai
from olai.cli.options import Json, ModelName, Verbose
from olai.cli.output import print_json, print_table, say

if TYPE_CHECKING:
    from olai.schemas.outcome import Decision
    from olai.schemas.versions import RegisteredModel, Version

ROWS_SHOWN = 20


def models(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Show this model's versions.")] = None,
    everything: Annotated[bool, typer.Option("--all", help=f"Not only the last {ROWS_SHOWN} and the aliased.")] = False,
    as_json: Json = False,
) -> None:
    """List the models, or one model's versions and champions."""
    if name is None:
        _print_models(as_json)
    else:
        _print_model(name, everything, as_json)


def promote(
    version: Annotated[str, typer.Argument(metavar="NAME/N", help="A version, such as kural/3 or kural@challenger.")],
    force: Annotated[bool, typer.Option("--force", help="Promote whatever the gate says, on the record.")] = False,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Make a version the champion, if it passes the gate, or accept one that is held. Otherwise exit with 1."""
    from olai.cli.progress import showing_progress
    from olai.environment import configure_command

    configure_command(verbose)
    with showing_progress(plain=verbose):
        decision = olai.promote(version, force)
    _print_decision(decision, as_json)
    if decision.champion != decision.version:
        raise typer.Exit(1)


def rollback(name: ModelName, as_json: Json = False) -> None:
    """Return to the champion before this one."""
    _print_decision(olai.rollback(name), as_json)


def local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"


def _print_decision(decision: "Decision", as_json: bool) -> None:
    if as_json:
        print_json(decision.model_dump(mode="json"))
    else:
        say(f"{decision.headline} {decision.reason}")


def _print_models(as_json: bool) -> None:
    from olai.registry.versions import list_models

    found = list_models()
    if as_json:
        print_json({"models": [*map(_summary, found)]})
    elif found:
        rows = [[model.name, model.champion or "", local_time(model.updated), model.description] for model in found]
        print_table(["model", ">champion", "updated", "description"], rows)
        _print_alerts(found)
    else:
        say("There are no models yet. `olai run kural` trains a first one.")


def _print_model(name: str, everything: bool, as_json: bool) -> None:
    from olai.registry.champions import read_history
    from olai.registry.versions import get_model, list_versions

    history, versions, model = read_history(name), list_versions(name), get_model(name)
    if as_json:
        moves = [move.model_dump(mode="json", exclude={"format"}) for move in history.moves]
        listed = [_described(version) for version in versions]
        print_json({"model": name, "champion": history.champion, "versions": listed, "history": moves} | _alert(model))
        return
    first = 0 if everything else max(len(versions) - ROWS_SHOWN, 0)
    shown = [version for index, version in enumerate(versions) if index >= first or version.aliases]
    print_table([">version", "variant", ">test bits/byte", "gate", "created", "aliases"], map(_row, shown))
    if len(shown) < len(versions):
        say(f"{len(versions) - len(shown):,} older versions are left out. --all shows them.")
    if recent := history.moves[0 if everything else -ROWS_SHOWN :]:
        say()
        rows = [[local_time(move.at), move.version or "none", move.action, move.reason] for move in recent]
        print_table(["since", ">champion", "how", "why"], rows)
    _print_alerts([model])


def _summary(model: "RegisteredModel") -> dict[str, Any]:
    return {**model.model_dump(mode="json"), "champion": model.champion, **_alert(model)}


def _alert(model: "RegisteredModel") -> dict[str, Any]:
    return {"alert": model.alert.model_dump(mode="json", include={"event", "version", "reason"})} if model.alert else {}


def _print_alerts(models: list["RegisteredModel"]) -> None:
    from olai.webhook import HEADLINES

    for model in models:
        if alert := model.alert:
            say(f"\n{HEADLINES[alert.event].format(model=model.name, version=alert.version)} {alert.reason}")


def _row(version: "Version") -> list[object]:
    bits, verdict = (version.tags.get(key, "") for key in ("test_bits_per_byte", "gate"))
    aliases = " ".join(f"@{alias}" for alias in version.aliases)
    return [version.number, version.variant, bits, verdict, local_time(version.created), aliases]


def _described(version: "Version") -> dict[str, Any]:
    details = version.model_dump(mode="json", exclude={"name", "number"})
    return {"version": version.number, "variant": version.variant, "dataset": version.dataset, **details}
