"""From a recipe's `[corpus]` to a stored dataset."""

import itertools
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from olai.corpus import splitting
from olai.corpus.archives import Unpacker
from olai.corpus.dataset import Dataset, open_intact, write_documents
from olai.corpus.readers import reader_for
from olai.corpus.reading import OnProgress, RawDocument, ReadLog, silent
from olai.corpus.sources import PACKED, Source, fetch
from olai.keys import DATASET_VERSION, dataset_key
from olai.schemas.corpus import SOURCE_KEYS, Corpus, public
from olai.schemas.dataset import MANIFEST_FILE, DatasetManifest, Split
from olai.schemas.errors import BadSource
from olai.storage import publishing, sole_writer

_Sources = dict[Split, list[Source]]  # those under "train" also fill any split that has none


def ingest(corpus: Corpus, store: Path, progress: OnProgress | None = None) -> Dataset:
    """The dataset of these sources and settings under the home folder `store`, made if it is missing or damaged."""
    if not corpus.sources:
        raise BadSource("This recipe has no corpus of its own. Give --source a file, folder, glob or URL.")
    log, progress = ReadLog(), progress or silent
    wanted = reader_for(corpus.kind).wanted
    named = corpus.sources_by_split.items()
    sources = _apart({split: [fetch(each, store, wanted, log, progress) for each in names] for split, names in named})
    # Of a file's name, only the ending can change the documents.
    contents = {
        split: [[source.within, [(file.sha256, _ending(file.name)) for file in source.files]] for source in own]
        for split, own in sources.items()
    }
    path = store / "datasets" / dataset_key(corpus, contents)
    if not open_intact(path):
        with sole_writer(path.parent), publishing(path) as draft:
            if not open_intact(path):  # or another process has made it meanwhile
                shutil.rmtree(path, ignore_errors=True)
                draft.mkdir()
                _build(path.name, corpus, sources, log, progress, draft)
    return Dataset(path)


def _apart(sources: _Sources) -> _Sources:
    """A held-out file is not read for training too, though it lies in the training folder or is a copy."""
    taken: set[str] = set()
    apart = {}
    for split, own in reversed(sources.items()):
        apart[split] = [replace(s, files=tuple(f for f in s.files if f.sha256 not in taken)) for s in own]
        if any(source.files for source in own) and not any(source.files for source in apart[split]):
            problem = f"{own[0].name} is named for two splits"
            raise BadSource(f"{problem}. Name it once: a split that names no file takes its share of corpus.sources.")
        taken.update(file.sha256 for source in own for file in source.files)
    return {split: apart[split] for split in sources}


def _ending(name: str) -> str:
    path = PurePosixPath(name.lower())
    return "".join(path.suffixes[-2:]) if path.suffix in PACKED else path.suffix


def _build(name: str, corpus: Corpus, sources: _Sources, log: ReadLog, progress: OnProgress, folder: Path) -> None:
    records = [source.record(split) for split, own in sources.items() for source in own]
    total_bytes = sum(record.bytes for record in records)
    reader = reader_for(corpus.kind)
    unpacker = Unpacker(reader.wanted, log, lambda done_bytes: progress("Reading", done_bytes, total_bytes))

    def documents(split: Split) -> Iterator[RawDocument]:
        yield from reader.read(
            (member for source in sources[split] for member in unpacker.members(source)), corpus, log
        )
        log.check_broken()

    where = ", ".join(public(source) for source in corpus.sources)
    held_out: dict[Split, Iterator[RawDocument]] = {split: documents(split) for split in sources if split != "train"}
    rows = splitting.assign(documents("train"), corpus, log, where, held_out)
    described = write_documents(rows, folder, log)
    for source in itertools.chain.from_iterable(sources.values()):
        source.check_unchanged()
    manifest = DatasetManifest(
        name=name,
        readers=DATASET_VERSION,
        running=log.running,
        dropped=log.dropped,
        first_dropped=log.first_dropped,
        changed=log.changed,
        first_changed=log.first_changed,
        settings=corpus.model_dump(mode="json", exclude={*SOURCE_KEYS, "public"}),
        sources=tuple(records),
        encodings=log.encodings,
        fields=log.fields,
        **described,
    )
    (folder / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2), encoding="utf-8")
    progress("Reading", total_bytes, total_bytes)
