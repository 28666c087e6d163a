"""CSV and TSV as people save them: any delimiter, and quoted or not."""

import csv
import itertools
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from olai.corpus import limits
from olai.corpus.decoding import MERGE_MARKER, lines_of, merge_conflict
from olai.corpus.reading import BROKEN_FILE, ReadLog, UnusableFile
from olai.corpus.tables import (
    MAX_TITLE_ROWS,
    NUMBER,
    SAMPLE_ROWS,
    Row,
    column_words,
    header_evidence,
    header_index,
    is_filled,
    usual_width,
)
from olai.schemas.corpus import Records

_DELIMITERS = "\t,;|"
_ONE_COLUMN = "\0"  # a delimiter that no decoded text holds
_SAMPLE_LINES = 3000
_UNCLOSED = "unexpected end of data"  # as the csv module says it
_MAX_LONE_CELL_LINES = 50

csv.field_size_limit(max(csv.field_size_limit(), limits.DOCUMENT.maximum))


def looks_like_a_table(opening: str, is_unnamed: bool, corpus: Records) -> bool:
    """Whether a file that is not named as a table is one, as Excel's "Unicode Text" and many downloads are."""
    lines = list(lines_of([opening[:20_000]]))[:SAMPLE_ROWS]
    for delimiter in "\t,;":
        rows = _sample(lines, delimiter)[:-1]
        if len(rows) > 2 and len(rows[0]) > 1 and all(len(row) == len(rows[0]) for row in rows):
            # "Smith, John" and "Paris, 1900" are items of a list, so commas alone make no table of a .txt file.
            may_be_headed = is_unnamed or delimiter == "\t" or corpus.text
            if (_has_numbers(rows[1:]) and not _is_spaced(lines, delimiter)) or (
                may_be_headed and header_evidence(rows[0], rows[1:], corpus)
            ):
                return True
    return False


def read_rows(lines: Iterator[str], name: str, corpus: Records, log: ReadLog) -> Iterator[Row]:
    """The rows of CSV or TSV."""
    opening = list(itertools.islice(lines, _SAMPLE_LINES))
    if declared := re.match(r'"?sep=(.)"?\s*$', "".join(opening[:1])):
        opening[0] = "\n"
    delimiter = declared[1] if declared else _delimiter(opening, corpus)
    width, lines = usual_width(_sample(opening, delimiter)), itertools.chain(opening, lines)
    if delimiter != "\t" and not (width == 1 and name.lower().endswith((".tsv", ".tab"))):
        yield from _checked(_parsed(lines, delimiter, quoted=True), width, name, log)
        return
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="surrogatepass", newline="") as copy:
        quoted = _shows_quoting(_parsed((line for line in lines if copy.write(line)), delimiter, quoted=True), width)
        copy.seek(0)
        yield from _checked(_parsed(copy, delimiter, quoted), width, name, log)


class _Parsed(NamedTuple):
    cells: list[str]
    lines: Sequence[str]
    fault: str = ""  # in its quotes, for which it was read as written


def _parsed(lines: Iterable[str], delimiter: str, quoted: bool) -> Iterator[_Parsed]:
    """A stray quote takes no other row with it: the lines that it would swallow are read as they are written."""
    taken: list[str] = []
    lines = iter(lines)

    def literal(line: str, fault: str = "") -> _Parsed:
        return _Parsed(line.rstrip("\r\n").split(delimiter), (line,), fault)

    def reader(source: Iterable[str]) -> Iterator[list[str]]:
        return csv.reader(source, delimiter=delimiter, skipinitialspace=delimiter != "\t", strict=True)

    def watched(source: Iterable[str]) -> Iterator[str]:
        for line in source:
            taken.append(line)
            yield line

    again: list[str] = []
    while quoted:
        try:
            for cells in reader(watched(itertools.chain(again, lines))):
                yield _Parsed(cells, taken)
                taken = []
            return
        except csv.Error as error:
            fault = str(error)
        try:  # spaces may follow a closing quote
            unpadded = re.sub(f'" +(?=[{re.escape(delimiter)}\r\n]|$)', '"', "".join(taken))
            [cells], again = reader([unpadded]), []
            yield _Parsed(cells, taken)
        except (csv.Error, ValueError):
            again = taken[-1:] if len(taken) > 1 else []  # its quote may open a row of its own
            yield literal(taken[0], fault)
            yield from map(literal, taken[1 : len(taken) - len(again)])
        taken = []
    yield from map(literal, lines)


