"""Plain text."""

from collections.abc import Iterable, Iterator

from olai.corpus.decoding import decode, lines_of
from olai.corpus.members import Member
from olai.corpus.passages import passages
from olai.corpus.reading import Entry, Notes
from olai.schemas.corpus import Text


def wanted(name: str) -> bool:
    return True


def read(members: Iterable[Member], corpus: Text, notes: Notes) -> Iterator[Entry]:
    notes.running = True
    for member in members:
        lines = lines_of(decode(member, corpus.encoding, notes))
        yield from (Entry(passage, member.name) for passage in passages(lines, corpus.passage_characters))
