"""Source code in any language: one document a file, as it is written, labelled with its language."""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import PurePosixPath

from olai.corpus import limits
from olai.corpus.archives import Member
from olai.corpus.decoding import as_text, decode, joined
from olai.corpus.reading import RawDocument, ReadLog
from olai.schemas.corpus import Code

# Pygments also knows data, prose, settings and build files. These are its modules and names for them.
_NOT_CODE = {"configs", "console", "data", "diff", "make", "markup", "special", "textfmts", "XML", "DTD"}
# Several languages claim these endings, and Pygments would pick a rare one.
_USUAL = {
    **dict.fromkeys([".pl", ".pm", ".t"], "Perl"),
    **dict.fromkeys([".r", ".R"], "R"),
    ".fs": "F#",
    ".h": "C",
    ".sql": "SQL",
    ".v": "Verilog",
}


def wanted(name: str) -> bool:
    return language_of(PurePosixPath(name).suffix) is not None


def read(members: Iterable[Member], corpus: Code, log: ReadLog) -> Iterator[RawDocument]:
    for member in members:
        with log.passing_over(member.name, member.alone):
            blocks = as_text(decode(member.blocks(), member.name, corpus.encoding, log), member.name, log)
            language = language_of(PurePosixPath(member.name).suffix)
            yield RawDocument(joined(blocks, limits.DOCUMENT, member.name), member.name, language)


@cache
def language_of(ending: str) -> str | None:
    from pygments.lexers import find_lexer_class_for_filename

    if ending in _USUAL or not any(map(str.isalpha, ending)):
        return _USUAL.get(ending)
    lexer = find_lexer_class_for_filename(f"a{ending}") or find_lexer_class_for_filename(f"a{ending.lower()}")
    return str(lexer.name) if lexer and _NOT_CODE.isdisjoint((lexer.name, lexer.__module__.split(".")[-1])) else None
