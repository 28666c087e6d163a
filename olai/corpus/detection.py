"""Which kind of corpus some sources hold, for a user who names no recipe."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from olai.corpus import verse
from olai.corpus.archives import Member, Unpacker
from olai.corpus.formats import PARQUET, STRUCTURED, TWEETS_FILE, Plain, open_member
from olai.corpus.readers import code, text
from olai.corpus.reading import OnProgress, ReadLog, silent
from olai.corpus.sources import fetch
from olai.corpus.splitting import MIN_DOCUMENTS
from olai.schemas.corpus import Text
from olai.schemas.errors import BadSource

_FILES_OPENED = 50
_JAVA_WEIGHT = 5  # a Java project holds notes and data too, while a corpus seldom holds Java


def kind_of(sources: Sequence[str], store: Path, progress: OnProgress | None = None) -> str:
    """The kind that most of the files have. A URL is downloaded into the home folder `store`."""
    log = ReadLog()
    files: Counter[str] = Counter()
    size: Counter[str] = Counter()
    unpacker = Unpacker(may_be_read, log, lambda done_bytes: None)
    plain: str = "text"  # what the plain files that are not opened are taken for
    for source in sources:
        for index, member in enumerate(unpacker.members(fetch(source, store, may_be_read, log, progress or silent))):
            if TWEETS_FILE.fullmatch(member.name):
                return "poems"  # the rest of a tweet archive is scripts
            if not (kind := _kind_by_name(member, len(sources) == 1)):
                kind = plain = _kind_within(member, log) if index < _FILES_OPENED else plain
            files[kind] += 1
            size[kind] += member.size
    # A corpus often comes with a few scripts.
    is_project = files["code"] >= min(MIN_DOCUMENTS, files.total()) and 2 * size["code"] > size.total()
    if is_project and files["code"] > files["java"]:
        return "code"
    del files["code"]
    return max(files, key=lambda k: (files[k] * (_JAVA_WEIGHT if k == "java" else 1), k == "poems"), default="text")


def may_be_read(name: str) -> bool:
    return text.wanted(name) or code.wanted(name)


def _kind_by_name(member: Member, is_only_source: bool) -> str | None:
    if member.suffix == ".java":
        return "java"
    if member.suffix in STRUCTURED:
        return "text" if member.suffix in PARQUET else "poems"
    is_code = not (member.alone and is_only_source) and not text.wanted(member.name) and code.wanted(member.name)
    return "code" if is_code else None


def _kind_within(member: Member, log: ReadLog) -> str:
    try:
        opened = open_member(member, Text(kind="text"), log)
        if not isinstance(opened, Plain):
            return "poems" if next(opened, None) else "text"
        opening = next(opened.blocks, "")
    except BadSource:
        return "text"  # ingestion names the fault, or has the setting that was missing here
    return "poems" if verse.holds_couplets(opening) else "gutenberg" if opened.kind == "book" else "text"
