"""Any text: running, and cut into passages, or a list with one item a line or row."""

import itertools
import re
import statistics
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from olai.corpus import limits
from olai.corpus.archives import Member
from olai.corpus.decoding import lines_of, whole_lines_of
from olai.corpus.formats import PLAIN, STRUCTURED, is_content
from olai.corpus.passages import passages
from olai.corpus.reading import RawDocument, ReadLog
from olai.corpus.records import Plain, Record, read_records
from olai.schemas.corpus import Text
from olai.text.normalization import normalize

_SAMPLE_CHARACTERS = 50_000
_CLAUSE_END = re.compile(r"[.,;:!?।॥。，；：！？{}…—-][\"'”’」』)_*]*$")


class _Block(NamedTuple):
    number: int  # of the file or record that it is from
    text: str
    source: str
    label: str | None = None
    record: bool = False


def wanted(name: str) -> bool:
    return is_content(name, PLAIN | STRUCTURED | {".org", ".adoc", ".tex", ".mdx", ".lst"})


def read(members: Iterable[Member], corpus: Text, log: ReadLog) -> Iterator[RawDocument]:
    blocks = _blocks(read_records(members, corpus, log), log)
    if corpus.characters:
        blocks = _first(blocks, corpus.characters)
    blocks, ahead = itertools.tee(blocks)
    opening = list(_first(ahead, _SAMPLE_CHARACTERS))
    del ahead  # or `tee` would keep every block for it
    log.running = corpus.layout == "running" or (corpus.layout == "auto" and _is_running(opening, corpus))
    log.separators = () if log.running else ("\n", "\n\n")
    for (_, source, label, record), group in itertools.groupby(blocks, lambda b: (b.number, *b[2:])):
        texts = (block.text for block in group)
        if log.running:
            documents = passages(lines_of(texts), corpus.passage_characters)
        else:
            documents = map(str.strip, texts if record else whole_lines_of(texts, limits.DOCUMENT, source))
        for document in documents:
            if document:
                yield RawDocument(document, source, label)
            else:
                log.drop("empty", source)


def is_list(text: str) -> bool:
    """Whether the lines are items, such as names or titles, and not verse or wrapped prose."""
    lines = [line.strip() for line in text.split("\n")]
    filled = [line for line in lines if line]
    lengths = sorted(map(len, filled))
    if len(filled) < 2 or sum(bool(_CLAUSE_END.search(line[-8:])) for line in filled) > len(filled) / 4:
        return False
    if statistics.fmean(len(line.split()) for line in filled) <= 3.5 and statistics.median(lengths) <= 30:
        return True
    wrapped = statistics.median(lengths) >= max(50, 0.8 * lengths[int(0.95 * len(lengths))])
    paragraphs = len(re.findall(r"\n\s*\n", text.strip())) > len(filled) / 50
    return not wrapped and not paragraphs and statistics.median(lengths) <= 120


def _is_running(opening: list[_Block], corpus: Text) -> bool:
    if opening and opening[0].record:
        return statistics.fmean(len(block.text) for block in opening) > corpus.passage_characters
    return not is_list("".join(block.text for block in opening))


def _blocks(items: Iterable[Record | Plain], log: ReadLog) -> Iterator[_Block]:
    for number, item in enumerate(items):
        if isinstance(item, Plain):
            yield from (_Block(number, text, item.member.name) for text in item.blocks)
        elif not (text := normalize(item.text)).strip():
            log.drop("empty", item.source)
        else:
            yield _Block(number, text.removesuffix("\n") + "\n", item.source, item.label, record=True)


def _first(blocks: Iterable[_Block], characters: int) -> Iterator[_Block]:
    for block in blocks:
        yield block._replace(text=block.text[:characters])
        if (characters := characters - len(block.text)) <= 0:
            return
