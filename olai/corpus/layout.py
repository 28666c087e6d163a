"""Where one document ends and the next begins in plain text: as the recipe says, or as the text's structure shows."""

import html
import itertools
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from olai.corpus import limits
from olai.corpus.reading import Piece, ReadLog
from olai.corpus.splitting import MIN_DOCUMENTS
from olai.schemas.corpus import Records
from olai.text.normalization import WORD


class Layout(NamedTuple):
    divider: re.Pattern[str] | None  # None for running text
    may_repeat: bool = False  # the documents may be parts of one work, such as stanzas, so no repeat is dropped
    marker: str = ""  # the divider, if it is more than space


RUNNING = Layout(None)
LINES = Layout(re.compile(r"\n"))
BLOCKS = Layout(re.compile(r"\n(?:[^\S\n]*+\n)+"))
_WIDE_BLOCKS = Layout(re.compile(r"\n(?:[^\S\n]*+\n){2,}"))
_END_OF_TEXT = re.compile(r"<\|(?:end|start|begin)_?of_?text\|>")
_RULE = re.compile(r"%|(?:[-=*_~#] *+){3,}")
_BREAK_TAG = r"(?i:</?br\s*/?>)"
_MAX_RULED_CHARACTERS = 1000  # on average
_REFRAIN_REACH = 50  # lines


def named(corpus: Records) -> Layout | None:
    if corpus.separator:
        return Layout(re.compile(re.escape(corpus.separator)), marker=corpus.separator.strip())
    return {"running": RUNNING, "items": LINES, "blocks": BLOCKS}.get(corpus.layout)


def guess(text: str, is_verse: bool = False) -> Layout:
    """Running text, which keeps everything, unless structure shows documents. Verse is always divided."""
    lines = [line.strip() for line in text.split("\n") if line and not line.isspace()]
    blocks = _blocks_of(text, BLOCKS)
    if not lines:
        return RUNNING
    if marked := _marked(text, lines, blocks, is_verse):
        return marked
    has_gaps, has_refrains = len(blocks) > max(len(lines) / 50, 5), _has_refrains(lines)
    if is_verse:
        poems = len(_blocks_of(text, _WIDE_BLOCKS))
        if MIN_DOCUMENTS <= poems <= len(blocks) / 1.5 and poems >= len(blocks) / 50:  # narrow gaps divide stanzas
            return _WIDE_BLOCKS
        if has_gaps or len(blocks) >= MIN_DOCUMENTS:
            return BLOCKS._replace(may_repeat=True)
        return LINES._replace(may_repeat=has_refrains)
    if statistics.fmean(len(WORD.findall(line)) for line in lines[:: len(lines) // 2000 + 1]) <= 2 and not has_refrains:
        return LINES
    if _is_wrapped(lines):
        return RUNNING
    if len(blocks) >= MIN_DOCUMENTS and _are_regular(blocks):
        return BLOCKS._replace(may_repeat=True)
    longest_bytes = 300 if not has_gaps else 120 if len(blocks) == len(lines) else 0  # or a line is a paragraph
    is_long = _percentile([len(line.encode()) for line in lines], 95) > longest_bytes
    runs_on = sum(line.endswith((",", "，")) for line in lines) > len(lines) / 10
    return RUNNING if is_long or has_refrains or runs_on else LINES


def divided(pieces: Iterable[Piece], layout: Layout, log: ReadLog) -> Iterator[Piece]:
    """The documents of each text. With no divider, the pieces as they are."""
    if layout.divider is None:
        yield from pieces
        return
    for (source, number), group in itertools.groupby(pieces, lambda piece: (piece.source, piece.number)):
        held = ""
        for piece in itertools.chain(group, [None]):
            texts = layout.divider.split(held + piece.text) if piece else [held, ""]
            limits.DOCUMENT.check(len(held := texts.pop()), source)
            filled = [text for text in texts if text and not text.isspace()]
            if piece and layout.marker:
                log.drop(f"separator {layout.marker}", source, len(texts))
            elif piece and layout.divider is LINES.divider:
                log.drop("empty", source, len(texts) - len(filled))
            for text in filled:
                own = text if piece and not layout.marker else text.strip("\n")
                yield Piece(own, source, number, None, True, layout.may_repeat)


def trimmed(text: str, source: str, log: ReadLog) -> str:
    """Without the space around it. Lines that are all indented stay so."""
    if (inner := text.strip()) == text:
        return text
    if "\n" in inner and not re.search(r"\n\S", inner):
        start = len(text) - len(text.lstrip())
        inner = text[text.rfind("\n", 0, start) + 1 : start] + inner
    log.change("space around a document removed", source, bool(inner) and inner != text)
    return inner


def with_line_breaks(text: str, marks: Sequence[str], source: str, log: ReadLog) -> str:
    if marks:
        text, count = _break_pattern(tuple(marks)).subn("\n", text)
        log.change("mark made a line break", source, count)
        if count and "<br>" in marks and "&" in text:
            text = html.unescape(text)
    return text


def mention_marks(documents: Sequence[str], corpus: Records, log: ReadLog) -> None:
    """Marks are text unless the recipe says otherwise. Tell the user of one that most documents have."""
    for mark in () if corpus.line_breaks else ("<br>", "\\n", "$"):
        if 2 * sum(bool(_break_pattern((mark,)).search(text)) for text in documents[:100]) > len(documents[:100]):
            log.notes["marks"] = f"Most texts hold {mark}. If it is a line break: --set 'corpus.line_breaks={mark}'"


@cache
def _break_pattern(marks: tuple[str, ...]) -> re.Pattern[str]:
    spellings = "|".join(_BREAK_TAG if mark == "<br>" else re.escape(mark.strip(" ") or mark) for mark in marks)
    return re.compile(f"(?:(?<! ) +)?(?:{spellings}) *\n?")


def _marked(text: str, lines: list[str], blocks: list[str], is_verse: bool) -> Layout | None:
    """A language model's end-of-text token, or a rule in regular use between texts too short to be scenes."""
    tokens = _END_OF_TEXT.findall(text)
    if len(tokens) >= MIN_DOCUMENTS or (tokens and any(map(_END_OF_TEXT.fullmatch, lines))):
        return Layout(_END_OF_TEXT, marker=tokens[-1])
    rules = Counter(filter(_RULE.fullmatch, lines))
    for rule, count in rules.most_common(1):
        divider = re.compile(rf"(?m)^[ \t]*+{re.escape(rule)}[ \t]*$")
        fewest = max(MIN_DOCUMENTS, len(blocks) / 50, 0 if is_verse else len(text) / _MAX_RULED_CHARACTERS)
        # Rules that underline headings or draw tables vary, or stand in a few places.
        is_regular = count >= 0.9 * rules.total() and 3 * max(map(len, divider.split(text))) < len(text)
        is_within_blocks = len(blocks) >= MIN_DOCUMENTS and _common_start(blocks) not in ("", f"{rule}\n"[:2])
        if count + 1 >= fewest and is_regular and not is_within_blocks:  # in ABC tunes, % is a comment
            return Layout(divider, marker=rule)
    return None


def _blocks_of(text: str, layout: Layout) -> list[str]:
    assert layout.divider
    return layout.divider.split(text.strip())


def _are_regular(blocks: list[str]) -> bool:
    """Most have one number of lines, as haiku do, or nearly all begin alike, as tunes in ABC do."""
    [(breaks, same_size)] = Counter(block.count("\n") for block in blocks).most_common(1)
    return (breaks > 0 and same_size >= 0.6 * len(blocks)) or bool(_common_start(blocks))


def _common_start(blocks: list[str]) -> str:
    starts = Counter(block.lstrip()[:2] for block in blocks if "\n" in block)
    return next((start for start, count in starts.most_common(1) if count >= 0.8 * len(blocks)), "")


def _is_wrapped(lines: list[str]) -> bool:
    lengths = list(map(len, lines))
    width = _percentile(lengths, 95)
    return width <= 100 and statistics.median(lengths) >= max(50, 0.8 * width)


def _has_refrains(lines: list[str]) -> bool:
    """Whether phrases, or pairs of lines, come again soon. In a list, a repeat is short, adjacent or far away."""
    last_seen: dict[str, int] = {}
    repeats = 0
    for number, (previous, line) in enumerate(itertools.pairwise(["", *lines])):
        phrase = line if len(line.split()) > 2 else f"{previous}\n{line}"
        repeats += line != previous and number - last_seen.get(phrase, -_REFRAIN_REACH) < _REFRAIN_REACH
        last_seen[phrase] = number
    return repeats > max(0.03 * len(lines), 2)


def _percentile(values: list[int], percent: int) -> int:
    return sorted(values)[len(values) * percent // 100]
