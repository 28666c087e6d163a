"""Rows to Parquet in bounded batches, counted for the manifest on the way."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from olai.corpus.reading import Notes
from olai.corpus.splitting import Row
from olai.schemas.dataset import DOCUMENTS, DOCUMENTS_FILE, Size, Split

_BATCH_CHARACTERS = 1 << 20
_BATCH_ROWS = 1 << 14
_RARE_COUNT = 5
_RARE_LISTED = 50


def write(rows: Iterable[Row], folder: Path, notes: Notes) -> dict[str, Any]:
    """Write the documents, and return the manifest's fields that describe them."""
    census = _Census()
    file = folder / DOCUMENTS_FILE
    with pq.ParquetWriter(file, DOCUMENTS, compression="zstd", use_dictionary=["split", "source", "label"]) as writer:
        for batch in _batches(rows):
            ids, entries = zip(*batch, strict=True)
            texts, sources, labels, splits = zip(*entries, strict=True)
            start = census.documents.total()
            columns = [ids, range(start, start + len(ids)), texts, splits, sources, labels]
            writer.write_batch(pa.record_batch(columns, schema=DOCUMENTS))
            census.add(batch, notes.separators)
    return census.fields(notes)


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


class _Census:
    def __init__(self) -> None:
        self.documents: Counter[Split | None] = Counter()
        self._characters: Counter[Split | None] = Counter()
        self._alphabet: Counter[str] = Counter()
        self._labels: set[str | None] = set()
        self._contained: set[str] = set()

    def add(self, batch: list[Row], separators: tuple[str, ...]) -> None:
        for _, entry in batch:
            self.documents[entry.split] += 1
            self._characters[entry.split] += len(entry.text)
            self._labels.add(entry.label)
        texts = [entry.text for _, entry in batch]
        self._contained.update(mark for mark in separators if any(mark in text for text in texts))
        counts = np.bincount(np.frombuffer("".join(texts).encode("utf-32-le"), "<u4"))
        self._alphabet.update({chr(code): int(counts[code]) for code in np.flatnonzero(counts)})

    def fields(self, notes: Notes) -> dict[str, Any]:
        rarest = sorted((n, character) for character, n in self._alphabet.items() if n <= _RARE_COUNT)
        return {
            "separator": next((mark for mark in notes.separators if mark not in self._contained), notes.separator),
            "splits": {s: Size(documents=self.documents[s], characters=self._characters[s]) for s in get_args(Split)},
            "labels": len(self._labels - {None}),
            "alphabet": len(self._alphabet),
            "rare_characters": {character: n for n, character in rarest[:_RARE_LISTED]},
        }
