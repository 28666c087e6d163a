"""Poems: one document each, from records or from plain text."""

import itertools
from collections.abc import Iterable, Iterator

from olai.corpus import layout, limits, verse
from olai.corpus.archives import Member
from olai.corpus.decoding import joined
from olai.corpus.formats import PLAIN, STRUCTURED, Plain, is_content
from olai.corpus.reading import Piece, RawDocument, ReadLog, UnusableFile, peek
from olai.corpus.records import Record, read_records
from olai.schemas.corpus import Poems
from olai.schemas.errors import BadSource

_ONE_POEM_CHARACTERS = 8000  # in a folder, a file up to this long is one poem
_UNREAD = {".xml", ".yaml", ".yml", ".toml", ".sql", ".js", ".html", ".htm"}
_CHECKED_FOR_MARKS = 100


def wanted(name: str) -> bool:
    return is_content(name, PLAIN | STRUCTURED)


def read(members: Iterable[Member], corpus: Poems, log: ReadLog) -> Iterator[RawDocument]:
    log.separators = ("\n", "\n\n")
    documents = filter(None, (_cleaned(*poem, corpus, log) for poem in _poems(members, corpus, log)))
    opening = list(itertools.islice(documents, _CHECKED_FOR_MARKS))
    layout.mention_marks([document.text for document in opening], corpus, log)
    return itertools.chain(opening, documents)


def _cleaned(record: Record, may_repeat: bool, corpus: Poems, log: ReadLog) -> RawDocument | None:
    text, source, label, is_couplet = record
    text = layout.with_line_breaks(text, corpus.line_breaks, source, log)
    if is_couplet and verse.has_tamil(text):
        poem = verse.as_couplet(text)
        log.change("couplet set as two bare lines", source, poem != text)
        label = label or (verse.chapter_of(poem) if corpus.label is None else None)
    else:
        poem = layout.trimmed(text, source, log)
    log.drop("empty", source, not poem)
    return RawDocument(poem, source, label, None, may_repeat) if poem else None


def _poems(members: Iterable[Member], corpus: Poems, log: ReadLog) -> Iterator[tuple[Record, bool]]:
    """Each with whether it may repeat."""
    for item in read_records(members, corpus, log):
        if not isinstance(item, Plain):
            yield item, False
            continue
        name = item.member.name
        if item.member.suffix in _UNREAD and corpus.format == "auto":
            problem = f"{name} is in a format that olai does not read poems from"
            raise BadSource(f"{problem}. Save them as JSON, CSV or text, or add --set corpus.format=text.")
        opening, pieces = peek(Piece(block, name, 0) for block in item.blocks)
        text = "".join(piece.text for piece in opening)
        if corpus.verse == "kural" or (verse.holds_couplets(text) and not layout.named(corpus)):
            text = joined((piece.text for piece in pieces), limits.WHOLE_FILE, name)
            if (couplets := _couplets(text, item.member, corpus, log)) is not None:
                yield from ((Record(couplet, name, None, True), False) for couplet in couplets)
                continue
            pieces = iter([Piece(text, name, 0)])
        if not (found := layout.named(corpus)) and not item.member.alone and len(text) <= _ONE_POEM_CHARACTERS:
            yield Record(text.strip("\n"), name, None, False), False
            continue
        for poem in layout.divided(pieces, found or layout.guess(text, is_verse=True), log):
            yield Record(poem.text, name, None, False), poem.may_repeat


def _couplets(text: str, member: Member, corpus: Poems, log: ReadLog) -> list[str] | None:
    """None if the text has other lines too, such as headings, which only `verse = "kural"` may drop."""
    if not verse.holds_couplets(text):
        with log.passing_over(member.name, member.alone):
            problem = f"{member.name} holds no two-line Tamil verse: it begins {text.strip()[:50]!r}."
            raise UnusableFile("file without couplets", f"{problem} For other poems, use the `poems` recipe.")
        return []
    found = list(verse.in_plain_text(text))
    couplets = [poem for poem, is_couplet in found if is_couplet]
    if len(couplets) < len(found) and corpus.verse != "kural":
        log.notes["couplets"] = (
            f"{member.name} holds kurals among other lines. For those alone, use the `kural` recipe."
        )
        return None
    log.drop("line that is no couplet", member.name, len(found) - len(couplets))
    log.change("couplet set as two bare lines", member.name, _absent(couplets, text))
    return couplets


def _absent(couplets: list[str], text: str) -> int:
    """How many are not whole lines of the text, as they have lost a number or some spaces."""
    lines = set(text.split("\n"))
    return sum(not lines.issuperset(couplet.split("\n")) for couplet in couplets)
