"""The visible sheets of a workbook, as rows of text.

calamine reads every format and is quick, but holds a sheet whole. So a large .xlsx is streamed by openpyxl.
"""

import datetime
import itertools
import sqlite3
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import IO, Any, NamedTuple

from olai.corpus.archives import Member
from olai.corpus.decoding import binary_file
from olai.corpus.reading import BROKEN_FILE, ReadLog, UnusableFile
from olai.corpus.tables import SAMPLE_ROWS, Row

ENDINGS = {".xlsx", ".xlsm", ".xls", ".ods"}
_MAX_HELD_BYTES = 64 << 20  # unpacked. calamine takes about 1.5 times that; streaming takes 3 times as long


class Sheet(NamedTuple):
    name: str
    rows: Iterator[Row]


@contextmanager
def open_sheets(member: Member, data: Iterator[bytes], log: ReadLog) -> Iterator[list[Sheet]]:
    """Those that are visible and hold something."""
    with member.seekable(data) as stream, closing(_SharedStrings()) as strings:
        is_large_xlsx = False
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(stream) as archive:  # the libraries unpack it unchecked
            member.counter.count(size := sum(info.file_size for info in archive.infolist()), may_repeat=True)
            is_large_xlsx = size > _MAX_HELD_BYTES and "xl/workbook.xml" in archive.namelist()
        stream.seek(0)
        with _explaining(member):
            visible, hidden = _streamed(stream, strings) if is_large_xlsx else _held(stream)
        log.drop("hidden sheet", member.name, hidden)
        sheets = [(name, _rows(cells, member)) for name, cells in visible.items()]
        yield [Sheet(name, itertools.chain([first], rows)) for name, rows in sheets if (first := next(rows, None))]


_Cells = Iterable[Iterable[object]]


def _held(stream: IO[bytes]) -> tuple[dict[str, _Cells], int]:
    import python_calamine as calamine

    book = calamine.load_workbook(stream)
    names = [each.name for each in book.sheets_metadata if each.visible == calamine.SheetVisibleEnum.Visible]
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    return {sheet.name: sheet.iter_rows() for sheet in sheets if sheet.height}, len(book.sheet_names) - len(names)


class _SharedStrings:
    """Excel stores each text once, and cells refer to it by number. These are all of the corpus, so they go to disk."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # a temporary file
        self._database.execute("CREATE TABLE strings (text)")
        self.close = self._database.close

    def extend(self, texts: Iterable[str]) -> None:
        self._database.executemany("INSERT INTO strings VALUES (?)", zip(texts))

    def __getitem__(self, number: int) -> str:
        found = self._database.execute("SELECT text FROM strings WHERE rowid = ?", [number + 1]).fetchall()
        return str(found[0][0])


def _streamed(stream: IO[bytes], strings: _SharedStrings) -> tuple[dict[str, _Cells], int]:
    from xml.etree.ElementTree import iterparse

    from openpyxl.cell.text import Text
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.utils.escape import unescape
    from openpyxl.xml.constants import SHARED_STRINGS

    def shared_strings() -> Iterator[str]:
        if part := reader.package.find(SHARED_STRINGS):
            for _, node in iterparse(reader.archive.open(part.PartName[1:])):
                if node.tag.endswith("}si"):
                    yield Text.from_tree(node).content
                    node.clear()

    def values(sheet: Any) -> _Cells:
        sheet.reset_dimensions()  # some writers state too small a range, and openpyxl would stop at its edge
        for row in sheet.iter_rows():
            yield [
                "" if cell.data_type == "e" else unescape(cell.value) if isinstance(cell.value, str) else cell.value
                for cell in row
            ]

    reader = ExcelReader(stream, read_only=True, data_only=True, keep_links=False)
    reader.shared_strings, reader.read_strings = strings, lambda: strings.extend(shared_strings())
    reader.read()
    visible = {sheet.title: values(sheet) for sheet in reader.wb.worksheets if sheet.sheet_state == "visible"}
    return visible, len(reader.wb.worksheets) - len(visible)


def _rows(cells: _Cells, member: Member) -> Iterator[Row]:
    """All of one width: that of the columns which the first rows use."""
    with _explaining(member):
        rows = (Row(line, list(map(_as_shown, row))) for line, row in enumerate(cells, 1))
        rows_from_first = itertools.dropwhile(lambda row: not any(row.cells), rows)
        opening = list(itertools.islice(rows_from_first, SAMPLE_ROWS))
        used = [column for row in opening for column, cell in enumerate(row.cells) if cell] or [0]
        first, end = min(used), max(used) + 1
        for line, row in itertools.chain(opening, rows):
            kept = (row + [""] * (end - len(row)))[first:end]
            yield Row(line, kept if any(kept) else kept + row)  # a row that is all outside them is counted as broken


def _as_shown(cell: object) -> str:
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return "" if cell is None else str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


@contextmanager
def _explaining(member: Member) -> Iterator[None]:
    """openpyxl has no error of its own for a damaged file."""
    from python_calamine import CalamineError

    try:
        yield
    except (CalamineError, zipfile.BadZipFile, zlib.error, SyntaxError, LookupError, ValueError, TypeError) as error:
        if member.suffix not in ENDINGS:
            raise binary_file(member.name) from None
        problem = f"{member.name} is damaged, locked or no workbook ({error}). Save it again, or as CSV."
        raise UnusableFile(BROKEN_FILE, problem) from None
