"""Real words as a form: those of the training text and of the base, whatever their case."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, Self

import regex

from olai.forms import BASE_WORDS, Budget, Description, Example, Form, Lexicon
from olai.text.normalization import SPACED_LETTER

OWN_WORDS = "words"
# Scripts without spaces have no words to spell. An apostrophe divides a word, as it does for the sample metrics.
_WORD = regex.compile(f"{SPACED_LETTER}+", regex.VERSION1)
_OPEN_WORD = regex.compile(rf"(?r){SPACED_LETTER}*\Z", regex.VERSION1)
_NAMED_FAULTS = 10


class WordMask(NamedTuple):
    words: list[str]  # sorted
    begun: str = ""  # the word being written
    is_typed: bool = False  # the prompt begins it as no known word does, so it is the user's to spell
    cost: float = 0.0
    done: bool = False

    def after(self, piece: str) -> Self | None:
        text = self.begun + piece.lower()
        begun = _OPEN_WORD.search(text)[0] if piece else ""
        closed = _WORD.findall(text.removesuffix(begun))
        if self.is_typed and not closed:
            return self
        if all(_next_word(self.words, word) == word for word in closed[self.is_typed :]) and self.can_start(begun):
            return type(self)(self.words, begun)
        return None

    def can_start(self, begun: str) -> bool:
        return _next_word(self.words, begun).startswith(begun)


class WordsForm:
    def __init__(self, lexicon: Lexicon) -> None:
        self._words = sorted([*lexicon.get(OWN_WORDS, ()), *lexicon.get(BASE_WORDS, ())])

    def mask(self, prompt: str, budget: Budget, label: str | None = None) -> WordMask | None:
        mask = WordMask(self._words, _OPEN_WORD.search(prompt.lower())[0])
        return mask._replace(is_typed=not mask.can_start(mask.begun)) if self._words else None

    def describe(self, text: str) -> Description:
        unknown = (word for word in _WORD.findall(text.lower()) if _next_word(self._words, word) != word)
        return Description([], [f"{word:.40} is no known word." for word in dict.fromkeys(unknown)][:_NAMED_FAULTS], {})

    @staticmethod
    def learn(documents: Iterable[Example], min_count: int) -> Lexicon:
        counts = Counter(word for document in documents for word in _WORD.findall(document.text.lower()))
        return {OWN_WORDS: sorted(word for word, count in counts.items() if count >= min_count)}


def _next_word(words: list[str], text: str) -> str:
    """The first in order that is not before the text."""
    at = bisect_left(words, text)
    return words[at] if at < len(words) else ""


FORM: type[Form] = WordsForm
