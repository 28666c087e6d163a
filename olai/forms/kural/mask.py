"""The kural's metre as a mask. A prompt may use any licence; what is written after it scans with none."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple, Self

from olai.forms.kural.metre import CONSONANTS, VOWELS, Reading, fits, link, readings, units_of, weights_of
from olai.forms.kural.scansion import FEET, SHAPE

_ENDINGS = ["".join(weights) for size in range(3) for weights in product("sluc", repeat=size)]


class Preference(NamedTuple):
    """Words that the foot should be one of, and the cost in nats if it is not."""

    words: Sequence[str]  # sorted
    cost: float

    def holds(self, foot: str, whole: bool) -> bool:
        at = bisect_left(self.words, foot)
        return at < len(self.words) and (self.words[at] == foot if whole else self.words[at].startswith(foot))


class VenpaMask(NamedTuple):
    preferences_for: Callable[
        [tuple[str, ...], str], tuple[Preference, ...]
    ]  # from the feet so far and the units that may start
    by_character: bool  # otherwise a token brings whole letters, and no sign can follow it
    feet: tuple[str, ...] = ()
    foot: str = ""  # the one being written
    needs: tuple[str, str] = ("NR", "NR")  # the units that it may start with: if with a consonant, if with a vowel
    preferences: tuple[Preference, ...] = ()
    typed: bool = False  # all of the foot is from the prompt
    sealed: bool = False  # and so is something after it
    cost: float = 0.0
    done: bool = False

    def after(self, piece: str) -> Self | None:
        mask = self
        for character in piece or ".":
            if mask.done or not (grown := mask._add(character)):
                return None
            mask = grown
        return mask if self.by_character or not mask.foot or mask.can_grow(mask.foot, takes_sign=False) else None

    def close(self) -> Self | None:
        """On to the next foot, if this one is whole."""
        last = len(self.feet) == FEET - 1
        plain, vowel = self._links(False, last), self._links(True, last)
        if not (plain if last else vowel):
            return None
        feet, cost = (*self.feet, self.foot), self._update_preferences(self.foot, whole=True)[1]
        preferences = () if last else self.preferences_for(feet, vowel)
        return type(self)(
            self.preferences_for, self.by_character, feet, "", (plain, vowel), preferences, cost=cost, done=last
        )

    def can_grow(self, foot: str, takes_sign: bool = True) -> bool:
        """Whether a foot that starts so can fit here."""
        weights = weights_of(foot)
        if self.sealed or not weights:
            return False
        open_ended = takes_sign and foot[-1] in CONSONANTS
        return _can_fit(weights, open_ended, self.needs[foot[0] in VOWELS], len(self.feet) == FEET - 1)

    def _add(self, character: str) -> Self | None:
        if character == {SHAPE[0] - 1: "\n", FEET - 1: "."}.get(len(self.feet), " "):
            return self.close()
        if not self.can_grow(foot := self.foot + character):
            return None
        preferences, cost = self._update_preferences(foot, whole=False)
        return type(self)(self.preferences_for, self.by_character, self.feet, foot, self.needs, preferences, cost=cost)

    def _links(self, before_vowel: bool, last: bool) -> str:
        """The units that may start the next foot."""
        ways = readings(self.foot, before_vowel) if self.typed else [Reading(weights_of(self.foot))]
        need = self.needs[self.foot[:1] in VOWELS]
        return "".join(sorted({link(way.units) for way in ways if fits(way.weights, last) and way.units[0] in need}))

    def _update_preferences(self, foot: str, whole: bool) -> tuple[tuple[Preference, ...], float]:
        """The preferences that can still be met, and the cost once the others are charged."""
        kept, cost = [], self.cost
        for preference in self.preferences:
            if preference.holds(foot, whole):
                kept.append(preference)
            else:
                cost += preference.cost
        return tuple(kept), cost


@lru_cache(maxsize=1 << 14)
def _can_fit(weights: str, open_ended: bool, need: str, last: bool) -> bool:
    starts = [weights[:-1] + weight for weight in ("sluc" if weights[1:] else "slu")] if open_ended else [weights]
    starts = [start for start in starts if not start.endswith("ccc")]  # or a foot could go on for ever
    return any(fits(start + end, last) and units_of(start + end)[0] in need for start in starts for end in _ENDINGS)
