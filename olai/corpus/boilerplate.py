"""Telling a Project Gutenberg work from what was wrapped around it, in the formats used since 1991."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator

_EDGE_PARAGRAPHS = 300  # more than any header or licence has
_CREDIT_PARAGRAPHS = 12
_LONGEST_PARAGRAPH_LINES = 200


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
  | \**\ *(?:The\ )?End\ of\ (?:th(?:e|is)\ )?(?:Project\ Gutenberg|E-?(?:text|book)\b)
  | Ende\ dieses\ (?:Proje[ck]t\ Gutenberg|Etextes) | Fin\ d[eu]\ (?:l.|ce\ )?Proje[ct]+\ Gutenberg
  | \**\ *START:\ FULL\ LICENSE | THE\ FULL\ PROJECT\ GUTENBERG\S*\ LICENSE
""")
_CREDIT = re.compile(
    r"""\W*(?:(?:this|the)\ )?(?:(?:e-?text|e-?book|file|text|html\ version|edition)\ (?:was\ |has\ been\ )?)?
        (?:produced|prepared|transcribed|scanned|digiti[sz]ed|typed|proofread|proofed|e-?text\ (?:created|entered))
        (?:\ and\ \w+)?\ (?:by|from)\b
      | \W*(?:credits?:|updated\ editions\ will|(?:this\ )?e-?text\ (?:was\ )?(?:created|provided|by)\b)
      | .*(?:distributed\s+proofread|pgdp\.net|internet\s+archive|archive\.org|google\s+(?:books|print))""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_MENTION = re.compile(r"project\s+gutenberg|gutenberg\.(?:org|net)|this\s+electronic\s+version\s+of")
_NOTICE = re.compile(r"<<THIS ELECTRONIC VERSION[^>]{0,1000}>>[ \t]*\n?")
_NOTE_START = _line(r"\*\ *[A-Z\ ]*NOTE\b.*\*\s*$")
_NOTE_END = _line(r"\*\ *END\ [A-Z\ ]*NOTE\ *\*")
_FIRST_LINE = _line(r"\W*(?:The\ |This\ is\ .{0,40})?Project\ Gutenberg")
# Every marker and notice holds one of these. Testing for them first spares most paragraphs the patterns.
_HINT = ("gutenberg", "small print", "etext", "e-text", "ebook", "e-book", "electronic", "full license", "note")

Drop = Callable[[str], None]


def is_gutenberg(opening: str) -> bool:
    return bool(_START.search(opening) or _FIRST_LINE.match(opening.lstrip()) or _NOTICE.search(opening))


def work(lines: Iterable[str], drop: Drop) -> Iterator[str]:
    """The paragraphs of the work, or of each work if several were joined, with the blank lines between them."""
    paragraphs = _paragraphs(lines)
    while opening := list(itertools.islice(paragraphs, _EDGE_PARAGRAPHS)):
        body = itertools.chain(_without_credits(_after_header(opening, drop), drop), paragraphs)
        yield from _trimmed(_until_footer(body, drop))
        following = next((paragraph for paragraph in body if _hints(paragraph) and _START.search(paragraph)), None)
        if following is None:
            return
        paragraphs = itertools.chain([following], body)


def _paragraphs(lines: Iterable[str]) -> Iterator[str]:
    """Each with the blank lines after it."""
    held: list[str] = []
    after_blank = False
    for line in lines:
        blank = line.isspace()
        if (after_blank and not blank) or len(held) >= _LONGEST_PARAGRAPH_LINES:
            yield "".join(held)
            held = []
        held.append(line)
        after_blank = blank
    if last := "".join(held).rstrip("\x1a"):  # the end-of-file mark of DOS
        yield last


def _hints(paragraph: str) -> bool:
    lowered = paragraph.lower()
    return any(hint in lowered for hint in _HINT)


def _after_header(opening: list[str], drop: Drop) -> list[str]:
    """What follows the last start marker that comes before any end marker: some files have two."""
    body = opening
    for index, paragraph in enumerate(opening):
        if markers := list(_START.finditer(paragraph)):
            body = [paragraph[markers[-1].end() :].partition("\n")[2], *opening[index + 1 :]]
        if body is not opening and _END.search(paragraph):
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
            begun = begun or bool(paragraph.strip() and not _MENTION.search(paragraph.lower()))
            yield paragraph


def _until_footer(paragraphs: Iterable[str], drop: Drop) -> Iterator[str]:
    note: list[str] = []  # an editor's note, held until its end shows that it is one
    for paragraph in paragraphs:
        if not note and not _hints(paragraph):
            yield paragraph
        elif end := _END.search(paragraph):
            yield from _without_notices([*note, paragraph[: end.start()]], drop)
            drop("footer")
            return
        elif note and _NOTE_END.search(paragraph):
            drop("notice")
            note = []
        elif 0 < len(note) < _CREDIT_PARAGRAPHS or (not note and _NOTE_START.match(paragraph)):
            note.append(paragraph)
        else:
            yield from _without_notices([*note, paragraph], drop)
            note = []
    yield from _without_notices(note, drop)


def _without_notices(paragraphs: list[str], drop: Drop) -> Iterator[str]:
    for paragraph in paragraphs:
        rest = _NOTICE.sub("", paragraph)  # it may touch lines of the work
        mention = _MENTION.search(rest.lower())
        if mention or rest != paragraph:
            drop("notice")
        if not mention and rest.strip():
            yield rest


def _trimmed(paragraphs: Iterable[str]) -> Iterator[str]:
    """Without the blank lines before the first paragraph and after the last."""
    previous = ""
    for paragraph in itertools.dropwhile(lambda paragraph: not paragraph.strip(), paragraphs):
        if previous:
            yield previous
        previous = paragraph
    if previous:
        yield previous.rstrip() + "\n"
