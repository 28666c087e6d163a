"""From a recipe's `[corpus]` to a stored dataset."""

import shutil
from pathlib import Path, PurePosixPath

from olai.corpus import splitting
from olai.corpus.archives import Unpacker
from olai.corpus.dataset import Dataset, write_documents
from olai.corpus.readers import reader_for
from olai.corpus.reading import OnProgress, ReadLog, silent
from olai.corpus.sources import Source, fetch
from olai.keys import dataset_key
from olai.schemas.corpus import Corpus, public
from olai.schemas.dataset import DOCUMENTS_FILE, MANIFEST_FILE, DatasetManifest
from olai.schemas.errors import BadSource
from olai.storage import publishing, sole_writer


def ingest(corpus: Corpus, store: Path, progress: OnProgress | None = None) -> Dataset:
    """The dataset of these sources and settings under the home folder `store`, made only if it is not there."""
    if not corpus.sources:
        raise BadSource("This recipe has no corpus of its own. Give --source a file, folder, glob or URL.")
    log, progress = ReadLog(), progress or silent
    sources = [fetch(source, store, reader_for(corpus.kind).wanted, log, progress) for source in corpus.sources]
    # Of a file's name, only the ending can change the documents.
    contents = [[source.within, [(file.sha256, _ending(file.name)) for file in source.files]] for source in sources]
    path = store / "datasets" / dataset_key(corpus, contents)
    if not _is_complete(path):
        with sole_writer(path.parent), publishing(path) as draft:
            if not _is_complete(path):  # or another process has made it meanwhile
                shutil.rmtree(path, ignore_errors=True)
                draft.mkdir()
                _build(path.name, corpus, sources, log, progress, draft)
    return Dataset(path)


def _is_complete(dataset: Path) -> bool:
    """False too for one that was half deleted, which is then made again."""
    return (dataset / MANIFEST_FILE).is_file() and (dataset / DOCUMENTS_FILE).is_file()


def _ending(name: str) -> str:
    path = PurePosixPath(name.lower())
    return "".join(path.suffixes[-2:]) if path.suffix in (".gz", ".bz2", ".xz") else path.suffix


def _build(name: str, corpus: Corpus, sources: list[Source], log: ReadLog, progress: OnProgress, folder: Path) -> None:
    records = [source.record() for source in sources]
    total_bytes = sum(record.bytes for record in records)
    reader = reader_for(corpus.kind)
    unpacker = Unpacker(reader.wanted, log, lambda done_bytes: progress("Reading", done_bytes, total_bytes))
    members = (member for source in sources for member in unpacker.members(source))
    where = ", ".join(public(source) for source in corpus.sources)
    rows = splitting.assign(reader.read(members, corpus, log), corpus, log, where)
    described = write_documents(rows, folder, log)
    for source in sources:
        source.check_unchanged()
    manifest = DatasetManifest(
        name=name,
        running=log.running,
        dropped=log.dropped,
        first_dropped=log.first_dropped,
        settings=corpus.model_dump(mode="json", exclude={"sources"}),
        sources=tuple(records),
        encodings=log.encodings,
        fields=log.fields,
        **described,
    )
    (folder / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2), encoding="utf-8")
    progress("Reading", total_bytes, total_bytes)
