"""A dataset on disk: Parquet files of documents, and a manifest."""

from typing import Literal

import pyarrow as pa
from pydantic import Field, JsonValue

from olai.schemas.frozen import Frozen

Split = Literal["train", "validation", "test"]

DOCUMENTS_FILE = "documents.parquet"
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


class SourceRecord(Frozen):
    name: str
    """A file's or folder's own name, or a URL without its credentials and query."""
    sha256: str
    """Of the file; for several files, of their hashes in order."""
    files: int
    bytes: int
    split: Split = "train"
    """The split that the recipe names it for. A training source also fills any split that has no source."""


class DatasetManifest(Frozen):
    format: Literal[1, 2] = 2
    name: str
    readers: int = 0
    """The version of the code that read the sources. 0 in format 1, which lacks it."""
    running: bool
    """Documents are cuts from longer texts, so their ends mean nothing."""
    separator: str | None
    """What stands between whole documents in a plain file, if no document contains it."""
    splits: dict[Split, Size]
    dropped: dict[str, int]
    """How many files, records or notices were left out, by reason."""
    first_dropped: dict[str, str] = Field(default_factory=dict)
    """Where each reason was first met."""
    changed: dict[str, int] = Field(default_factory=dict)
    """How often the text was changed, by kind of change."""
    first_changed: dict[str, str] = Field(default_factory=dict)
    notes: tuple[str, ...] = ()
    """What is easy to miss, and other ways to read the source, each with the setting that picks it."""
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    """The recipe's `[corpus]` table, without its sources."""
    sources: tuple[SourceRecord, ...] = ()
    encodings: dict[str, int] = Field(default_factory=dict)
    """How many files were read in each encoding."""
    fields: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """Where `text` and `label` were found, in a source that has records."""
    labels: int = 0
    """How many different labels the documents have."""
    alphabet: int = 0
    """How many different characters the documents have."""
    rare_characters: dict[str, int] = Field(default_factory=dict)
    """The rarest characters with their counts, where stray bytes and misread encodings show."""
    checksums: dict[str, str] = Field(default_factory=dict)
    """The SHA-256 of each other file. Format 1 has none."""

    @property
    def size(self) -> Size:
        """All splits together."""
        sizes = self.splits.values()
        return Size(documents=sum(s.documents for s in sizes), characters=sum(s.characters for s in sizes))
