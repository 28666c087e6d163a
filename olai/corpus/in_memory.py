"""Texts that a program holds, as a file that is read like any other."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from olai.schemas.errors import BadSource

_ROWS_AT_ONCE = 1000


@contextmanager
def as_source(texts: Any) -> Iterator[Path]:
    """JSON Lines, since that holds any column, and a value that cannot be used spoils only its own row."""
    with tempfile.TemporaryDirectory(prefix="olai-") as folder:
        file = Path(folder) / "texts.jsonl"
        with file.open("w", encoding="utf-8") as stream:
            for row in _rows(texts):
                record = {str(key): row[key] for key in row} if isinstance(row, Mapping) else {"text": row}
                print(json.dumps(record, default=_json_value), file=stream)
        if not file.stat().st_size:
            raise BadSource("texts is empty. Give it strings, a Series, a DataFrame or an Arrow table.")
        os.utime(file, (0, 0))  # or the run would wait for it to be written
        yield file


def _rows(texts: Any) -> Iterator[Any]:
    if isinstance(texts, str):
        yield texts
    elif isinstance(texts, pa.Table | pa.RecordBatch | pa.Array | pa.ChunkedArray):
        for start in range(0, len(texts), _ROWS_AT_ONCE):
            yield from texts.slice(start, _ROWS_AT_ONCE).to_pylist()
    elif hasattr(texts, "notna"):  # pandas, which takes long to import
        for start in range(0, len(texts), _ROWS_AT_ONCE):
            part = texts.iloc[start : start + _ROWS_AT_ONCE]
            part = part.astype(object).where(part.notna(), None)
            yield from part.to_dict("records") if part.ndim == 2 else part
    elif isinstance(texts, Iterable) and not isinstance(texts, Mapping | bytes) and not hasattr(texts, "columns"):
        yield from texts
    else:
        raise BadSource(f"texts is a {type(texts).__name__}. Give it strings, a Series, a DataFrame or an Arrow table.")


def _json_value(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return value.tolist() if hasattr(value, "tolist") else str(value)
