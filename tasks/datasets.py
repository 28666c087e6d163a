"""Making a dataset, and finding it again on any machine."""

from olai.corpus import ingest as corpora
from olai.corpus.dataset import Dataset
from olai.registry.files import fetch_dataset, share_dataset
from olai.schemas.corpus import Corpus
from olai.schemas.errors import BadSource
from olai.schemas.outcome import DatasetReference
from olai.stack.home import Home
from olai.stack.watcher import current_watcher
from olai.tasks.step import step
from olai.tasks.watching import tell


@step("ingest")
def ingest(corpus: Corpus) -> DatasetReference:
    current_watcher().doing("Reading")
    dataset = corpora.ingest(corpus, Home.open().path, current_watcher().doing)
    share_dataset(dataset.path)
    name, size = dataset.manifest.name, dataset.manifest.size
    tell(f"Dataset {name}: {size.documents:,} documents, {size.characters:,} characters.")
    return DatasetReference(name=name, characters=size.characters)


def find_dataset(name: str) -> Dataset | None:
    folder = fetch_dataset(name)
    return Dataset(folder) if folder else None


def open_dataset(name: str) -> Dataset:
    if dataset := find_dataset(name):
        return dataset
    raise BadSource(f"Dataset {name} is neither in the home nor in MLflow. `olai ingest` of its source makes it again.")
