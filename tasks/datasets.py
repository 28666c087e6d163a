"""The task that makes a dataset."""

from olai.corpus.writers import ingest_when_written
from olai.home import Home
from olai.progress import current_reporter
from olai.schemas.corpus import Corpus
from olai.schemas.outcome import DatasetReference
from olai.tasks.step import notify, step


@step("ingest")
def ingest(corpus: Corpus) -> DatasetReference:
    current_reporter().update("Reading")
    dataset = ingest_when_written(corpus, Home.open().path, current_reporter().update, notify)
    manifest = dataset.manifest
    name, size = manifest.name, manifest.size
    drops = ", ".join(f"{count:,} × {reason}" for reason, count in manifest.dropped.items())
    left_out = f" Left out: {drops}." if drops else ""
    notify(f"Dataset {name}: {size.documents:,} documents, {size.characters:,} characters.{left_out}")
    for note in manifest.notes:
        notify(note)
    return DatasetReference(name=name, characters=size.characters)