def _checked(rows: Iterable[_Parsed], width: int, name: str, log: ReadLog) -> Iterator[Row]:
    """Refuse a file that is cut short or holds a merge conflict."""
    line, has_long_rows, is_ragged = 1, False, False
    for cells, lines, fault in rows:
        is_short, is_ended = len(cells) < width and is_filled(cells), lines[-1][-1] in "\r\n"
        if lines[0][0] in "<>" and MERGE_MARKER.match(lines[0]):
            raise merge_conflict(name, line)
        if (_UNCLOSED in fault and (has_long_rows or not is_ended)) or (is_short and not (is_ragged or is_ended)):
            problem = "a quote that never closes" if fault else f"{len(cells)} of {width} cells"
            message = f"{name} is truncated: the last row, at line {line:,}, has {problem}. Mend it there."
            raise UnusableFile(BROKEN_FILE, message)
        if fault:
            log.notes.setdefault(
                "quotes", f"Rows with stray quotes are read as written. The first: {name}, line {line:,}."
            )
        yield Row(line, cells)
        line += len(lines)
        has_long_rows, is_ragged = has_long_rows or len(lines) > 1, is_ragged or (is_short and line > MAX_TITLE_ROWS)


def _shows_quoting(rows: Iterable[_Parsed], width: int) -> bool:
    """Whether a program has quoted a TSV's cells. If not, its quotes are text."""
    rows_that: Counter[str] = Counter()
    for number, (cells, lines, _) in enumerate(rows):
        line = lines[0].rstrip("\r\n")
        if len(lines) > 1:
            are_rows = all(each.count("\t") == width - 1 for each in lines)
            verdict = "deny" if are_rows and (width > 1 or len(lines) > _MAX_LONE_CELL_LINES) else "show"
        elif line == "\t".join(cells):
            verdict = "deny" if '"' in line else "differ from Excel" if "," in line else "say nothing"
        elif any('"' in cell or "\t" in cell for cell in cells) or line.count('"') == 2 * len(cells) > 2:
            verdict = "show"  # a cell needs its quotes, or all have them
        elif number == 0 and " " not in line:
            verdict = "show"  # in the header
        else:  # a cell in quotes may be a quotation
            verdict = "quote a comma" if "," in line else "differ from Excel"
        rows_that[verdict] += 1
    is_excel = rows_that["quote a comma"] > 2 and not rows_that["differ from Excel"]
    shown = rows_that["show"] + is_excel * rows_that["quote a comma"]
    return shown > 0 and shown >= 20 * rows_that["deny"]


def _sample(lines: Iterable[str], delimiter: str) -> list[list[str]]:
    """The first rows that are not empty. The lines may end within a quoted cell."""
    rows = (row for row in _parsed(lines, delimiter, quoted=True) if is_filled(row.cells))
    whole = itertools.chain(
        itertools.islice(rows, 1), itertools.takewhile(lambda row: _UNCLOSED not in row.fault, rows)
    )
    return [row.cells for row in itertools.islice(whole, SAMPLE_ROWS)]


def _delimiter(lines: list[str], corpus: Records) -> str:
    """The one that gives a header, and then the one that gives most rows the same number of cells."""

    def fit(delimiter: str) -> tuple[bool, float]:
        rows = _sample(lines, delimiter)
        if (width := usual_width(rows)) < 2 and not (rows and len(rows[0]) > 1):
            return False, 0
        evenness = round(sum(len(row) == width > 1 for row in rows) / len(rows), 1)
        at = header_index(rows, corpus.model_copy(update={"header": None}))
        if at is not None and len(rows[at]) > 1:
            return evenness >= 0.5 or column_words(rows[at], corpus) > 1, evenness
        # Where nothing shows a table, the delimiter is text.
        has_lone_heading = len(rows[0]) == 1 and column_words(rows[0], corpus) >= 1
        is_list = delimiter != "\t" and _is_spaced(lines, delimiter) and not _has_numbers(rows)
        return False, 0 if has_lone_heading or is_list else evenness

    fits = {delimiter: fit(delimiter) for delimiter in _DELIMITERS}
    best = max(fits, key=fits.__getitem__)
    return best if fits[best] >= (False, 0.8) else _ONE_COLUMN


def _is_spaced(lines: list[str], delimiter: str) -> bool:
    """Whether a space mostly follows the delimiter, as it does a comma in a sentence."""
    text = "".join(lines)
    return 2 * text.count(f"{delimiter} ") > text.count(delimiter)


def _has_numbers(rows: list[list[str]]) -> bool:
    width = usual_width(rows)
    columns = zip(*(row for row in rows if len(row) == width), strict=True)
    return any(all(NUMBER.fullmatch(cell.strip()) for cell in column) for column in columns)
