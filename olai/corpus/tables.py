"""Tables as people save them: any delimiter, quoted or not, with a title above the header, or with no header."""

import csv
import itertools
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from olai.corpus import limits
from olai.corpus.decoding import MERGE_MARKER, lines_of, merge_conflict
from olai.corpus.reading import BROKEN_FILE, BROKEN_RECORD, ReadLog, UnusableFile
from olai.schemas.corpus import Records

_DELIMITERS = "\t,;|"
_ONE_COLUMN = "\0"  # a delimiter that no decoded text holds
_SAMPLE_ROWS, _SAMPLE_LINES = 300, 3000
_UNCLOSED = "unexpected end of data"  # as the csv module says it
_MAX_TITLE_ROWS = 10
_MAX_LONE_CELL_LINES = 50
_NUMBER = re.compile(r"[-+$€£(]?\d[\d.,/:' TZe+-]*(?:[%)€]|[AP]M)?")  # or a date
_YEAR = re.compile(r"(?:19|20)\d\d")
_COLUMN_WORD = re.compile(
    r"""(?:id|no|index|name|title|text|word|poem|verse|line|kural|couplet|content|body|sentence|quote|lyric|joke|tweet
    |headline|message|comment|review|description|question|answer|prompt|smiles|author|label|category|class|genre)s?
    |குறள்|எண்""",
    re.VERBOSE,
)

csv.field_size_limit(max(csv.field_size_limit(), limits.DOCUMENT.maximum))


class Row(NamedTuple):
    line: int
    cells: list[str]


def looks_like(opening: str, is_unnamed: bool, corpus: Records) -> bool:
    """Whether a file that is not named as a table is one, as Excel's "Unicode Text" and many downloads are."""
    lines = list(lines_of([opening[:20_000]]))[:_SAMPLE_ROWS]
    for delimiter in "\t,;":
        rows = _sample(lines, delimiter)[:-1]
        if len(rows) > 2 and len(rows[0]) > 1 and all(len(row) == len(rows[0]) for row in rows):
            # "Smith, John" and "Paris, 1900" are items of a list, so commas alone make no table of a .txt file.
            may_be_headed = is_unnamed or delimiter == "\t" or corpus.text
            if (_has_numbers(rows[1:]) and not _is_spaced(lines, delimiter)) or (
                may_be_headed and _header_evidence(rows[0], rows[1:], corpus)
            ):
                return True
    return False


def delimited_rows(lines: Iterator[str], name: str, corpus: Records, log: ReadLog) -> Iterator[Row]:
    """The rows of CSV or TSV."""
    opening = list(itertools.islice(lines, _SAMPLE_LINES))
    if declared := re.match(r'"?sep=(.)"?\s*$', "".join(opening[:1])):
        opening[0] = "\n"
    delimiter = declared[1] if declared else _delimiter(opening, corpus)
    width, lines = _usual_width(_sample(opening, delimiter)), itertools.chain(opening, lines)
    if delimiter != "\t" and not (width == 1 and name.lower().endswith((".tsv", ".tab"))):
        yield from _checked(_parsed(lines, delimiter, quoted=True), width, name, log)
        return
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="surrogatepass", newline="") as copy:
        quoted = _shows_quoting(_parsed((line for line in lines if copy.write(line)), delimiter, quoted=True), width)
        copy.seek(0)
        yield from _checked(_parsed(copy, delimiter, quoted), width, name, log)


def records(rows: Iterator[Row], name: str, corpus: Records, log: ReadLog) -> Iterator[dict[str, str]]:
    """Each row by column name. Without a header, the columns are A, B, C and so on."""
    opening = list(itertools.islice(rows, _SAMPLE_ROWS))
    sample = [row.cells for row in opening]
    at = _header_index(sample, corpus)
    header = [] if at is None else [cell.strip() for cell in sample[at]]
    names = _column_names(header, _usual_width([cells for cells in sample if _is_filled(cells)]))
    if at is not None:
        log.drop("title row", name, sum(map(_is_filled, sample[:at])))
    elif corpus.header is None:
        log.notes.setdefault(
            "header", f"The first row of {name} is read as data. If it is a header: --set corpus.header=true"
        )
    filled = (row for row in itertools.chain(opening[0 if at is None else at + 1 :], rows) if _is_filled(row.cells))
    for (line, cells), following in itertools.pairwise(itertools.chain(filled, [Row(0, [])])):
        if len(cells) > len(names) and _is_filled(cells[len(names) :]):
            problem = f"{name}, line {line:,} has {len(cells)} cells under {len(names)} columns"
            log.drop(BROKEN_RECORD, f"{problem}. Put quotes around a text that holds the delimiter.")
        elif header and cells[0].strip() == header[0] and [cell.strip() for cell in cells[: len(header)]] == header:
            log.drop("repeated header", f"{name}, line {line:,}")
        elif not following.cells and _is_total(cells):
            log.drop("total row", f"{name}, line {line:,}")
        else:
            yield dict(zip(names, cells, strict=False))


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
        is_short, is_ended = len(cells) < width and _is_filled(cells), lines[-1][-1] in "\r\n"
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
        has_long_rows, is_ragged = has_long_rows or len(lines) > 1, is_ragged or (is_short and line > _MAX_TITLE_ROWS)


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
    rows = (row for row in _parsed(lines, delimiter, quoted=True) if _is_filled(row.cells))
    whole = itertools.chain(
        itertools.islice(rows, 1), itertools.takewhile(lambda row: _UNCLOSED not in row.fault, rows)
    )
    return [row.cells for row in itertools.islice(whole, _SAMPLE_ROWS)]


