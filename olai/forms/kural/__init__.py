"""The kural as a form: a venpa of four feet and three, by preference in real words and with rhyme."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from olai.forms import Budget, Description, Example, Lexicon, WholeForm
from olai.forms.kural.mask import Preference, VenpaMask
from olai.forms.kural.metre import fits, link, units_of, weights_of
from olai.forms.kural.scansion import FEET, SHAPE, alliterate, lines_of, read_feet, rhyme_of, scan
from olai.schemas.errors import BadRequest

# In nats: a token that gives up one of these is e^cost times less likely, at a temperature of 1.
NEW_WORD_COST = 4.0
NO_ETUKAI_COST = 5.0
NO_MONAI_COST = 1.5

_END = "."  # in a lexicon's key, in place of the unit that follows a word


class KuralForm:
    """Its lexicon lists words by their first unit and the one that must follow them, such as `NR` or `R.`."""

    closing = ""
    tolerance = math.inf  # any word that fits can follow any other
    approval = "It scans."
    lines_are_passages = True

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._words = lru_cache(maxsize=None)(self._merge)
        self._rhyming = lru_cache(maxsize=4096)(self._find_rhyming)
        self._alliterating = lru_cache(maxsize=None)(self._find_alliterating)

    def mask(self, prompt: str, budget: Budget, label: str | None = None) -> VenpaMask:
        lines = lines_of(prompt)
        feet = [foot for line in lines for foot in line]
        after = prompt[prompt.rfind(feet[-1][-1]) + 1 :] if feet else ""  # white space and punctuation
        _check_shape(lines, broken="\n" in after)
        # After the fourth foot a space is not enough, and after the last nothing has to come.
        closed = "\n" in after if len(feet) == SHAPE[0] else after[-1:].isspace() and len(feet) < FEET
        mask = VenpaMask(self._preferences, budget.by_character, preferences=self._preferences((), "NR"))
        for at, foot in enumerate(feet):
            mask = mask._replace(foot=foot, typed=True, sealed=at < len(feet) - 1 or bool(after))
            if not (whole := mask.close()) and not mask.can_grow(foot):
                faults = (part.fault for part in read_feet([feet[: at + 1]], last=FEET - 1) if part.fault)
                raise _refusal(next(faults, f"Foot {at + 1}, {foot:.40}, cannot be made whole."))
            if whole and (at < len(feet) - 1 or closed or (whole.done and after)):
                mask = whole
        return mask

    def check(self, text: str) -> str | None:
        return next(iter(scan(text).faults), None)

    def describe(self, text: str) -> Description:
        return scan(text)

    def is_trivial(self, text: str) -> bool:
        return False

    def context(self, prompt: str) -> str:
        return prompt.lstrip()

    def lay_out(self, prompt: str, completion: str) -> str:
        return completion

    def trim(self, text: str) -> str:
        return text

    def examples(self, document: str) -> list[str]:
        return [document]

    def passages(self, document: str) -> list[str]:
        return document.splitlines()

    @staticmethod
    def learn(documents: Iterable[Example], min_count: int) -> Lexicon:
        lexicon, counts = dict[str, set[str]](), Counter[str]()
        for document in documents:
            counts.update(feet := [foot for line in lines_of(document.text) for foot in line])
            for at, foot in enumerate(feet, 1):
                if fits(weights := weights_of(foot), last := at == len(feet)):
                    units = units_of(weights)
                    lexicon.setdefault(units[0] + (_END if last else link(units)), set()).add(foot)
        return {key: sorted(word for word in lexicon[key] if counts[word] >= min_count) for key in sorted(lexicon)}

    def _preferences(self, feet: tuple[str, ...], need: str) -> tuple[Preference, ...]:
        preferences = [Preference(self._words(need, _END if len(feet) == FEET - 1 else "NR"), NEW_WORD_COST)]
        if len(feet) == 2:
            preferences.append(Preference(self._alliterating(feet[0][0], need), NO_MONAI_COST))
        if len(feet) == SHAPE[0] - 1 and self._rhyming(feet[0], opening := units_of(weights_of(feet[0]))[0]):
            # Feet that rhyme start with the same unit, so the foot before the rhyme has to call for that one.
            preferences.append(Preference(self._words(need, opening), NO_ETUKAI_COST))
        if len(feet) == SHAPE[0]:
            preferences.append(Preference(self._rhyming(feet[0], need), NO_ETUKAI_COST))
        return tuple(preference for preference in preferences if preference.words)

    def _merge(self, firsts: str, followers: str) -> list[str]:
        return sorted(word for first in firsts for then in followers for word in self._lexicon.get(first + then, ()))

    def _find_rhyming(self, foot: str, need: str) -> list[str]:
        """A word that starts just as the foot does is an echo, not a rhyme."""
        if not (sound := rhyme_of(foot)):
            return []
        others = (word for word in self._words(need, "NR") if sound[1] in word[1:4] and word[:2] != foot[:2])
        return [word for word in others if rhyme_of(word) == sound]

    def _find_alliterating(self, initial: str, need: str) -> list[str]:
        return [word for word in self._words(need, "NR") if alliterate(initial, word)]


def _check_shape(lines: list[list[str]], broken: bool) -> None:
    """`broken`: the last of the lines has ended."""
    sizes = [len(line) for line in lines]
    ended = sizes if broken else sizes[:-1]
    if len(sizes) > len(SHAPE) or tuple(ended) != SHAPE[: len(ended)] or (sizes and sizes[-1] > SHAPE[len(sizes) - 1]):
        raise _refusal(f"A kural has 4 feet, a line break and 3 more, but this has {' + '.join(map(str, sizes[:9]))}.")


def _refusal(fault: str) -> BadRequest:
    return BadRequest(f"No kural starts with this prompt. {fault} Change the prompt, or use --raw to ignore the metre.")


FORM: type[WholeForm] = KuralForm
