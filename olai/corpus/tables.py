"""From rows of cells to records: which row is the header, and which rows are no data."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from olai.corpus.reading import BROKEN_RECORD, ReadLog
from olai.schemas.corpus import Records

SAMPLE_ROWS = 300
MAX_TITLE_ROWS = 10
NUMBER = re.compile(r"[-+$€£(]?\d[\d.,/:' TZe+-]*(?:[%)€]|[AP]M)?")  # or a date
_YEAR = re.compile(r"(?:19|20)\d\d")
_COLUMN_WORD = re.compile(
    r"""(?:id|no|index|name|title|text|word|poem|verse|line|kural|couplet|content|body|sentence|quote|lyric|joke|tweet
    |headline|message|comment|review|description|question|answer|prompt|smiles|author|label|category|class|genre)s?
    |குறள்|எண்""",
    re.VERBOSE,
)


class Row(NamedTuple):
    line: int
    cells: list[str]


def records(rows: Iterator[Row], name: str, corpus: Records, log: ReadLog) -> Iterator[dict[str, str]]:
    """Each row by column name. Without a header, the columns are A, B, C and so on."""
    opening = list(itertools.islice(rows, SAMPLE_ROWS))
    sample = [row.cells for row in opening]
    at = header_index(sample, corpus)
    header = [] if at is None else [cell.strip() for cell in sample[at]]
    names = _column_names(header, usual_width([cells for cells in sample if is_filled(cells)]))
    if at is not None:
        log.drop("title row", name, sum(map(is_filled, sample[:at])))
    elif corpus.header is None:
        log.notes.setdefault(
            "header", f"The first row of {name} is read as data. If it is a header: --set corpus.header=true"
        )
    filled = (row for row in itertools.chain(opening[0 if at is None else at + 1 :], rows) if is_filled(row.cells))
    for (line, cells), following in itertools.pairwise(itertools.chain(filled, [Row(0, [])])):
        if len(cells) > len(names) and is_filled(cells[len(names) :]):
            problem = f"{name}, line {line:,} has {len(cells)} cells under {len(names)} columns"
            log.drop(BROKEN_RECORD, f"{problem}. Put quotes around a text that holds the delimiter.")
        elif header and cells[0].strip() == header[0] and [cell.strip() for cell in cells[: len(header)]] == header:
            log.drop("repeated header", f"{name}, line {line:,}")
        elif not following.cells and _is_total(cells):
            log.drop("total row", f"{name}, line {line:,}")
        else:
            yield dict(zip(names, cells, strict=False))


def header_index(rows: list[list[str]], corpus: Records) -> int | None:
    """A header is the first full row, or follows a gap or a comment, and only if something shows it to be one."""
    filled = usual_width([[cell for cell in row if cell.strip()] for row in rows if is_filled(row)])
    # A title fills fewer cells than the data. The header may lack one, over an index.
    full = [
        index
        for index, row in enumerate(rows[:MAX_TITLE_ROWS])
        if is_filled(row) and sum(bool(cell.strip()) for cell in row) >= max(min(2, filled), filled - (not row[0]))
    ]
    if not full or corpus.header is False:
        return None
    after_gap = [
        index
        for index in full[1:]
        if rows[index] != rows[full[0]] and not (is_filled(rows[index - 1]) and rows[index - 1][0][:2] != "# ")
    ]
    evidence = {
        index: header_evidence(rows[index], rows[index + 1 :], corpus) for index in (*reversed(after_gap), full[0])
    }
    best = max(evidence, key=evidence.__getitem__)
    return best if evidence[best] else full[0] if corpus.header else None


def header_evidence(row: list[str], below: list[list[str]], corpus: Records) -> float:
    """0 unless the row's cells are words for columns, or cannot be values of the columns below them."""
    cells = [cell.strip() for cell in row]
    if [cell for cell in cells if cell] == [str(index) for index in range(sum(map(bool, cells)))]:
        return 1  # as pandas numbers its columns
    evidence = column_words(cells, corpus)
    if any(len(cell) > 1 and _is_named(cell, corpus) for cell in cells):
        return evidence + len(cells)
    for index, cell in enumerate(cells):
        column = Counter(other[index].strip() for other in below if len(other) > index and other != row)
        del column[""]
        if not cell or column.total() < 3 or _YEAR.fullmatch(cell):
            continue
        is_numeric = sum(n for value, n in column.items() if NUMBER.fullmatch(value)) > 0.9 * column.total()
        if (is_numeric and NUMBER.fullmatch(cell)) or column[cell] > 1:
            return 0
        is_category = min(column.values()) > 2
        is_long = len(cells) > 1 and len(cell.split()) <= 2 and min(map(len, column)) > max(3 * len(cell), 20)
        evidence += (is_numeric and cell.lower() not in ("na", "n/a", "nan", "null", "-", "?")) or is_long
        evidence += (is_category and not column[cell]) / 2
    return evidence if evidence >= 1 else 0


def column_words(cells: list[str], corpus: Records) -> float:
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


def usual_width(rows: list[list[str]]) -> int:
    return max(Counter(map(len, rows)).items(), key=lambda item: item[::-1], default=(0, 0))[0]


def is_filled(cells: list[str]) -> bool:
    return any(map(str.strip, cells))


def _is_total(cells: list[str]) -> bool:
    is_named_so = cells[0].strip().lower().rstrip(":") in ("total", "totals", "grand total", "sum")
    return is_named_so and len(cells) > 1 and not any(map(str.isalpha, "".join(cells[1:])))
