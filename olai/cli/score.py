"""`olai score` and `classify`: the commands that read any source, and give a row for each of its texts."""

import csv
import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from itertools import count, islice, tee
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import olai
from olai.cli.options import Json, Label, Model
from olai.cli.output import note, print_json, say, visible
from olai.schemas.errors import BadRequest, BadSource

if TYPE_CHECKING:
    from olai.corpus.as_written import WrittenText
    from olai.registry.loading import Loaded

Row = dict[str, Any]

_ROWS_AT_ONCE = 10_000  # in a Parquet file
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

Source = Annotated[str, Argument(metavar="FILE", help="A file, folder, glob, archive or URL, or - for stdin.")]
Output = Annotated[Path | None, Option(metavar="FILE", help="Write the rows to a .csv, .jsonl or .parquet file.")]
Reading = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="How to read it, such as corpus.text=title. Repeatable."),
]


def score(
    model: Model,
    file: Source,
    lines: Annotated[bool, Option("--lines", help="Score each line or record alone. --output implies it.")] = False,
    label: Label = None,
    output: Output = None,
    settings: Reading = None,
    as_json: Json = False,
) -> None:
    """Measure how well a model predicts a text, or each of its lines."""
    from olai.cores import usable_cores
    from olai.inference.scorer import Score

    loaded = olai.load(model)
    scorer, number = loaded.bundle.text_scorer, loaded.bundle.label_id(label)
    if lines or output:
        texts, shown = tee(_read(file, settings, output, by_line=True))
        scores = scorer.each(((text.blocks, number) for text in texts), usable_cores())
        rows = (text.row() | found.row() for found, text in zip(scores, shown, strict=True))
        return _give(loaded, rows, output, as_json, lambda row: (f"{row['bits_per_char']:.3f}", row["span"]))
    whole = _read(file, settings, None, by_line=False)
    total = Score.total(scorer.each(((text.blocks, number) for text in whole), usable_cores()))
    if as_json:
        rates = {"bits_per_byte": total.bits_per_byte, "bits_per_char": total.bits_per_char}
        return print_json({"model": loaded.name, "version": loaded.version, **rates, **asdict(total)})
    rates_said = f"{total.bits_per_byte:.4f} bits per byte, {total.bits_per_char:.4f} bits per character"
    return say(f"{rates_said}, over {total.characters:,} characters.")


def classify(
    model: Model,
    file: Source,
    whole: Annotated[bool, Option("--whole", help="A plain file is one text, and not a text on each line.")] = False,
    top: Annotated[int, Option(min=1, help="How many labels to list in JSON and Parquet.")] = 5,
    output: Output = None,
    settings: Reading = None,
    as_json: Json = False,
) -> None:
    """Give the likeliest labels of each line or record, by a one-to-many version."""
    from olai.cores import usable_cores

    loaded = olai.load(model)
    texts, shown = tee(_read(file, settings, output, by_line=not whole))
    found = loaded.bundle.classify((text.blocks for text in texts), top, usable_cores())
    rows = (text.row(with_text=not whole) | own.row() for own, text in zip(found, shown, strict=True))
    _give(loaded, rows, output, as_json, lambda row: (row["label"], f"{row['probability']:.3f}"))


def _read(source: str, settings: list[str] | None, output: Path | None, by_line: bool) -> Iterator["WrittenText"]:
    from olai.corpus.as_written import read_texts
    from olai.corpus.reading import ReadLog
    from olai.recipes.loading import reading_settings

    if output and output.exists() and Path(source).exists() and output.samefile(source):
        raise BadRequest(f"--output {output} would replace the file that is read. Name another.")
    log = ReadLog()
    try:
        yield from read_texts(source, reading_settings(settings or ()), by_line, log)
    except BadSource as error:
        raise BadSource(str(error).replace("--source ", "")) from None
    for reason, times in log.dropped.items():
        note(f"Left out: {times:,} × {reason} (first: {log.first_dropped[reason]})")
    for subject in ("format", "text"):
        if subject in log.notes:
            note(log.notes[subject])


def _give(
    loaded: "Loaded", rows: Iterator[Row], output: Path | None, as_json: bool, columns: Callable[[Row], Iterable[str]]
) -> None:
    head = {"model": loaded.name, "version": loaded.version}
    if output:
        written = _write(rows, output)
        return (
            print_json(head | {"output": output, "rows": written})
            if as_json
            else say(f"Wrote {written:,} rows to {output}.")
        )
    if not as_json:
        for row in rows:
            cells = (*columns(row), row["text" if "text" in row else "source"])
            print("\t".join(visible(cell).replace("\n", "\\n").replace("\t", "\\t") for cell in cells))
        return None
    with tempfile.TemporaryFile("w+", encoding="utf-8") as held:  # so that a late error leaves no half of an object
        held.writelines(", " * (at > 0) + _as_json(row) for at, row in enumerate(rows))
        held.seek(0)
        print(_as_json(head).removesuffix("}"), end=', "lines": [')
        shutil.copyfileobj(held, sys.stdout)
    return print("]}", flush=True)


def _write(rows: Iterator[Row], output: Path) -> int:
    from olai.storage import publishing

    writers = {".csv": _write_csv, ".jsonl": _write_json_lines, ".parquet": _write_parquet}
    if output.suffix.lower() not in writers or output.is_dir() or not output.parent.is_dir():
        raise BadRequest(
            f"--output {output} cannot be written. Name a {', '.join(writers)} file in a folder that exists."
        )
    counter = count()
    with publishing(output) as draft:
        writers[output.suffix.lower()]((row for row, _ in zip(rows, counter, strict=False)), draft)
    return next(counter)


def _write_csv(rows: Iterator[Row], file: Path) -> None:
    """A spreadsheet would run a cell that starts like a formula, so such a text gets an apostrophe before it."""
    with file.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        for at, row in enumerate(rows):
            cells = {name: cell for name, cell in row.items() if not isinstance(cell, list)}
            if not at:
                writer.writerow(cells)
            writer.writerow(
                f"'{c}" if isinstance(c, str) and c.startswith(_FORMULA_STARTS) else c for c in cells.values()
            )


def _write_json_lines(rows: Iterator[Row], file: Path) -> None:
    with file.open("w", encoding="utf-8", newline="") as stream:
        stream.writelines(f"{_as_json(row)}\n" for row in rows)


def _write_parquet(rows: Iterator[Row], file: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.Table.from_pylist(list(islice(rows, _ROWS_AT_ONCE)))
    with pq.ParquetWriter(file, table.schema) as writer:
        while len(table):
            writer.write_table(table)
            table = pa.Table.from_pylist(list(islice(rows, _ROWS_AT_ONCE)), table.schema)


_as_json = json.JSONEncoder(ensure_ascii=False).encode
