"""The texts of any source, for a version to score or classify: each record, and each plain file or each line of it.

Nothing is cut into passages, trimmed or left out as a repeat, as it is for a dataset.
"""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from olai.corpus import layout, limits, verse
from olai.corpus.archives import ByteCounter, Member, Unpacker
from olai.corpus.decoding import whole_lines_of
from olai.corpus.detection import may_be_read
from olai.corpus.formats import Plain
from olai.corpus.reading import ReadLog, silent
from olai.corpus.records import read_records
from olai.corpus.sources import fetch
from olai.schemas.corpus import Text
from olai.schemas.errors import BadSource


class WrittenText(NamedTuple):
    source: str
    blocks: Iterable[str]
    """Those of a whole file can be read once, and only before the next text is asked for."""

    def row(self, with_text: bool = True) -> dict[str, str]:
        return {"source": self.source, "text": "".join(self.blocks)} if with_text else {"source": self.source}


def read_texts(source: str, corpus: Text, by_line: bool, log: ReadLog) -> Iterator[WrittenText]:
    """`-` is stdin."""
    item = None
    for item in read_records(_members(source, log), corpus, log):
        if not isinstance(item, Plain):
            text = layout.with_line_breaks(item.text, corpus.line_breaks, item.source, log)
            yield WrittenText(item.source, [verse.as_couplet(text) if item.couplet and verse.has_tamil(text) else text])
        elif by_line:
            lines = whole_lines_of(item.blocks, limits.DOCUMENT, name := item.member.name)
            yield from (WrittenText(name, [line.removesuffix("\n")]) for line in lines)
        else:
            yield WrittenText(item.member.name, item.blocks)
    log.check_broken()
    if item is None:
        raise BadSource(f"{source} holds no text. Give a file, folder, glob or URL that does.")


def _members(source: str, log: ReadLog) -> Iterator[Member]:
    path = Path(source)
    if source == "-" or (os.path.exists(path) and not (path.is_file() or path.is_dir())):  # noqa: PTH110 (a URL may be too long for Path's)
        counter = ByteCounter(lambda done_bytes: None)
        counter.packed_bytes = lambda: limits.UNPACKED.maximum  # nothing in a pipe is unpacked
        log.files += 1
        with sys.stdin.buffer if source == "-" else path.open("rb") as stream:
            yield Member("Standard input" if source == "-" else source, stream, True, counter, 0)
        return
    with tempfile.TemporaryDirectory() as downloads:
        fetched = fetch(source, Path(downloads), may_be_read, log, silent)
        yield from Unpacker(may_be_read, log, lambda done_bytes: None).members(fetched)
