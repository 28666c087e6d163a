"""A dataset on disk: reading its documents, and writing them in bounded batches."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from olai.corpus.reading import ReadLog
from olai.corpus.splitting import Row
from olai.schemas.checksums import checksums_of, find_damage
from olai.schemas.dataset import DOCUMENTS, DOCUMENTS_FILE, MANIFEST_FILE, DatasetManifest, Size, Split

_BATCH_CHARACTERS = 1 << 20
_BATCH_ROWS = 1 << 14
_RARE_COUNT = 5
_RARE_LISTED = 50


class Document(NamedTuple):
    id: str
    text: str
    label: str | None
    source: str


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

    def training_documents(self, *limits: int | None) -> Iterable[Document]:
        """The training split or, within the lowest limit of characters, a sample that lies inside any larger one."""
        characters = min(filter(None, limits), default=None)
        return self.sample("train", characters) if characters else self.documents("train")

    def sample(self, split: Split, characters: int) -> list[Document]:
        """The whole split, or about `characters` of it, picked by id: the same documents for whoever asks."""
        share = characters / max(self.manifest.splits[split].characters, 1)
        # The split follows the id's first digits, so its last ones are free to pick by.
        ranked = ((int(document.id[-6:], 16) / 16**6, document) for document in self.documents(split))
        return [document for rank, document in ranked if rank < share] or [next(self.documents(split))]


def open_intact(path: Path) -> Dataset | None:
    """None if the dataset is missing or damaged."""
    try:
        dataset = Dataset(path)
        if dataset.manifest.checksums:
            return None if find_damage(path, dataset.manifest.checksums) else dataset
        with pq.ParquetFile(path / DOCUMENTS_FILE) as parquet:  # format 1 shows its damage only as it is read
            rows = sum(len(batch) for batch in parquet.iter_batches(use_threads=False))
        return dataset if rows == dataset.manifest.size.documents else None
    except PermissionError:
        raise
    except (OSError, ValueError):
        return None


def write_documents(rows: Iterable[Row], folder: Path, log: ReadLog) -> dict[str, Any]:
    """Write the documents, and return the manifest's fields that describe them."""
    statistics = _Statistics()
    file = folder / DOCUMENTS_FILE
    with pq.ParquetWriter(file, DOCUMENTS, compression="zstd", use_dictionary=["split", "source", "label"]) as writer:
        for batch in _batches(rows):
            ids, documents = zip(*batch, strict=True)
            texts, sources, labels, splits, _ = zip(*documents, strict=True)
            start = statistics.documents.total()
            positions = np.arange(start, start + len(ids), dtype=np.int64)
            columns = list(map(_strings, (ids, texts, splits, sources, labels)))
            columns.insert(1, pa.Array.from_buffers(pa.int64(), len(ids), [None, pa.py_buffer(positions)]))
            writer.write_batch(pa.RecordBatch.from_arrays(columns, schema=DOCUMENTS))
            statistics.add(batch, log.separators)
    return statistics.fields(log) | {"checksums": checksums_of([file])}


def _strings(values: Sequence[str | None]) -> pa.Array:
    """`pa.array` would import pandas, which takes longer than reading most corpora."""
    encoded = [value.encode() if value else b"" for value in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    is_valid = np.packbits([value is not None for value in values], bitorder="little")
    return pa.Array.from_buffers(
        pa.string(), len(values), list(map(pa.py_buffer, (is_valid, offsets, b"".join(encoded))))
    )


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    batch, characters = [], 0
    for row in rows:
        batch.append(row)
        characters += len(row[1].text)
        if characters >= _BATCH_CHARACTERS or len(batch) >= _BATCH_ROWS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


class _Statistics:
    def __init__(self) -> None:
        self.documents: Counter[Split | None] = Counter()
        self._characters: Counter[Split | None] = Counter()
        self._alphabet: Counter[str] = Counter()
        self._labels: set[str | None] = set()
        self._contained: set[str] = set()
        self._spaced_lines = 0

    def add(self, batch: list[Row], separators: tuple[str, ...]) -> None:
        for _, document in batch:
            self.documents[document.split] += 1
            self._characters[document.split] += len(document.text)
            self._labels.add(document.label)
        texts = [document.text for _, document in batch]
        self._contained.update(mark for mark in separators if any(mark in text for text in texts))
        codes = np.frombuffer("".join(texts).encode("utf-32-le"), "<u4")
        self._spaced_lines += int(np.count_nonzero(codes[np.flatnonzero(codes[1:] == ord("\n"))] == ord(" ")))
        counts = np.bincount(codes)
        self._alphabet.update({chr(code): int(counts[code]) for code in np.flatnonzero(counts)})

    def fields(self, log: ReadLog) -> dict[str, Any]:
        rarest = sorted((n, character) for character, n in self._alphabet.items() if n <= _RARE_COUNT)
        unseen = {"no-break space": self._alphabet["\xa0"], "space at a line's end": self._spaced_lines}
        kept = [f"Kept as written: {count:,} × {what}" for what, count in unseen.items() if count]
        return {
            "notes": (*log.notes.values(), *kept),
            "separator": next((mark for mark in log.separators if mark not in self._contained), log.separator),
            "splits": {s: Size(documents=self.documents[s], characters=self._characters[s]) for s in get_args(Split)},
            "labels": len(self._labels - {None}),
            "alphabet": len(self._alphabet),
            "rare_characters": {character: n for n, character in rarest[:_RARE_LISTED]},
        }
