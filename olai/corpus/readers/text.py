"""Any text: running, and cut into passages, or separate items such as lines, blocks or rows."""

import itertools
from collections.abc import Iterable, Iterator
from operator import attrgetter

from olai.corpus import layout
from olai.corpus.archives import Member
from olai.corpus.formats import PLAIN, STRUCTURED, SUBTITLES, Plain, is_content
from olai.corpus.passages import as_passages
from olai.corpus.reading import Piece, RawDocument, ReadLog, peek
from olai.corpus.records import read_records
from olai.corpus.splitting import MIN_DOCUMENTS, MIN_RUNNING_CHARACTERS
from olai.schemas.corpus import USUAL_PASSAGE_CHARACTERS, Text

_ENDINGS = PLAIN | STRUCTURED | SUBTITLES | {".org", ".adoc", ".tex", ".mdx", ".lst", ".abc"}


def wanted(name: str) -> bool:
    return is_content(name, _ENDINGS)


def read(members: Iterable[Member], corpus: Text, log: ReadLog) -> Iterator[RawDocument]:
    pieces = _pieces(members, corpus, log)
    if corpus.characters:
        pieces = _first(pieces, corpus.characters)
    opening, pieces = peek(_divided(pieces, corpus, log))
    log.running = log.guesses.setdefault("running", _is_running(opening, corpus))
    log.separators = () if log.running else ("\n", "\n\n")
    if corpus.line_breaks:
        pieces = (p._replace(text=layout.with_line_breaks(p.text, corpus.line_breaks, p.source, log)) for p in pieces)
    if log.running:
        yield from as_passages(_apart(pieces, log), corpus.passage_characters, log)
        return
    layout.mention_marks([piece.text for piece in opening], corpus, log)
    for whole, group in itertools.groupby(pieces, attrgetter("whole")):
        if not whole:
            yield from as_passages(group, corpus.passage_characters, log)
            continue
        for text, source, _, label, _, may_repeat in group:
            if document := layout.trimmed(text, source, log):
                yield RawDocument(document, source, label, None, may_repeat)
            else:
                log.drop("empty", source)


def _pieces(members: Iterable[Member], corpus: Text, log: ReadLog) -> Iterator[Piece]:
    for number, item in enumerate(read_records(members, corpus, log)):
        if not isinstance(item, Plain):
            yield Piece(item.text, item.source, number, item.label, True)
            continue
        if item.kind == "subtitles":
            log.guesses.setdefault("layout", layout.RUNNING)
        yield from (Piece(text, item.member.name, number) for text in item.blocks)


def _divided(pieces: Iterable[Piece], corpus: Text, log: ReadLog) -> Iterator[Piece]:
    """All the plain files have the layout of the first ones."""
    for whole, group in itertools.groupby(pieces, attrgetter("whole")):
        if whole:
            yield from group
            continue
        opening, plain = peek(group)
        if not (found := layout.named(corpus) or log.guesses.get("layout")):
            found = log.guesses["layout"] = _guess(opening, log)
        yield from layout.divided(plain, found, log)


def _guess(opening: list[Piece], log: ReadLog) -> layout.Layout:
    files = ["".join(piece.text for piece in group) for _, group in itertools.groupby(opening, attrgetter("number"))]
    found = layout.guess("\n\n".join(text.strip("\n") for text in files))
    if found is layout.RUNNING:
        log.notes["layout"] = "If each line or block stands alone, add --set corpus.layout=items, or =blocks"
    return found


def _is_running(opening: list[Piece], corpus: Text) -> bool:
    """Documents are cut into passages if they are long, or are too few to split and have enough text."""
    if corpus.layout != "auto" or not (opening and opening[0].whole):
        return corpus.layout in ("auto", "running")
    characters = sum(len(piece.text) for piece in opening)
    are_few = len(opening) < MIN_DOCUMENTS and characters >= MIN_RUNNING_CHARACTERS
    return are_few or characters > len(opening) * (corpus.passage_characters or USUAL_PASSAGE_CHARACTERS)


def _apart(pieces: Iterable[Piece], log: ReadLog) -> Iterator[Piece]:
    """Each whole document as a text of its own, which ends its last line so as not to run into the next."""
    for number, piece in enumerate(pieces, 1):
        if not piece.whole:
            yield piece
        elif piece.text.strip():
            log.change("line end added to a document", piece.source, not piece.text.endswith("\n"))
            yield piece._replace(text=piece.text.removesuffix("\n") + "\n", number=-number)
        else:
            log.drop("empty", piece.source)


def _first(pieces: Iterable[Piece], characters: int) -> Iterator[Piece]:
    for piece in pieces:
        yield piece._replace(text=piece.text[:characters])
        if (characters := characters - len(piece.text)) <= 0:
            return
