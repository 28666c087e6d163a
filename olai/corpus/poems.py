"""Poems."""

import json
from collections.abc import Iterable, Iterator

from olai.corpus.decoding import decode
from olai.corpus.members import Member
from olai.corpus.reading import Entry, Notes
from olai.schemas.corpus import Poems


def wanted(name: str) -> bool:
    return True


def read(members: Iterable[Member], corpus: Poems, notes: Notes) -> Iterator[Entry]:
    notes.separators = ("\n", "\n\n")
    for member in members:
        for record in json.loads("".join(decode(member, corpus.encoding, notes))):
            lines = (" ".join(line.split()) for line in record["kural"].strip().splitlines())
            yield Entry("\n".join(lines), member.name, record["chapter"])
