"""Telling a Project Gutenberg work from what was wrapped around it, in the formats used since 1991."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator

_EDGE_PARAGRAPHS = 300  # more than any header or licence has
_HEADER_CHARACTERS = 50_000
_CREDIT_PARAGRAPHS = 12
_RESUMING_PARAGRAPHS = 20
_NOTICE_LINES = 12
_MAX_PARAGRAPH_LINES = 200


def _line(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"^[ \t]*+(?:{pattern})", re.IGNORECASE | re.MULTILINE | re.VERBOSE)


_START = _line(r"""
    \*{3}\ ?START\ OF\ (?:TH(?:E|IS)\ )?(?:COPYRIGHTED\ )?PROJECT\s+GUTENBERG(?:[^*]{0,400}\*{3,}|.*)
  | \*?\ ?END\*?\ ?THE\ SMALL\ PRINT.*
  | \*+\ *SMALL\ PRINT!\ FOR\ .*(?:\n\["Small\ Print.*)?
  | To\ contact\ Project\ Gutenberg\ of\ Australia.*
""")
_END = _line(r"""
    \*{3}\ ?END\ OF\ (?:TH(?:E|IS)\ )?(?:COPYRIGHTED\ )?PROJECT\s+GUTENBERG
  | \**\ *START:\ FULL\ LICENSE | THE\ FULL\ PROJECT\ GUTENBERG\S*\ LICENSE
""")
# Collections have one of these after each work, so it ends the text only if no more of a work follows.
_SIGN_OFF = _line(r"""
    \W{0,5}(?:The\ )?End\ of\ (?:th(?:e|is)\ )?(?:is\ )?(?:COPYRIGHTED\ )?(?:Project\s+Gutenberg|E-?text\b)
  | Ende\ dieses\ (?:Proje[ck]t\ Gutenberg|Etextes) | Fin\ d[eu]\ (?:l.|ce\ )?Proje[ct]+\ Gutenberg
  | \*+\ ?START\*+THE\ SMALL\ PRINT
""")
_CREDIT = re.compile(
    r"""\W*(?:(?:this|the)\ )?(?:(?:e-?text|e-?book|file|text|html\ version|edition)\ (?:was\ |has\ been\ )?)?
        (?:produced|prepared|transcribed|scanned|digiti[sz]ed|typed|proofread|proofed|e-?text\ (?:created|entered))
        (?:\ and\ \w+)?\ (?:by|from)\b
      | \W*(?:credits?:|updated\ editions\ will|(?:this\ )?e-?text\ (?:was\ )?(?:created|provided|by)\b)
      | .*(?:distributed\s+proofread|pgdp\.net|internet\s+archive|archive\.org|google\s+(?:books|print))""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_MENTION = re.compile(
    r"""proje[ck]?t[\s-]+gutenberg | gutenberg[\s-]+proje[ck]t | gutenberg(?:2000)?\.(?:org|net|de|spiegel)
      | this\s+electronic\s+version\s+of""",
    re.IGNORECASE | re.VERBOSE,
)
_LEGAL = re.compile(r"gutenberg|\be-?(?:text|book)|small print|donation", re.IGNORECASE)
_NOTICE = re.compile(r"<<THIS ELECTRONIC VERSION[^>]{0,1000}>>[ \t]*\n?")
_NOTE_START = _line(r"\*\ *[A-Z\ ]*NOTE\b.*\*\s*$")
_NOTE_END = _line(r"\*\ *END\ [A-Z\ ]*NOTE\ *\*")
# Every marker and notice holds one of these. Testing for them first spares most paragraphs the patterns.
_HINT = ("gutenberg", "small print", "etext", "e-text", "electronic", "full license")

Drop = Callable[[str], None]


def has_header(opening: str) -> bool:
    return _hints(opening[:_HEADER_CHARACTERS]) and bool(_START.search(opening, 0, _HEADER_CHARACTERS))


def work(lines: Iterable[str], drop: Drop) -> Iterator[str]:
    """The paragraphs of the work, or of each work if several were joined, with the blank lines between them."""
    paragraphs = _paragraphs(lines)
    while opening := list(itertools.islice(paragraphs, _EDGE_PARAGRAPHS)):
        body = itertools.chain(_without_credits(_after_header(opening, drop), drop), paragraphs)
        yield from _trimmed(_without_notices(_without_notes(_until_footer(body, drop), drop), drop))
        following = next((paragraph for paragraph in body if _hints(paragraph) and _START.search(paragraph)), None)
        if following is None:
            return
        paragraphs = itertools.chain([following], body)


def _paragraphs(lines: Iterable[str]) -> Iterator[str]:
    """Each with the blank lines after it, and no spaces at the ends of its lines."""
    held: list[str] = []
    after_blank = False
    for line in lines:
        blank = line.isspace()
        if (after_blank and not blank) or len(held) >= _MAX_PARAGRAPH_LINES:
            yield "".join(held)
            held = []
        held.append(line.rstrip(" \t\n") + "\n" if line.endswith((" \n", "\t\n")) else line)
        after_blank = blank
    if last := "".join(held).rstrip("\x1a"):  # the end-of-file mark of DOS
        yield last


def _hints(paragraph: str) -> bool:
    return any(map(paragraph.lower().__contains__, _HINT))


def _after_header(opening: list[str], drop: Drop) -> list[str]:
    """What follows the last start marker that comes before any end marker: some files have two."""
    body = opening
    for index, paragraph in enumerate(opening):
        if markers := list(_START.finditer(paragraph)):
            body = [paragraph[markers[-1].end() :].partition("\n")[2], *opening[index + 1 :]]
        if _END.search(paragraph) or (_SIGN_OFF.search(paragraph) and "SMALL PRINT" not in paragraph):
            break
    if body is not opening:
        drop("header")
    return body


def _without_credits(opening: list[str], drop: Drop) -> Iterator[str]:
    """Credits stand before the work. After its first words, only those that name an e-text are taken for such."""
    begun = False
    for index, paragraph in enumerate(opening):
        credit = index < _CREDIT_PARAGRAPHS and len(paragraph) < 1000 and _CREDIT.match(paragraph)
        if credit and not _END.search(paragraph) and (not begun or re.search(r"(?i)e-?text|proofread", paragraph)):
            drop("credit")
        else:
            begun = begun or bool(paragraph.strip() and not _MENTION.search(paragraph))
            yield paragraph


def _until_footer(paragraphs: Iterable[str], drop: Drop) -> Iterator[str]:
    after: list[str] | None = None  # what has followed a sign-off since the last sign of a footer or header
    for paragraph in paragraphs:
        hints = _hints(paragraph)
        if hints and (end := _END.search(paragraph) or _SIGN_OFF.search(paragraph)):
            if after is None:
                yield paragraph[: end.start()]
                drop("footer")
            if end.re is _END:
                return
            after = []
        elif after is None:
            yield paragraph
        elif hints and _START.search(paragraph):
            after = None
        elif _LEGAL.search(paragraph) or _CREDIT.match(paragraph[:1000]):
            after = []
        elif len(after := [*after, paragraph]) > _RESUMING_PARAGRAPHS:
            yield from after
            after = None


def _without_notes(paragraphs: Iterable[str], drop: Drop) -> Iterator[str]:
    """An editor's note has a starred line at each end. It is held until its end shows that it is one."""
    note: list[str] = []
    for paragraph in paragraphs:
        if note and _NOTE_END.search(paragraph):
            drop("notice")
            note = []
        elif 0 < len(note) < _CREDIT_PARAGRAPHS or (not note and _NOTE_START.match(paragraph)):
            note.append(paragraph)
        else:
            yield from (*note, paragraph)
            note = []
    yield from note


def _without_notices(paragraphs: Iterable[str], drop: Drop) -> Iterator[str]:
    for paragraph in paragraphs:
        rest = _without_mentions(_NOTICE.sub("", paragraph)) if _hints(paragraph) else paragraph
        if rest != paragraph:
            drop("notice")
        if rest.strip():
            yield rest


def _without_mentions(paragraph: str) -> str:
    """A short paragraph that names the publisher is a notice. A long one is the work, and loses only those lines."""
    while mention := _MENTION.search(paragraph):
        if paragraph.strip().count("\n") < _NOTICE_LINES:
            return ""
        paragraph = (
            paragraph[: paragraph.rfind("\n", 0, mention.start()) + 1] + paragraph[mention.end() :].partition("\n")[2]
        )
    return paragraph


def _trimmed(paragraphs: Iterable[str]) -> Iterator[str]:
    """Without the blank lines before the first paragraph and after the last."""
    previous = ""
    for paragraph in itertools.dropwhile(lambda paragraph: not paragraph.strip(), paragraphs):
        if previous:
            yield previous
        previous = paragraph
    if previous:
        yield previous.rstrip() + "\n"