def _delimiter(lines: list[str], corpus: Records) -> str:
    """The one that gives a header, and then the one that gives most rows the same number of cells."""

    def fit(delimiter: str) -> tuple[bool, float]:
        rows = _sample(lines, delimiter)
        if (width := _usual_width(rows)) < 2 and not (rows and len(rows[0]) > 1):
            return False, 0
        evenness = round(sum(len(row) == width > 1 for row in rows) / len(rows), 1)
        at = _header_index(rows, corpus.model_copy(update={"header": None}))
        if at is not None and len(rows[at]) > 1:
            return evenness >= 0.5 or _column_words(rows[at], corpus) >= 1, evenness
        # Where nothing shows a table, the delimiter is text.
        has_lone_heading = len(rows[0]) == 1 and _column_words(rows[0], corpus) >= 1
        is_list = delimiter != "\t" and _is_spaced(lines, delimiter) and not _has_numbers(rows)
        return False, 0 if has_lone_heading or is_list else evenness

    fits = {delimiter: fit(delimiter) for delimiter in _DELIMITERS}
    best = max(fits, key=fits.__getitem__)
    return best if fits[best] >= (False, 0.8) else _ONE_COLUMN


def _header_index(rows: list[list[str]], corpus: Records) -> int | None:
    """A header is the first full row, or follows a gap or a comment, and only if something shows it to be one."""
    filled = _usual_width([[cell for cell in row if cell.strip()] for row in rows if _is_filled(row)])
    # A title fills fewer cells than the data. The header may lack one, over an index.
    full = [
        index
        for index, row in enumerate(rows[:_MAX_TITLE_ROWS])
        if _is_filled(row) and sum(bool(cell.strip()) for cell in row) >= max(min(2, filled), filled - (not row[0]))
    ]
    if not full or corpus.header is False:
        return None
    after_gap = [
        index
        for index in full[1:]
        if rows[index] != rows[full[0]] and not (_is_filled(rows[index - 1]) and rows[index - 1][0][:2] != "# ")
    ]
    evidence = {
        index: _header_evidence(rows[index], rows[index + 1 :], corpus) for index in (*reversed(after_gap), full[0])
    }
    best = max(evidence, key=evidence.__getitem__)
    return best if evidence[best] else full[0] if corpus.header else None


def _header_evidence(row: list[str], below: list[list[str]], corpus: Records) -> float:
    """0 unless the row's cells are words for columns, or cannot be values of the columns below them."""
    cells = [cell.strip() for cell in row]
    if [cell for cell in cells if cell] == [str(index) for index in range(sum(map(bool, cells)))]:
        return 1  # as pandas numbers its columns
    evidence = _column_words(cells, corpus)
    for index, cell in enumerate(cells):
        column = Counter(other[index].strip() for other in below if len(other) > index and other != row)
        del column[""]
        if not cell or column.total() < 3 or _YEAR.fullmatch(cell):
            continue
        is_numeric = sum(n for value, n in column.items() if _NUMBER.fullmatch(value)) > 0.9 * column.total()
        if (is_numeric and _NUMBER.fullmatch(cell)) or (column[cell] and not _is_named(cell, corpus)):
            return 0
        is_category = min(column.values()) > 2
        is_long = len(cells) > 1 and len(cell.split()) <= 2 and min(map(len, column)) > max(3 * len(cell), 20)
        evidence += (is_numeric and cell.lower() not in ("na", "n/a", "nan", "null", "-", "?")) or is_long
        evidence += is_category / 2
    return evidence if evidence >= 1 else 0


def _column_words(cells: list[str], corpus: Records) -> float:
    """`title` and `song_title` are a column's name. `Song Title` may be one, as `Walk the Line` may be data."""
    count = 0.0
    for cell in (cell.strip() for cell in cells if cell.strip()):
        last = re.split(r"[\s_.]+|(?<=[a-z])(?=[A-Z])", cell.rstrip("."))[-1].lower()
        if _is_named(cell, corpus):
            count += 1
        elif len(cell) <= 40 and _COLUMN_WORD.fullmatch(last):
            count += 0.5 if " " in cell else 1
    return count


def _is_named(cell: str, corpus: Records) -> bool:
    """By the recipe. A single letter may also stand for a column that has no header, so its case counts."""
    settings = [setting for setting in (corpus.text, corpus.label) if setting]
    names = {name.strip(' "()[]') for setting in settings for name in (setting, *setting.split(","))}
    return cell in names or (len(cell) > 1 and cell.lower() in map(str.lower, names))


def _column_names(header: list[str], width: int) -> list[str]:
    names: list[str] = []
    for index, cell in enumerate(header + [""] * (width - len(header)) * (len(header) != 1)):
        letter = chr(ord("A") + index % 26) * (index // 26 + 1)
        names.append(letter if not cell else f"{cell} {letter}" if cell.lower() in map(str.lower, names) else cell)
    return names


def _usual_width(rows: list[list[str]]) -> int:
    return max(Counter(map(len, rows)).items(), key=lambda item: item[::-1], default=(0, 0))[0]


def _is_filled(cells: list[str]) -> bool:
    return any(map(str.strip, cells))


def _is_spaced(lines: list[str], delimiter: str) -> bool:
    """Whether a space mostly follows the delimiter, as it does a comma in a sentence."""
    text = "".join(lines)
    return 2 * text.count(f"{delimiter} ") > text.count(delimiter)


def _has_numbers(rows: list[list[str]]) -> bool:
    width = _usual_width(rows)
    columns = zip(*(row for row in rows if len(row) == width), strict=True)
    return any(all(_NUMBER.fullmatch(cell.strip()) for cell in column) for column in columns)


def _is_total(cells: list[str]) -> bool:
    is_named_so = cells[0].strip().lower().rstrip(":") in ("total", "totals", "grand total", "sum")
    return is_named_so and len(cells) > 1 and not any(map(str.isalpha, "".join(cells[1:])))
