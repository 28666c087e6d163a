"""Poems: one document each, from records or from plain text."""

import re
from collections.abc import Iterable, Iterator

from olai.corpus import limits, verse
from olai.corpus.archives import Member
from olai.corpus.decoding import UnusableFile, joined
from olai.corpus.formats import PLAIN, STRUCTURED, is_content
from olai.corpus.reading import RawDocument, ReadLog
from olai.corpus.records import Plain, Record, read_records
from olai.corpus.splitting import MIN_DOCUMENTS
from olai.schemas.corpus import Poems
from olai.schemas.errors import BadSource

_ONE_POEM_CHARACTERS = 8000  # in a folder, a file up to this long is one poem
_UNREAD = {".xml", ".yaml", ".yml", ".toml", ".sql", ".js", ".html", ".htm"}
_RULE = re.compile(r"\n[ \t]*+(?:%|(?:[-=*_~#][ \t]*+){3,}|<\|endoftext\|>)[ \t]*(?=\n)")
_WIDE_GAP = re.compile(r"\n(?:[ \t]*+\n){2,}")
_GAP = re.compile(r"\n(?:[ \t]*+\n)+")


def wanted(name: str) -> bool:
    return is_content(name, PLAIN | STRUCTURED)


def read(members: Iterable[Member], corpus: Poems, log: ReadLog) -> Iterator[RawDocument]:
    log.separators = ("\n", "\n\n")
    for item in read_records(members, corpus, log):
        for record in _from_plain(item, corpus, log) if isinstance(item, Plain) else [item]:
            poem = verse.as_couplet(verse.tidy(record.text)) if record.couplet else verse.tidy(record.text)
            if not poem:
                log.drop("empty", record.source)
            elif record.couplet and not corpus.label:
                yield RawDocument(poem, record.source, record.label or verse.chapter_of(poem))
            else:
                yield RawDocument(poem, record.source, record.label)


def holds_couplets(text: str) -> bool:
    """Whether plain text is kurals, perhaps with headings or commentaries between them."""
    found = list(verse.in_plain_text(text[:30_000]))
    couplets = [poem for poem, is_couplet in found if is_couplet]
    regular = sum([len(line.split()) for line in poem.split("\n")] == [4, 3] for poem in couplets)
    return regular > 0.6 * len(couplets) and len(couplets) > 0.12 * len(found)


def _from_plain(plain: Plain, corpus: Poems, log: ReadLog) -> Iterator[Record]:
    name = plain.member.name
    if not (text := joined(plain.blocks, limits.WHOLE_FILE, name)):
        return
    if plain.member.suffix in _UNREAD:
        raise BadSource(f"{name} is in a format that olai does not read poems from. Save them as JSON, CSV or text.")
    if holds_couplets(text):
        for poem, is_couplet in verse.in_plain_text(text):
            if is_couplet:
                yield Record(poem, name, None, couplet=True)
            else:
                log.drop("line that is no couplet", name)
    elif corpus.verse == "kural":
        problem = f"{name} holds no two-line Tamil verse: it begins {text.strip()[:50]!r}."
        UnusableFile("file without couplets", f"{problem} For other poems, use the `poems` recipe.").raise_or_skip(
            plain.member, log
        )
    else:
        whole = not plain.member.alone and len(text) <= _ONE_POEM_CHARACTERS
        yield from (Record(poem, name, None, couplet=False) for poem in ([text] if whole else _divided(text.strip())))


def _divided(text: str) -> list[str]:
    """At the strongest mark that is in regular use: rules, wide gaps between stanzas' gaps, blank lines, or lines."""
    by_gaps = _GAP.split(text)
    if len(poems := _RULE.split(f"\n{text}\n")) >= max(MIN_DOCUMENTS, len(by_gaps) / 50):
        return [poem for poem in poems if poem.strip()]
    if len(poems := _WIDE_GAP.split(text)) >= MIN_DOCUMENTS and len(by_gaps) / 50 <= len(poems) <= len(by_gaps) / 1.5:
        return poems
    lines = [line for line in text.split("\n") if line.strip()]
    marked = sum("\n" in verse.tidy(line) for line in lines[:100]) > len(lines[:100]) / 2
    return lines if marked or len(by_gaps) == 1 else by_gaps
