"""A dataset on disk: Parquet files of documents, and a manifest."""

from typing import Literal

import pyarrow as pa

from olai.schemas.frozen import Frozen

Split = Literal["train", "validation", "test"]

MANIFEST_FILE = "_manifest.json"  # Parquet readers pass over names that start with an underscore

DOCUMENTS = pa.schema(
    [
        pa.field("id", pa.string(), nullable=False),  # a hash of the text
        pa.field("position", pa.int64(), nullable=False),  # order in the corpus
        pa.field("text", pa.string(), nullable=False),
        pa.field("split", pa.string(), nullable=False),
        pa.field("source", pa.string(), nullable=False),
        pa.field("label", pa.string()),
    ]
)


class Size(Frozen):
    documents: int
    characters: int


class DatasetManifest(Frozen):
    format: Literal[1] = 1
    name: str
    running: bool
    """Documents are cuts from longer texts, so their ends mean nothing."""
    separator: str | None
    """What stands between whole documents in a plain file, if no document contains it."""
    splits: dict[Split, Size]
    dropped: dict[str, int]
