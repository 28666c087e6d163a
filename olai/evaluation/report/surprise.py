"""The same held-out lines under each variant, coloured by the bits that it spends on each letter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from olai.corpus.dataset import Dataset
from olai.evaluation.report.entry import Entry
from olai.evaluation.report.painting import SHADES, Run, Sheet, byte_ends, openings, paint, shades_of, token_ends
from olai.inference.bundle import Bundle

MOST_VARIANTS = 4
_MOST_CHARACTERS, _FEWEST_CHARACTERS = 2000, 150
_DENSE_BITS = 3  # a letter
_WORK = 1_500_000_000  # multiplications in all: larger networks read less text


@dataclass(frozen=True)
class Surprise:
    variant: str
    runs: list[Run]
    bits: float
    """Spent on what is shown."""
    bits_per_shade: int
    """The same for all variants. A Tamil syllable or an ideograph says more than a Latin letter."""


def surprises(ranked: Sequence[Entry], dataset: Dataset) -> list[Surprise]:
    """For the best few variants and the worst, as far as the work allows."""
    chosen: list[Entry] = []
    work = 0
    for entry in [*ranked[: MOST_VARIANTS - 1], *ranked[MOST_VARIANTS - 1 :][-1:]]:
        if (work + entry.work_per_character) * _FEWEST_CHARACTERS <= _WORK:
            chosen.append(entry)
            work += entry.work_per_character
    characters = min(_WORK // max(work, 1), _MOST_CHARACTERS)
    if not (texts := openings(dataset, "test", characters, each=characters)):
        return []
    sheet = Sheet(texts)
    # Late lines, if they fill the space: the networks have the most to go on, and a file's imports are past.
    shown = sheet.best_lines(lambda lines: (lines.stop - lines.start) * (lines.start + 1))
    spent = {entry.name: sheet.lay_out(letter_bits(entry.bundle, sheet.documents))[shown] for entry in chosen}
    step = 1 + all(bits.mean() > _DENSE_BITS for bits in spent.values())
    return [
        Surprise(name, paint(sheet.letters[shown], shades_of(bits / step / SHADES)), float(bits.sum()), step)
        for name, bits in spent.items()
    ]


def letter_bits(bundle: Bundle, documents: Sequence[Sequence[str]]) -> list[NDArray[np.float64]]:
    """A token's bits are spread evenly over its bytes, so that tokenizers compare and no bit is lost."""
    encoded = [bundle.tokenizer.encode("".join(letters)) for letters in documents]
    found = []
    for letters, tokens, bits in zip(documents, encoded, bundle.scorer.token_bits(encoded), strict=True):
        ends, so_far = token_ends(bundle.tokenizer, tokens), bits[: len(tokens)].cumsum()
        found.append(np.diff(np.interp(byte_ends(letters), np.r_[0, ends], np.r_[0, so_far]), prepend=0))
    return found
