"""Project Gutenberg books, as running text or as their words."""

from collections.abc import Iterable, Iterator
from functools import partial

from olai.corpus import boilerplate, words
from olai.corpus.decoding import decode, lines_of
from olai.corpus.formats import PLAIN, is_content
from olai.corpus.members import Member
from olai.corpus.passages import passages
from olai.corpus.reading import Entry, Notes
from olai.schemas.corpus import Gutenberg


def wanted(name: str) -> bool:
    return is_content(name, PLAIN)


def read(members: Iterable[Member], corpus: Gutenberg, notes: Notes) -> Iterator[Entry]:
    books = ((member.name, _paragraphs(member, corpus, notes)) for member in members)
    if corpus.words:
        notes.separator = " "
        yield from words.read(books, corpus)
        return
    notes.running = True
    for name, paragraphs in books:
        yield from (Entry(passage, name) for passage in passages(lines_of(paragraphs), corpus.passage_characters))


def _paragraphs(member: Member, corpus: Gutenberg, notes: Notes) -> Iterator[str]:
    return boilerplate.work(lines_of(decode(member, corpus.encoding, notes)), partial(notes.drop, where=member.name))
