"""Project Gutenberg books, as running text or as the words that a next-letter network learns from."""

import itertools
import re
from collections.abc import Iterable, Iterator

from olai.corpus.archives import Member
from olai.corpus.formats import PLAIN, book_paragraphs, document_text, is_content
from olai.corpus.passages import as_passages, word_passages
from olai.corpus.reading import Piece, RawDocument, ReadLog
from olai.schemas.corpus import Gutenberg
from olai.schemas.dataset import Split
from olai.schemas.errors import BadSource

_RUN = re.compile(r"[a-z]+(?:['’][a-z]*)*")
_PASSAGE_WORDS = 50
_PASSAGE_CHARACTERS = 320  # about as many words
_MIN_EXAMPLES = 2000

Books = Iterable[tuple[str, Iterable[str]]]  # each one's name and paragraphs


def wanted(name: str) -> bool:
    return is_content(name, PLAIN)


def read(members: Iterable[Member], corpus: Gutenberg, log: ReadLog) -> Iterator[RawDocument]:
    books = ((member.name, _paragraphs(member, corpus, log)) for member in members)
    if corpus.words:
        log.separator = " "
        yield from _read_words(books, corpus)
        return
    log.running = True
    pieces = (Piece(text, name, number) for number, (name, paragraphs) in enumerate(books) for text in paragraphs)
    yield from as_passages(pieces, corpus.passage_characters, log)


def _paragraphs(member: Member, corpus: Gutenberg, log: ReadLog) -> Iterator[str]:
    with log.passing_over(member.name, member.alone):
        return book_paragraphs(document_text(member, corpus.encoding, log), member.name, log)
    return iter(())


def words_of(paragraphs: Iterable[str]) -> Iterator[str]:
    """Runs of 4 to 9 letters. One that an apostrophe follows is skipped, with the letters after that."""
    for paragraph in paragraphs:
        yield from (run for run in _RUN.findall(paragraph.lower()) if 4 <= len(run) <= 9 and run.isalpha())


def _read_words(books: Books, corpus: Gutenberg) -> Iterator[RawDocument]:
    if corpus.examples:
        yield from _sliced(books, corpus)
        return
    for name, paragraphs in books:
        for passage in word_passages(words_of(paragraphs), _PASSAGE_CHARACTERS):
            yield RawDocument(passage, name, may_repeat=True)


def _sliced(books: Books, corpus: Gutenberg) -> Iterator[RawDocument]:
    """The first examples in order: training, then validation, then test. A word is never divided."""
    taken, total = [], 0  # each word with its book and the number of examples before it
    for name, paragraphs in books:
        for word in words_of(paragraphs):  # to the end, so that a damaged file is still noticed
            if total < corpus.examples:
                taken.append((name, total, word))
                total += len(word) - 2  # a prefix of 3 letters or more, up to the whole word
    if 0 < total < _MIN_EXAMPLES:
        problem = f"{taken[0][0]} is too small to split: it gives {total:,} of the {_MIN_EXAMPLES:,} examples needed"
        raise BadSource(f"{problem}. Add more text, or raise corpus.examples.")
    for (name, split), group in itertools.groupby(taken, lambda item: (item[0], _slice(item[1] / total, corpus))):
        words = [word for *_, word in group]
        for start in range(0, len(words), _PASSAGE_WORDS):
            yield RawDocument(" ".join(words[start : start + _PASSAGE_WORDS]), name, split=split, may_repeat=True)


def _slice(share: float, corpus: Gutenberg) -> Split:
    return (
        "test"
        if share >= 1 - corpus.test
        else "validation"
        if share >= 1 - corpus.test - corpus.validation
        else "train"
    )
