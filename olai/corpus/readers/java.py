"""Java: one document a file, labelled with its package."""

import itertools
import re
from collections.abc import Iterable, Iterator

from olai.corpus import limits
from olai.corpus.archives import Member
from olai.corpus.decoding import joined
from olai.corpus.formats import document_text
from olai.corpus.reading import RawDocument, ReadLog, UnusableFile
from olai.schemas.corpus import Java
from olai.text.java import COMMENT_OR_LITERAL, is_unclosed

_PACKAGE = re.compile(r"\bpackage\s++([\w$.\s]++);")
_DECLARATION = re.compile(r"\b(?:package|import|class|interface|enum|record|module|void)\s")
# Decoded text holds no NUL, so it can mark a comment's place and, doubled with a letter, a line end to be kept.
_GAP, _KEPT_NEWLINE = "\0g", "\0n"
_GAP_RUN = re.compile(r"\0g(?:[ \t]*+\0g)*+[ \t]*+")


def wanted(name: str) -> bool:
    return name.lower().endswith(".java")


def read(members: Iterable[Member], corpus: Java, log: ReadLog) -> Iterator[RawDocument]:
    for member in members:
        with log.passing_over(member.name, member.alone):
            source = joined(document_text(member, corpus.encoding, log), limits.DOCUMENT, member.name)
            document = clean(source, member.name, corpus)
            log.change("file without its comments or spare space", member.name, document.text != source)
            yield document


def clean(source: str, name: str, corpus: Java) -> RawDocument:
    parts = COMMENT_OR_LITERAL.split(source)  # code, token, code, …, code
    code = " ".join(parts[::2])
    _check(parts, code, name)
    parts[1::2] = [
        _GAP if token[0] == "/" and not corpus.comments else token.replace("\n", _KEPT_NEWLINE) for token in parts[1::2]
    ]
    lines = [_without_gaps(line) if _GAP in line else line.rstrip() for line in "".join(parts).split("\n")]
    kept = [line for line in lines if line or (line is not None and corpus.blank_lines)]
    package = _PACKAGE.search(code)
    label = "".join(package[1].split()) if package else None
    return RawDocument("\n".join(kept).strip("\n").replace(_KEPT_NEWLINE, "\n") + "\n", name, label)


def _without_gaps(line: str) -> str | None:
    """The line without its comments, or None if it held nothing else."""
    first, *rest = _GAP_RUN.split(line)
    for part in rest:
        # A comment separates tokens, so a space takes its place unless one is there or a bracket does the job.
        apart = not first or first[-1] in " \t([{" or part[:1] in ")]};,"
        first += part if apart else f" {part}"
    return first.rstrip() or None


def _check(parts: list[str], code: str, name: str) -> None:
    """Refuse what is cut short or is not Java, since comments cannot be told from code in it."""
    if not _DECLARATION.search(code):
        raise UnusableFile(
            "no code", f"{name} holds no Java declaration. Give --source .java files, or another recipe."
        )
    for index in itertools.compress(itertools.count(1, 2), map(is_unclosed, parts[1::2])):
        line = "".join(parts[:index]).count("\n") + 1
        problem = f"the comment or literal at line {line:,} never ends"
        raise UnusableFile("broken Java", f"{name} is truncated or is not Java: {problem}. Get a whole copy.")
    if unclosed := code.count("{") - code.count("}"):
        line = "".join(parts).rstrip().count("\n") + 1
        problem = f"at its end, line {line:,}, the braces are off by {abs(unclosed)}"
        raise UnusableFile("broken Java", f"{name} is truncated or is not Java: {problem}. Get a whole copy.")
