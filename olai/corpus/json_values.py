"""JSON as it streams in: a value a line, an array of any length, or one value after another."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from olai.corpus import limits
from olai.corpus.decoding import MERGE_MARKER, lines_of, merge_conflict, whole_lines_of
from olai.corpus.reading import BROKEN_FILE, BROKEN_RECORD, ReadLog, UnusableFile
from olai.schemas.errors import BadSource

_NOT_SPACE = re.compile(r"\S")
_CUT_WORD = re.compile(r"[-\w.\\]{0,12}\s*")
_CHUNK_CHARACTERS = 1 << 18
# Numbers are only ever labels, and NaN is how pandas writes a missing value.
_JSON = json.JSONDecoder(strict=False, parse_int=str, parse_float=str, parse_constant=lambda _: None)


def has_a_value_a_line(opening: str, is_named_so: bool) -> bool:
    """A file that is named as JSON Lines may begin with its one broken record."""
    lines = list(itertools.islice(filter(str.strip, lines_of([opening])), 3))
    for line in lines[: 1 + is_named_so] if len(lines) > 1 else ():
        try:
            return isinstance(_JSON.decode(line), dict | list | str)
        except (ValueError, RecursionError):
            continue
    return False


def by_line(blocks: Iterable[str], name: str, log: ReadLog) -> Iterator[Any]:
    """A line that is not JSON is a broken record, unless it shows that the whole file is cut or in conflict."""
    for number, line in enumerate(whole_lines_of(blocks, limits.DOCUMENT, name), 1):
        try:
            yield _JSON.decode(line)
        except (ValueError, RecursionError):
            if MERGE_MARKER.match(line):
                raise merge_conflict(name, number) from None
            try:
                reader = Reader([line.rstrip().removesuffix(",")], name, number, is_whole=line[-1] in "\r\n")
                yield from [value for value, _ in reader.values(in_chunks=False)]
            except BadSource as error:
                if line[-1] not in "\r\n" and "is truncated" in str(error):
                    raise
                log.drop(BROKEN_RECORD, str(error))


class Reader:
    """Holds only the text of the value that it is reading."""

    def __init__(self, blocks: Iterable[str], name: str, line: int = 1, is_whole: bool = False) -> None:
        self._blocks, self._name, self._is_whole = iter(blocks), name, is_whole
        self._text, self._at = "", 0
        self._line, self._column, self._offset = line, 1, 0  # of the start of `_text`

    def values(self, in_chunks: bool) -> Iterator[tuple[Any, bool]]:
        """Each value, and whether it is one of several. `in_chunks` gives a long array as several shorter ones."""
        is_first = True
        while opener := self._next_character():
            if opener == "[" and in_chunks:
                yield from ((chunk, False) for chunk in self._chunks())
            elif opener == ";" and not is_first:  # it ends a JavaScript assignment
                self._at += 1
            else:
                value = self._value()
                yield value, not is_first or bool(self._next_character())
            is_first = False

    def _chunks(self) -> Iterator[list[Any]]:
        chunk: list[Any] = []
        self._at += 1
        start, mark = self._offset + self._at, self._next_character()
        while mark != "]":
            if self._offset + self._at - start > _CHUNK_CHARACTERS:
                yield chunk
                chunk, start = [], self._offset + self._at
            chunk.append(self._value())
            if (mark := self._next_character()) == ",":
                self._at += 1
                if self._next_character() == "]":
                    raise self._refusal(self._at, "expecting value")
            elif mark != "]":
                raise self._refusal(self._at, "expecting ',' or ']'")
        self._at += 1
        yield chunk

    def _next_character(self) -> str:
        """Move to the next that is not a space. Empty at the end."""
        while not (found := _NOT_SPACE.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def _value(self) -> Any:
        while True:
            try:
                value, end = _JSON.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                is_cut = error.msg.startswith("Unterminated") or _CUT_WORD.fullmatch(self._text, error.pos)
                if not (is_cut and self._read_more()):
                    raise self._refusal(error.pos, error.msg.lower().removesuffix(" at")) from None
            except RecursionError:
                raise limits.NESTING.refusal(self._name) from None
            else:
                if not (_CUT_WORD.fullmatch(self._text, end) and self._read_more()):  # a number may go on
                    self._at = end
                    return value

    def _read_more(self) -> bool:
        """Quadruple the unread text, so that a large value is parsed less than twice over on average."""
        parts, size = [self._text[self._at :]], 0
        limits.WHOLE_FILE.check(len(parts[0]), self._name)
        for block in self._blocks:
            parts.append(block)
            if (size := size + len(block)) > min(3 * len(parts[0]), limits.WHOLE_FILE.maximum - len(parts[0])):
                break
        if size:
            self._line, self._column = self._place(self._at)
            self._text, self._offset, self._at = "".join(parts), self._offset + self._at, 0
        return bool(size)

    def _place(self, at: int) -> tuple[int, int]:
        lines = self._text.count("\n", 0, at)
        return self._line + lines, at - self._text.rfind("\n", 0, at) if lines else self._column + at

    def _refusal(self, at: int, problem: str) -> UnusableFile:
        line, column = self._place(at)
        before, after = self._text[:at].rstrip(), self._text[at : at + 1000].lstrip()
        place = f"line {line:,}, column {column:,}"
        if MERGE_MARKER.match(after):
            return merge_conflict(self._name, line)
        if not self._is_whole and (problem.startswith("unterminated") or _CUT_WORD.fullmatch(after)):
            return UnusableFile(
                BROKEN_FILE, f"{self._name} is truncated: its JSON breaks off at {place}. Get a whole copy."
            )
        if before.endswith(",") and after.startswith(("]", "}")):
            problem = "a comma follows the last item"
        elif after.startswith(("//", "/*", "#")):
            problem = "JSON has no comments"
        elif after:
            problem += f", at {after[:20].rstrip()!a}"
        return UnusableFile(BROKEN_FILE, f"{self._name} is not valid JSON at {place}: {problem}. Mend it there.")
