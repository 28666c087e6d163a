"""Heat maps of text, such as that of the bits which each variant spends on the same held-out lines.

A heat map is a list of runs of one shade. A run never ends inside a letter, which would part it from its signs.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from olai.evaluation.held_out import HeldOut
from olai.inference.bundle import Bundle
from olai.report.variant import ReportedVariant
from olai.schemas.dataset import Split
from olai.text.tokenizer import utf8

SHADES = 8
SHOWN_LETTERS, SHOWN_LINES = 420, 11
_MAX_DOCUMENTS = 200

# A grapheme, but Tamil's ligatures ksha and shri, which Unicode counts as two, are one.
LETTER = regex.compile(r"(?:க்(?=ஷ)|[ஸஶ]்(?=ரீ))?\X")

MAX_VARIANTS = 4
_MAX_SCORED_CHARACTERS, _MIN_SCORED_CHARACTERS = 2000, 150
_DENSE_BITS = 3  # a letter
_WORK = 1_500_000_000  # multiplications in all: larger networks read less text


class ShadedRun(NamedTuple):
    text: str
    shade: int


def shade(letters: Sequence[str], shades: Iterable[int]) -> list[ShadedRun]:
    pairs = groupby(zip(letters, shades, strict=True), key=lambda pair: pair[1])
    return [ShadedRun("".join(letter for letter, _ in run), shade) for shade, run in pairs]


def shades_of(shares: NDArray[np.floating]) -> list[int]:
    """From 0 for a share of 0 or less, to the deepest shade for 1 or more."""
    return [int(shade) for shade in np.clip(np.nan_to_num(shares) * SHADES, 0, SHADES - 1)]


def mark(text: str, spans: Sequence[Sequence[int]], max_letters: int) -> list[ShadedRun]:
    """Shade 1 for each letter that a span of characters touches. A longer text ends in an ellipsis."""
    letters = LETTER.findall(text)
    inside = np.zeros(len(text), bool)
    for start, end in spans:
        inside[start:end] = True
    starts = [0, *accumulate(map(len, letters[:max_letters]))]
    shades = np.logical_or.reduceat(inside[: starts[-1]], starts[:-1]).astype(int).tolist() if letters else []
    return shade(letters[:max_letters], shades) + [ShadedRun(" …", 0)] * (len(letters) > max_letters)


def document_starts(held_out: HeldOut, split: Split, characters: int, each: int) -> list[str]:
    """The starts of the split's first documents. Reading stops there, however large the dataset is."""
    texts: list[str] = []
    for document in held_out.documents(split):
        room = min(each, characters)
        texts.append(document.text if len(document.text) <= room else _cut(document.text[:room]))
        characters -= min(len(document.text), room)
        if characters < each // 8 + 1 or len(texts) == _MAX_DOCUMENTS:
            break
    return [text for text in texts if text]


def _cut(start: str) -> str:
    """Without its last line or, if that is most of it, its last letter: either may be incomplete."""
    lines = start.rpartition("\n")[0]
    return lines if 2 * len(lines) > len(start) else "".join(LETTER.findall(start)[:-1])


def byte_ends(parts: Iterable[str]) -> NDArray[np.intp]:
    return np.cumsum([len(utf8(part)) for part in parts], dtype=np.intp)


class Excerpts:
    """Several documents laid out as one text, of which a few lines are shown."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.documents: list[list[str]] = [LETTER.findall(text) for text in texts]
        self._gap = 1 + any("\n" in text for text in texts)
        self.letters = [letter for document in self.documents for letter in (*document, *"\n" * self._gap)]

    def lay_out(self, values: Iterable[NDArray[np.floating]]) -> NDArray[np.floating]:
        """From a value for each letter of each document, one for each of `letters`."""
        return np.concatenate([np.pad(own, (0, self._gap)) for own in values])

    def best_lines(self, interest: Callable[[slice], float]) -> slice:
        """From one document if any is long enough to fill the space, and otherwise from several in a row."""
        ends = [0, *accumulate(len(document) + self._gap for document in self.documents)]
        choices = [
            self._lines(at, end)
            for start, end in pairwise(ends)
            for at in range(start, end - self._gap)
            if end - start > SHOWN_LETTERS and (at == start or self.letters[at - 1] == "\n" != self.letters[at])
        ]
        return max(choices or [self._lines(start, ends[-1]) for start in ends[:-1]], key=interest)

    def _lines(self, start: int, end: int) -> slice:
        end = min(end, start + SHOWN_LETTERS)
        breaks = [at for at in range(start + 1, end) if self.letters[at] == "\n"][:SHOWN_LINES]
        return slice(start, breaks[-1] if breaks else end)


@dataclass(frozen=True)
class Surprise:
    variant: str
    runs: list[ShadedRun]
    bits: float
    """Spent on what is shown."""
    bits_per_shade: int
    """The same for all variants. A Tamil syllable or an ideograph says more than a Latin letter."""


def surprises(ranked: Sequence[ReportedVariant], held_out: HeldOut) -> list[Surprise]:
    """For the best few variants and the worst, as far as the work allows."""
    chosen: list[ReportedVariant] = []
    work = 0
    for variant in [*ranked[: MAX_VARIANTS - 1], *ranked[MAX_VARIANTS - 1 :][-1:]]:
        if (work + variant.work_per_character) * _MIN_SCORED_CHARACTERS <= _WORK:
            chosen.append(variant)
            work += variant.work_per_character
    characters = min(_WORK // max(work, 1), _MAX_SCORED_CHARACTERS)
    if not (texts := document_starts(held_out, "test", characters, each=characters)):
        return []
    excerpts = Excerpts(texts)
    # Late lines, if they fill the space: the networks have the most to go on, and a file's imports are past.
    shown = excerpts.best_lines(lambda lines: (lines.stop - lines.start) * (lines.start + 1))
    spent = {
        variant.name: excerpts.lay_out(letter_bits(variant.bundle, excerpts.documents))[shown] for variant in chosen
    }
    step = 1 + all(bits.mean() > _DENSE_BITS for bits in spent.values())
    return [
        Surprise(name, shade(excerpts.letters[shown], shades_of(bits / step / SHADES)), float(bits.sum()), step)
        for name, bits in spent.items()
    ]


def letter_bits(bundle: Bundle, documents: Sequence[Sequence[str]]) -> list[NDArray[np.float64]]:
    """A token's bits are spread evenly over its bytes, so that tokenizers compare and no bit is lost."""
    encoded = [bundle.tokenizer.encode("".join(letters)) for letters in documents]
    found = []
    for letters, tokens, bits in zip(documents, encoded, bundle.scorer.token_bits(encoded), strict=True):
        ends, so_far = bundle.tokenizer.byte_sizes(tokens).cumsum(), bits[: len(tokens)].cumsum()
        found.append(np.diff(np.interp(byte_ends(letters), np.r_[0, ends], np.r_[0, so_far]), prepend=0))
    return found
