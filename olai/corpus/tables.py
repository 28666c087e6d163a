"""CSV and TSV as spreadsheets save them: any delimiter, a title above the header, empty rows, or no header."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress

from olai.corpus import limits
from olai.corpus.reading import ReadLog
from olai.schemas.errors import BadSource

_DELIMITERS = ",;\t|"
_SAMPLE_LINES = 300
_MAX_TITLE_ROWS = 10
_HEADING = re.compile(r"(?:[^\s;!。，]++\s?){0,4}(?<![^\s]{6}[.।])")
_NUMBER = re.compile(r"-?\d[\d.,/: -]*")
_LONE_HEADING = re.compile(r"(?i).*(name|title|text|word|poem|verse|line|kural|couplet|content|sentence|குறள்)s?")

csv.field_size_limit(max(csv.field_size_limit(), limits.DOCUMENT.maximum))


def looks_like(opening: str, unnamed: bool) -> bool:
    """Whether a file that is not named as a table is one, as Excel's "Unicode Text" and many downloads are."""
    lines = opening[:20_000].splitlines(keepends=True)[:_SAMPLE_LINES]
    for delimiter in "\t,;":
        rows = _sample(lines, delimiter)[:-1]
        if len(rows) > 2 and len(rows[0]) > 1 and all(len(row) == len(rows[0]) for row in rows):
            counts = any(all(map(str.isdigit, column)) for column in zip(*rows[1:], strict=True))
            # "Smith, John" is an item of a list, so commas alone make no table of a .txt file.
            if counts or ((unnamed or delimiter == "\t") and all(rows[0]) and _is_header(rows[0])):
                return True
    return False


def rows(lines: Iterator[str], name: str, log: ReadLog) -> Iterator[dict[str, str]]:
    """Each row by column name. Without a header, the columns are A, B, C and so on."""
    opening = list(itertools.islice(lines, _SAMPLE_LINES))
    if declared := re.match(r'"?sep=(.)"?\s*$', "".join(opening[:1])):
        opening[0] = "\n"
    delimiter = declared[1] if declared else max(_DELIMITERS, key=lambda mark: _fit(_sample(opening, mark)))
    if _fit(_sample(opening, delimiter))[0] < 0.5:
        delimiter = "\0"  # a single column, whose commas are text
    sample = _sample(opening, delimiter)
    start, header = _header(sample) if sample else (0, [])
    for index, (line, row) in enumerate(_parsed(itertools.chain(opening, lines), delimiter, name, len(header))):
        if any(row[len(header) :]):
            problem = f"line {line:,} has {len(row)} cells under {len(header)} columns"
            if index >= start:
                raise BadSource(f"{name}: {problem}. Put quotes around a text that holds {delimiter!r}.")
        elif index >= start and row[: len(header)] != header and not _is_total(row):
            yield dict(zip(header, row, strict=False))
        elif index != start - 1:
            log.drop("title, total or repeated header", f"{name}, line {line:,}")


def _parsed(lines: Iterable[str], delimiter: str, name: str, width: int) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with the line that it starts on."""
    ended, ragged, last = False, False, ""

    def watched() -> Iterator[str]:
        nonlocal ended, last
        for last in lines:  # noqa: UP028
            yield last
        ended = True

    reader = csv.reader(watched(), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            short = len(row) < width and any(row)
            if ended or (short and not ragged and not last.endswith("\n")):
                problem = "a quote that never closes" if ended else f"{len(row)} of {width} cells"
                raise BadSource(f"{name} is truncated: the last row, at line {line:,}, has {problem}. Mend it there.")
            if any(row := [cell.strip() for cell in row]):
                yield line, row
            line, ragged = reader.line_num + 1, ragged or (short and line > _MAX_TITLE_ROWS)
    except csv.Error as error:
        raise BadSource(f"{name} is not a valid table at line {line:,}: {error}. Mend it there.") from None


def _sample(lines: list[str], delimiter: str) -> list[list[str]]:
    found: list[list[str]] = []
    with suppress(csv.Error):  # the whole file's parse reports it
        found.extend(
            [cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        )
    return [row for row in found if any(row)]


def _fit(rows: list[list[str]]) -> tuple[float, int, int]:
    """How well a delimiter fits: by how many rows have the usual width, then by an early header, then by that width."""
    width = _usual_width(rows)
    if width < 2 or (len(rows[0]) == 1 and len(rows[1]) > 1 and _is_lone_heading(rows)):
        return 0, 0, 0
    headers = [index for index, row in enumerate(rows[:_MAX_TITLE_ROWS]) if len(row) >= width and _is_header(row)]
    even = round(sum(len(row) == width for row in rows) / len(rows), 1)
    return (even + 0.25, -headers[0], width) if headers else (even, 0, width)


def _is_lone_heading(rows: list[list[str]]) -> bool:
    return bool(_LONE_HEADING.fullmatch(rows[0][0])) and not any(map(_is_header, rows[1:3]))


def _usual_width(rows: list[list[str]]) -> int:
    return max(Counter(map(len, rows)).items(), key=lambda item: item[::-1], default=(0, 0))[0]


def _header(rows: list[list[str]]) -> tuple[int, list[str]]:
    """How many rows stand before the data, and the columns' names."""
    filled = _usual_width([[cell for cell in row if cell] for row in rows])
    top = rows[:_MAX_TITLE_ROWS]
    if filled == 1 and all(sum(map(bool, row)) == 1 for row in top):
        named = [index for index, row in enumerate(top) if _is_header(row) and _LONE_HEADING.fullmatch("".join(row))]
        first, headed = (named[0], True) if named else (0, False)
    else:
        # A title fills fewer cells than the data; the header may lack one, over an index.
        full = (i for i, row in enumerate(top) if sum(map(bool, row)) >= max(2, filled - (not row[0])))
        first = next(full, 0)
        headed = _is_header(top[first])
    cells = top[first] if headed else []
    names: list[str] = []
    for index, cell in enumerate(cells + [""] * (_usual_width(rows) - len(cells))):
        letter = chr(ord("A") + index % 26) * (index // 26 + 1)
        names.append(letter if not cell else f"{cell} {letter}" if cell in names else cell)
    return first + headed, names


def _is_total(row: list[str]) -> bool:
    totals = row[0].lower().rstrip(":") in ("total", "totals", "grand total", "sum")
    return totals and len(row) > 1 and not any(map(str.isalpha, "".join(row[1:])))


def _is_header(row: list[str]) -> bool:
    numbers = any(_NUMBER.fullmatch(cell) for cell in row) and row != [str(index) for index in range(len(row))]
    if numbers and not any(cell.lower() in ("name", "title", "text") for cell in row):  # years may head columns
        return False
    brief = any(len(cell.split()) <= 2 for cell in row)
    return brief and all(len(cell) <= 40 and _HEADING.fullmatch(cell) for cell in row)
