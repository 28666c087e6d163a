"""The line shapes of a corpus as a form, such as the five or seven characters of Tang verse.

A poem's shape is its text with `x` for each letter and `.` for each mark. The shapes that many poems have are kept.
"""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple, Self

import regex

from olai.forms import Budget, Description, Example, Form, Lexicon

_SIGNS, _LETTERS, _MARKS = map(regex.compile, (r"[\p{M}\u200c\u200d]", r"[\p{L}\p{N}]", r"[^x\s]"))
_END = "$"
_SHAPES = "shapes"  # in a lexicon, and after it a slash and a label for that label's
_MIN_POEMS = 2
_ENTRIES = 200  # a shape is listed once for each such part of the poems that has it
_REGULAR_SHARE = 0.5


class ShapeMask(NamedTuple):
    shapes: list[str]  # sorted
    begun: str = ""
    cost: float = 0.0  # the rarer the shapes that are left, the higher

    @property
    def done(self) -> bool:
        return self.begun.endswith(_END)

    def after(self, piece: str) -> Self | None:
        return self.starting(self.begun + (_shape_of_piece(piece) if piece else _END))

    def starting(self, begun: str) -> Self | None:
        left = bisect_left(self.shapes, begun + "\U0010ffff") - bisect_left(self.shapes, begun)
        return type(self)(self.shapes, begun, math.log(len(self.shapes) / left)) if left else None


class LinesForm:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon

    def mask(self, prompt: str, budget: Budget, label: str | None = None) -> ShapeMask | None:
        """Of the label's shapes, unless the prompt starts none of those."""
        choices = (self._lexicon.get(key) for key in (f"{_SHAPES}/{label}", _SHAPES)[label is None :])
        masks = (ShapeMask(shapes).starting(_shape(prompt)) for shapes in choices if shapes)
        return next(filter(None, masks), None)

    def describe(self, text: str) -> Description:
        is_known = any(
            _shape(text) + _END in shapes for key, shapes in self._lexicon.items() if key.startswith(_SHAPES)
        )
        return Description([], [] if is_known else ["Its lines have none of the corpus's shapes."], {})

    @staticmethod
    def learn(documents: Iterable[Example], min_count: int) -> Lexicon:
        counts = defaultdict[str, Counter[str]](Counter)
        for text, label in documents:
            for key in (_SHAPES, f"{_SHAPES}/{label}")[: 1 + bool(label)]:
                counts[key][_shape(text) + _END] += 1
        return {key: _listed(own, max(min_count, _MIN_POEMS)) for key, own in counts.items()}


def are_regular(texts: Sequence[str]) -> bool:
    """Whether most are poems of several lines, in a shape that others have too."""
    counts = Counter(_shape(text) for text in texts if "\n" in text.strip())
    return sum(count for count in counts.values() if count >= _MIN_POEMS) > _REGULAR_SHARE * len(texts)


def _listed(counts: Counter[str], min_count: int) -> list[str]:
    scale = min(_ENTRIES / counts.total(), 1)
    return sorted(shape for shape, count in counts.items() if count >= min_count for _ in range(round(count * scale)))


def _shape(text: str) -> str:
    return str(_MARKS.sub(".", _LETTERS.sub("x", _SIGNS.sub("", text))))


_shape_of_piece = lru_cache(maxsize=1 << 16)(_shape)

FORM: type[Form] = LinesForm
