"""The table of readers: a module for each `corpus.kind`, whose settings are a class in schemas/corpus.py."""

from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import Any, Protocol, cast

from olai.corpus.archives import Member
from olai.corpus.reading import RawDocument, ReadLog


class Reader(Protocol):
    def wanted(self, name: str) -> bool:
        """Whether to read a file of this name that is met in a folder or archive."""

    def read(self, members: Iterable[Member], corpus: Any, log: ReadLog, /) -> Iterator[RawDocument]:
        """The documents of these files, in order. `corpus` is the reader's own settings class."""


def reader_for(kind: str) -> Reader:
    return cast(Reader, import_module(f"{__name__}.{kind}"))
