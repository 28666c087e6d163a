"""Which kind of corpus some sources hold, for a user who names no recipe."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from olai.corpus.archives import Member, Unpacker
from olai.corpus.formats import STRUCTURED, open_member
from olai.corpus.readers import java, poems, text
from olai.corpus.reading import OnProgress, ReadLog, silent
from olai.corpus.sources import fetch
from olai.schemas.errors import BadSource

_FILES_OPENED = 50
_JAVA_WEIGHT = 5  # a Java project holds notes and data too, while a corpus seldom holds Java


def kind_of(sources: Sequence[str], store: Path, progress: OnProgress | None = None) -> str:
    """The kind that most of the files have. A URL is downloaded into the home folder `store`."""
    log = ReadLog()
    votes: Counter[str] = Counter()
    unpacker = Unpacker(_wanted, log, lambda done_bytes: None)
    plain: str = "text"  # what the plain files that are not opened are taken for
    for source in sources:
        for index, member in enumerate(unpacker.members(fetch(source, store, _wanted, log, progress or silent))):
            if member.suffix == ".java":
                votes["java"] += _JAVA_WEIGHT
            elif member.suffix in STRUCTURED:
                votes["text" if member.suffix in (".parquet", ".pq") else "poems"] += 1
            else:
                plain = _kind_within(member, log) if index < _FILES_OPENED else plain
                votes[plain] += 1
    return max(votes, key=lambda kind: (votes[kind], kind == "poems")) if votes else "text"


def _wanted(name: str) -> bool:
    return java.wanted(name) or text.wanted(name)


def _kind_within(member: Member, log: ReadLog) -> str:
    try:
        trees, blocks, book = open_member(member, None, log)
        opening = next(blocks, "")
    except BadSource:
        return "text"  # ingestion names the fault, or has the encoding that was missing here
    if trees is not None or poems.holds_couplets(opening):
        return "poems"
    return "gutenberg" if book else "text"
