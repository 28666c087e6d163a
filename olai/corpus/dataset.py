"""Reading a stored dataset."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq

from olai.schemas.dataset import MANIFEST_FILE, DatasetManifest, Split


class Document(NamedTuple):
    id: str
    text: str
    label: str | None


class Dataset:
    """An immutable folder of Parquet files with a manifest."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = DatasetManifest.model_validate_json((path / MANIFEST_FILE).read_bytes())

    def documents(self, split: Split) -> Iterator[Document]:
        """The documents of a split in corpus order, never all in memory."""
        for file in sorted(self.path.glob("*.parquet")):
            with pq.ParquetFile(file) as parquet:
                for batch in parquet.iter_batches(256, columns=[*Document._fields, "split"], use_threads=False):
                    rows = zip(*batch.to_pydict().values(), strict=True)
                    yield from (Document(*fields) for *fields, found in rows if found == split)

    def first(self) -> Document:
        """The document that the corpus begins with, whatever its split."""
        with pq.ParquetFile(min(self.path.glob("*.parquet"))) as parquet:
            return Document(**next(parquet.iter_batches(1, columns=Document._fields, use_threads=False)).to_pylist()[0])

    def sample(self, split: Split, characters: int) -> list[Document]:
        """The whole split, or about `characters` of it, picked by id: the same documents for whoever asks."""
        share = characters / max(self.manifest.splits[split].characters, 1)
        # The split follows the id's first digits, so its last ones are free to pick by.
        ranked = ((int(document.id[-6:], 16) / 16**6, document) for document in self.documents(split))
        return [document for rank, document in ranked if rank < share] or [next(self.documents(split))]
