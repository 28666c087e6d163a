"""`olai gc`."""

import math
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from olai.cli.options import Json
from olai.cli.output import print_json, print_table, say
from olai.schemas.errors import OlaiError

if TYPE_CHECKING:
    from olai.registry.gc import Garbage

Days = Annotated[float, typer.Option(metavar="DAYS", min=0, help="Keep whatever is newer than this.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Delete without asking.")]


def gc(older_than: Days = 7, yes: Yes = False, as_json: Json = False) -> None:
    """Show the old versions, checkpoints and datasets that nothing needs, and delete them if you agree."""
    from olai.cli.progress import showing_progress
    from olai.environment import configure_command

    if math.isnan(older_than):
        raise OlaiError("--older-than nan is no number of days. Give one such as 7, or 0 for any age.")
    configure_command()
    from olai.registry.gc import delete_garbage, find_garbage

    found = find_garbage(older_than)
    if not as_json:
        _show(found, older_than)
    can_ask = sys.stdin is not None and sys.stdin.isatty() and not as_json
    if agreed := bool(found) and (yes or (can_ask and typer.confirm("Delete these for good?", err=True))):
        with showing_progress():
            found = delete_garbage(found, older_than)
    if as_json:
        items = [{"kind": garbage.kind, "name": garbage.name, "bytes": garbage.bytes} for garbage in found]
        print_json({"deleted": agreed, "bytes": sum(garbage.bytes for garbage in found), "items": items})
    elif agreed:
        say(f"Deleted {len(found):,}, and freed {_size(found)}.")
    elif found:
        say("Nothing was deleted. --yes deletes without asking.")


def _show(found: list["Garbage"], days: float) -> None:
    if found:
        print_table(["what", "name", ">size"], ([each.kind, each.name, _size([each])] for each in found))
        say(f"\nThat is {_size(found)} in all.")
    else:
        say(
            "There is nothing to delete."
            + (f" What is newer than {days:g} days is kept: see --older-than." * (days > 0))
        )


def _size(found: list["Garbage"]) -> str:
    from rich.filesize import decimal

    return decimal(sum(garbage.bytes for garbage in found))
