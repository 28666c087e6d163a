"""Source URLs that hold a password or token. A schedule's parameters name a Prefect Secret in their place."""

from contextlib import suppress

from prefect.blocks.system import Secret

from olai.schemas.corpus import public
from olai.schemas.errors import BadSource
from olai.tasks.artifacts import slug

MARK = "#secret="


def hide(model: str, sources: list[str]) -> list[str]:
    return [_hide(f"{slug('source', model)}-n{index}", source) for index, source in enumerate(sources)]


def reveal(source: str) -> str:
    shown, _, block = source.partition(MARK)
    if not block:
        return source
    try:
        return str(Secret.load(block, _sync=True).get())  # type: ignore[call-arg, union-attr]
    except ValueError:
        raise BadSource(f"The Prefect Secret {block}, which held {shown}, is gone. Add the schedule again.") from None


def discard(sources: list[str]) -> None:
    for block in filter(None, (source.partition(MARK)[2] for source in sources)):
        with suppress(ValueError):  # it has gone already
            Secret.delete(block, _sync=True)  # type: ignore[call-arg]


def _hide(block: str, source: str) -> str:
    if public(source) == source:
        return source
    Secret(value=source).save(block, overwrite=True, _sync=True)  # type: ignore[call-arg]
    return f"{public(source)}{MARK}{block}"
