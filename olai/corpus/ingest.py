"""From a recipe's `[corpus]` to a stored dataset."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath

from olai.corpus import gutenberg, java, poems, splitting, text, writing
from olai.corpus.dataset import Dataset
from olai.corpus.members import Member, Unpacker
from olai.corpus.reading import Entry, Notes, Progress, silent
from olai.corpus.sources import Source, Wanted, fetch
from olai.corpus.store import is_published, publish
from olai.schemas.corpus import Corpus, Gutenberg, Java, Poems, public
from olai.schemas.dataset import MANIFEST_FILE, DatasetManifest
from olai.schemas.errors import BadSource

READER_VERSION = 2  # raise it whenever the same source and settings would give other documents

_WANTED: dict[str, Wanted] = {
    "poems": poems.wanted,
    "gutenberg": gutenberg.wanted,
    "java": java.wanted,
    "text": text.wanted,
}


def ingest(corpus: Corpus, store: Path, progress: Progress | None = None) -> Dataset:
    """The dataset of these sources and settings under the home folder `store`, made only if it is not there."""
    if not corpus.sources:
        raise BadSource("This recipe has no corpus of its own. Give --source a file, folder, glob or URL.")
    notes, progress = Notes(), progress or silent
    sources = [fetch(source, store, _WANTED[corpus.kind], notes, progress) for source in corpus.sources]
    path = store / "datasets" / _name(corpus, sources)
    if not is_published(path):
        publish(path, partial(_build, path.name, corpus, sources, notes, progress))
    return Dataset(path)


def _name(corpus: Corpus, sources: list[Source]) -> str:
    """A hash of all that decides the documents. Of a file's name, only the ending does."""
    contents = [[source.within, [(f.sha256, _ending(f.name)) for f in source.files]] for source in sources]
    settings = corpus.model_dump(exclude={"sources"})
    return hashlib.sha256(json.dumps([READER_VERSION, settings, contents], sort_keys=True).encode()).hexdigest()[:16]


def _ending(name: str) -> str:
    path = PurePosixPath(name.lower())
    return "".join(path.suffixes[-2:]) if path.suffix in (".gz", ".bz2", ".xz") else path.suffix


def _build(name: str, corpus: Corpus, sources: list[Source], notes: Notes, progress: Progress, folder: Path) -> None:
    records = [source.record() for source in sources]
    total_bytes = sum(record.bytes for record in records)
    unpacker = Unpacker(_WANTED[corpus.kind], notes, lambda done_bytes: progress("Reading", done_bytes, total_bytes))
    members = (member for source in sources for member in unpacker.members(source))
    where = ", ".join(public(source) for source in corpus.sources)
    described = writing.write(splitting.assign(_read(members, corpus, notes), corpus, notes, where), folder, notes)
    for source in sources:
        source.check_unchanged()
    manifest = DatasetManifest(
        name=name,
        running=notes.running,
        dropped=notes.dropped,
        first_dropped=notes.first_dropped,
        settings=corpus.model_dump(mode="json", exclude={"sources"}),
        sources=tuple(records),
        encodings=notes.encodings,
        fields=notes.fields,
        **described,
    )
    (folder / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2), encoding="utf-8")
    progress("Reading", total_bytes, total_bytes)


def _read(members: Iterable[Member], corpus: Corpus, notes: Notes) -> Iterator[Entry]:
    match corpus:
        case Poems():
            return poems.read(members, corpus, notes)
        case Gutenberg():
            return gutenberg.read(members, corpus, notes)
        case Java():
            return java.read(members, corpus, notes)
        case _:
            return text.read(members, corpus, notes)
