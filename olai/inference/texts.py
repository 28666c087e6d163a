"""A user's texts, any number of any length, worked through in order and in flat memory.

They are cut into parts, and the parts are taken a batch at a time. Where a text is cut depends on that text alone.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from typing import Any, NamedTuple, TypeVar

from olai.inference.stream import one_thread
from olai.schemas.errors import BadRequest
from olai.text.normalization import normalize

PART_CHARACTERS = 1 << 17
CONTEXT_CHARACTERS = 1 << 14
_PART_OVERHEAD = 16  # characters that take as much memory as a part's own objects do

Blocks = Iterable[str]  # one normalised text, in pieces of any size
Result = TypeVar("Result")


class Part(NamedTuple):
    """A document, or a stretch of a long one."""

    text: str
    label: int
    context: str = ""
    """The end of the stretch before."""
    separator: str = ""
    """Follows the text, and stands for the end of its document."""
    is_last: bool = False
    """Of its text."""


def checked(texts: Any) -> list[Blocks]:
    """The strings of a list, a pandas Series or an Arrow array."""
    if isinstance(texts, str | bytes | dict) or hasattr(texts, "columns") or not isinstance(texts, Iterable):
        raise BadRequest(f"The texts are a {type(texts).__name__}. Give a list of strings, or one column of a table.")
    listed = texts.to_pylist() if hasattr(texts, "to_pylist") else list(texts)
    for number, text in enumerate(listed, 1):
        if not isinstance(text, str):
            raise BadRequest(
                f"Text {number:,} of {len(listed):,} is {text!r:.60}, which is missing or not a string. "
                'Drop such rows or fill them in, as `.dropna()` and `.fillna("")` do.'
            )
    return [(normalize(text),) for text in listed]


def parts_of(blocks: Blocks, separator: str | None, label: int = 0) -> Iterator[Part]:
    context, rest = "", ""
    for block in blocks:
        text, start = rest + block, 0
        while True:
            reach = start + PART_CHARACTERS + len(separator or "")
            if separator and (end := text.find(separator, start, reach)) >= 0:
                yield Part(text[start:end], label, context, separator)
                context, start = "", end + len(separator)
            elif len(text) > reach:
                end = _gap(text, start + PART_CHARACTERS // 2, start + PART_CHARACTERS)
                yield Part(text[start:end], label, context)
                context, start = text[end - CONTEXT_CHARACTERS : end], end
            else:
                break
        rest = text[start:]
    yield Part(rest, label, context, is_last=True)


def in_batches(
    work: Callable[[Sequence[Part]], Iterable[Result]], texts: Iterable[Iterable[Part]], threads: int
) -> Iterator[tuple[Part, Result]]:
    """Each part with its result. NumPy lets go of the interpreter, so a batch on each thread uses as many cores."""

    def paired(batch: list[Part]) -> list[tuple[Part, Result]]:
        return list(zip(batch, work(batch), strict=True))

    running = deque[Future[list[tuple[Part, Result]]]]()
    with one_thread(), ThreadPoolExecutor(threads) as pool:
        for batch in _batches(chain.from_iterable(texts)):
            running.append(pool.submit(paired, batch))
            if len(running) > threads:  # one more waits, so that no thread is idle while results are written
                yield from running.popleft().result()
        while running:
            yield from running.popleft().result()


def _gap(text: str, earliest: int, latest: int) -> int:
    """The last line break or else space: a token starts with these, and has none inside it."""
    return next((at for gap in "\n " if (at := text.rfind(gap, earliest, latest)) >= 0), latest)


def _batches(parts: Iterable[Part]) -> Iterator[list[Part]]:
    batch: list[Part] = []
    characters = 0
    for part in parts:
        batch.append(part)
        if (characters := characters + len(part.context) + len(part.text) + _PART_OVERHEAD) >= PART_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch
