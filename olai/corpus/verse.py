"""Kurals: knowing one by its look, and setting it in two lines however a source spells the break."""

import html
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache

from olai.corpus import packaged
from olai.text.normalization import normalize

_BREAK_TAG = re.compile(r"</?br\s*/?>[ \t]*\n?[ \t]*", re.IGNORECASE)
_TAG = re.compile(r"</?(?:p|span|div|i|b|em|strong)\b[^<>]*>", re.IGNORECASE)
_DOLLAR = re.compile(r"\$(?!\s?\d)")
_MAX_LINE = 200  # a mark between longer stretches is part of prose

_TAMIL = re.compile(r"[\u0b80-\u0bff]")
_NOT_TAMIL = re.compile(r"[^\u0b80-\u0bff]+")
_NUMBERING = re.compile(r"^\W*\d+[.):\s]+|(?<=[\s.])[(\[]?\d+[)\]]?$")
_RUN_LETTERS = 5
_SHARED_RUNS = 0.35


def as_couplet(text: str) -> str:
    """Without tags, indentation or doubled spaces. Seven words with no break are broken after the fourth."""
    poem = _tidy(text)
    words = poem.split()
    return poem if "\n" in poem or len(words) != 7 else f"{' '.join(words[:4])}\n{' '.join(words[4:])}"


def _tidy(text: str) -> str:
    if "<" in text and _BREAK_TAG.search(text):
        text = html.unescape(_TAG.sub("", _BREAK_TAG.sub("\n", text)))
    text = normalize(text).replace("\xa0", " ").strip()
    lines = text.split("\n") if "\n" in text else _marked_lines(text)
    return "\n".join(" ".join(line.split()) for line in lines if line.strip())


def _marked_lines(text: str) -> list[str]:
    if "\t" in text:
        # Where single tabs stand between words, only a run of them is a break.
        tabs = r"\t+" if " " in text.replace(" \t", "").replace("\t ", "") and "\t\t" not in text else r"\t{2,}"
        lines = [line.replace("\t", " ") for line in re.split(tabs, text)]
    else:
        lines = text.split("\\n") if "\\n" in text else _DOLLAR.split(text)
    return lines if max(map(len, lines)) <= _MAX_LINE else [text]


def has_tamil(text: str) -> bool:
    return bool(_TAMIL.search(text))


def is_tamil(text: str) -> bool:
    return len(_TAMIL.findall(text)) > 0.7 * len("".join(text.split()))


def likeness(poems: Sequence[str]) -> float:
    """The share of the poems that look like kurals. It judges a field or a file, never a single couplet."""
    couplets = filter(is_tamil, map(as_couplet, filter(has_tamil, poems)))
    return sum(poem.count("\n") == 1 and 6 <= len(poem.split()) <= 10 for poem in couplets) / max(len(poems), 1)


def holds_couplets(text: str) -> bool:
    """Whether plain text is kurals, perhaps with headings or commentaries between them."""
    found = list(in_plain_text(text[:30_000])) if has_tamil(text[:30_000]) else []
    couplets = [poem for poem, is_couplet in found if is_couplet]
    return sum(map(_is_regular, couplets)) > 0.6 * len(couplets) and len(couplets) > 0.12 * len(found)


def in_plain_text(text: str) -> Iterator[tuple[str, bool]]:
    """Each couplet (True), and each line that is none, such as a heading or a commentary (False)."""
    for block in re.split(r"\n\s*\n", text):
        lines = [_tidy(_NUMBERING.sub("", line.strip())) for line in block.split("\n") if line.strip()]
        pairs = [f"{first}\n{second}" for first, second in zip(lines[::2], lines[1::2], strict=False)]
        if 2 <= len(lines) <= 3 and _could_be("\n".join(lines)) and len(lines[0].split()) > 2:
            yield "\n".join(lines), True
        elif len(lines) % 2 == 0 and all(map(_could_be, pairs)) and sum(map(_is_regular, pairs)) > 0.8 * len(pairs):
            yield from ((pair, True) for pair in pairs)
        else:
            yield from _among_other_lines(lines)


def _among_other_lines(lines: list[str]) -> Iterator[tuple[str, bool]]:
    index = 0
    while index < len(lines):
        first, second, third = (*lines[index : index + 3], "", "")[:3]
        pair = f"{first}\n{second}"
        irregular = _could_be(pair) and min(len(first.split()) - 1, len(second.split())) >= 2
        if _is_regular(pair) or (irregular and not _is_regular(f"{second}\n{third}")):
            yield pair, True
            index += 2
        else:
            yield as_couplet(first), "\n" in as_couplet(first) and _could_be(first)
            index += 1


def _could_be(poem: str) -> bool:
    return 5 <= len(poem.split()) <= 10 and all(map(is_tamil, poem.split("\n")))


def _is_regular(poem: str) -> bool:
    return [len(line.split()) for line in poem.split("\n")] == [4, 3] and _could_be(poem)


def chapter_of(couplet: str) -> str | None:
    """The chapter of one of the Thirukkural's couplets, in whichever edition's spelling."""
    runs, index = _letter_runs(couplet), _index()
    shared = Counter(number for run in runs for number in index.get(run, ()))
    count, number = max(((count, number) for number, count in shared.items()), default=(0, 0))
    return packaged.couplets()[number][1] if count > _SHARED_RUNS * len(runs) else None


def _letter_runs(couplet: str) -> set[str]:
    letters = _NOT_TAMIL.sub("", couplet)
    return {letters[start : start + _RUN_LETTERS] for start in range(len(letters) - _RUN_LETTERS + 1)}


@cache
def _index() -> dict[str, list[int]]:
    """The couplets in which each run of letters occurs."""
    index: dict[str, list[int]] = {}
    for number, (text, _) in enumerate(packaged.couplets()):
        for run in _letter_runs(normalize(text)):
            index.setdefault(run, []).append(number)
    return index
