"""What the readers of all kinds produce, and what they note on the way."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from olai.schemas.dataset import Split

# What is going on, the bytes done, and the bytes in all if known. May raise to stop the ingestion.
OnProgress = Callable[[str, int, int | None], None]


def silent(activity: str, done_bytes: int, total_bytes: int | None) -> None:
    """The progress callback of a caller that wants none."""


class RawDocument(NamedTuple):
    """A document before it has an id."""

    text: str
    source: str
    label: str | None = None
    split: Split | None = None  # set only where order, not the hash, decides


@dataclass
class ReadLog:
    """Filled while reading, and copied to the manifest at the end."""

    running: bool = False
    separators: tuple[str, ...] = ()  # the first that no document contains is the manifest's
    separator: str | None = None  # or else this one
    dropped: Counter[str] = field(default_factory=Counter)
    first_dropped: dict[str, str] = field(default_factory=dict)
    encodings: Counter[str] = field(default_factory=Counter)
    fields: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def drop(self, reason: str, where: str) -> None:
        self.dropped[reason] += 1
        self.first_dropped.setdefault(reason, where)

    def found(self, role: str, expression: str) -> None:
        if expression not in (known := self.fields.get(role, ())):
            self.fields[role] = (*known, expression)
