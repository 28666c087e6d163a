"""Cutting running text where its content says, so that an edit moves no cut that is far from it."""

import itertools
import re
import zlib
from collections import deque
from collections.abc import Iterable, Iterator

from olai.corpus.decoding import lines_of
from olai.corpus.reading import Piece, RawDocument, ReadLog, peek
from olai.corpus.splitting import MIN_DOCUMENTS
from olai.schemas.corpus import USUAL_PASSAGE_CHARACTERS

_SIZES = (USUAL_PASSAGE_CHARACTERS, 600, 120)  # few steps, since a corpus that outgrows one is split anew

_PARAGRAPH, _LINE, _SENTENCE, _WORD = range(4)  # places to cut, best first
_CONTEXT_CHARACTERS = 48
_MAX_REACHES = 5  # text that repeats has no best place, and is cut at this length
_LONG_LINE_PIECE = re.compile(r".{1,40}?(?:[.!?।] +|[。！？]|\s+|\Z)|.{1,40}", re.DOTALL)
_SENTENCE_ENDS = tuple(".!?।。！？")

_Stretch = tuple[str, int]  # text, and the kind of place that follows it
_CutPoint = tuple[int, int, bool]  # an offset, its rank, and whether nothing within reach before it ranks lower


def as_passages(pieces: Iterable[Piece], mean_characters: int | None, log: ReadLog) -> Iterator[RawDocument]:
    """With no size named, the largest that gives enough passages to split."""

    def enough(size: int) -> bool:
        return len({passage.text for passage in itertools.islice(_cut_each(opening, size), 50)}) >= MIN_DOCUMENTS

    opening, pieces = peek(pieces)
    size = mean_characters or log.guesses.get("passage") or next(filter(enough, _SIZES), _SIZES[-1])
    log.guesses["passage"] = size
    return _cut_each(pieces, size)


def _cut_each(pieces: Iterable[Piece], mean_characters: int) -> Iterator[RawDocument]:
    for (source, _, label), group in itertools.groupby(pieces, lambda piece: piece[1:4]):
        for passage in passages(lines_of(piece.text for piece in group), mean_characters):
            yield RawDocument(passage, source, label, may_repeat=True)


def passages(lines: Iterable[str], mean_characters: int) -> Iterator[str]:
    """Passages that concatenate to the text."""
    return cut(_pieces(lines, mean_characters), mean_characters)


def word_passages(words: Iterable[str], mean_characters: int) -> Iterator[str]:
    return (passage[:-1] for passage in cut(((f"{word} ", _WORD) for word in words), mean_characters))


def cut(pieces: Iterable[_Stretch], mean_characters: int) -> Iterator[str]:
    """Cut at each place that ranks lowest within half a passage either way.

    A rank is the kind of place, then a hash of the text just before it. No cut depends on an earlier one,
    and none is made near the end, where appended text could undo it.
    """
    reach = mean_characters // 2
    window: deque[_CutPoint] = deque()  # ranks rise along it
    held, start, offset = "", 0, 0  # `held` is the text from `start` to `offset`
    for piece, kind in pieces:
        held += piece
        offset += len(piece)
        rank = kind << 32 | zlib.crc32(held[-_CONTEXT_CHARACTERS:].encode())
        while window and window[0][0] + reach < offset:
            place, _, leads = window.popleft()
            if leads or place - start > _MAX_REACHES * reach:
                yield held[: place - start]
                held, start = held[place - start :], place
        while window and window[-1][1] > rank:
            window.pop()
        window.append((offset, rank, not window and offset >= reach))
    if held:
        yield held


def _pieces(lines: Iterable[str], longest: int) -> Iterator[_Stretch]:
    """Each line with the blank lines after it. A line longer than a passage comes word by word."""
    piece, kind = "", _LINE
    for line in lines:
        if line.isspace() and len(piece) < 2 * longest:
            piece, kind = piece + line, _PARAGRAPH
            continue
        if piece:
            yield piece, kind
        piece, kind = line, _LINE if line.endswith("\n") else _WORD
        if len(line) > longest:
            *words, piece = _LONG_LINE_PIECE.findall(line)
            yield from ((word, _SENTENCE if word.rstrip().endswith(_SENTENCE_ENDS) else _WORD) for word in words)
    if piece:
        yield piece, kind
