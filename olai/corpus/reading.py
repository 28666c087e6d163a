"""What the readers of all kinds produce, and what they note on the way."""

import itertools
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from olai.schemas.dataset import Split
from olai.schemas.errors import BadSource
from olai.text.normalization import normalize

# What is going on, the bytes done, and the bytes in all if known. May raise to stop the ingestion.
OnProgress = Callable[[str, int, int | None], None]

BROKEN_RECORD, BROKEN_FILE = "broken record", "broken file"
_MAX_BROKEN_SHARE = 0.05
_OPENING_CHARACTERS = 200_000


def silent(activity: str, done_bytes: int, total_bytes: int | None) -> None:
    """The progress callback of a caller that wants none."""


class RawDocument(NamedTuple):
    """A document before it has an id."""

    text: str
    source: str
    label: str | None = None
    split: Split | None = None  # set only where the recipe, not the hash, decides
    may_repeat: bool = False  # it is cut from a longer text, in which a repeat is text like any other


class Piece(NamedTuple):
    """A whole document, or a stretch of a text that is yet to be divided."""

    text: str
    source: str
    number: int  # the same for all the pieces of one text
    label: str | None = None
    whole: bool = False
    may_repeat: bool = False


def peek(pieces: Iterable[Piece]) -> tuple[list[Piece], Iterator[Piece]]:
    """Enough of the first pieces to guess from, and all the pieces."""
    rest, opening, characters = iter(pieces), [], 0
    for piece in rest:
        opening.append(piece)
        if (characters := characters + len(piece.text) + 1) >= _OPENING_CHARACTERS:
            break
    return opening, itertools.chain(opening, rest)


class UnusableFile(BadSource):
    """A file that is an error if it is the whole source, and is passed over among others."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason

    def __reduce__(self) -> tuple[type[BadSource], tuple[str]]:
        return BadSource, (str(self),)


@dataclass
class ReadLog:
    """Filled while reading. What users should know of it is copied to the manifest at the end."""

    running: bool = False
    separators: tuple[str, ...] = ()  # the first that no document contains is the manifest's
    separator: str | None = None  # or else this one
    dropped: Counter[str] = field(default_factory=Counter)
    first_dropped: dict[str, str] = field(default_factory=dict)
    changed: Counter[str] = field(default_factory=Counter)
    first_changed: dict[str, str] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)  # by subject, so that a folder gets each once
    encodings: Counter[str] = field(default_factory=Counter)
    fields: dict[str, tuple[str, ...]] = field(default_factory=dict)
    guesses: dict[object, Any] = field(default_factory=dict)  # so that held-out files are read like the others
    files: int = 0
    records: int = 0

    def drop(self, reason: str, where: str, count: int = 1) -> None:
        if count > 0:
            self.dropped[reason] += count
            self.first_dropped.setdefault(reason, where)

    def change(self, kind: str, where: str, count: int = 1) -> None:
        if count > 0:
            self.changed[kind] += count
            self.first_changed.setdefault(kind, where)

    def found(self, role: str, expression: str) -> None:
        if expression not in (known := self.fields.get(role, ())):
            self.fields[role] = (*known, expression)

    def normalized(self, text: str, where: str) -> str:
        if (clean := normalize(text)) != text:
            self.change("CR or CRLF made LF", where, text.count("\r"))
            self.change("byte-order mark or NUL removed", where, text.count("\ufeff") + text.count("\0"))
            if not unicodedata.is_normalized("NFC", text):
                lines = sum(not unicodedata.is_normalized("NFC", line) for line in text.splitlines())
                self.change("line put in Unicode NFC", where, lines)
        return clean

    @contextmanager
    def passing_over(self, name: str, alone: bool) -> Iterator[None]:
        """Count a file that the block finds unusable, unless it is the whole source."""
        try:
            yield
        except UnusableFile as unusable:
            if alone:
                raise
            self.drop(unusable.reason, str(unusable) if unusable.reason == BROKEN_FILE else name)

    def check_broken(self) -> None:
        """A few broken records or files are an accident. Many mean that the source is misread, or ruined."""
        for reason, total in ((BROKEN_RECORD, self.records + self.dropped[BROKEN_RECORD]), (BROKEN_FILE, self.files)):
            if (broken := self.dropped[reason]) > _MAX_BROKEN_SHARE * total:
                counts = f"{broken:,} of {total:,} {reason.split()[1]}s are broken"
                raise BadSource(f"{counts}, and at most 1 in 20 is left out. The first: {self.first_dropped[reason]}")
