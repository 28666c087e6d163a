"""Tamil prosody within one foot: its letters, its units (asai), and the other ways in which it may be read.

A foot's *weights* have a character for each letter: `s` short, `l` long, `c` no vowel, `u` a consonant with short உ.
Its *units* have one for each asai: `N` for ner and `R` for nirai.
"""

import re
from functools import lru_cache
from typing import NamedTuple

SHORT_VOWELS = "அஇஉஎஒ"
VOWELS = f"{SHORT_VOWELS}ஆஈஊஏஐஓஔ"
CONSONANTS = "கஙசஞடணதநபமயரலவழளறனஜஶஷஸஹ"
AYTAM = "ஃ"
PULLI = "\u0bcd"

_HARD = "கசடதபற"
_SIGN_I, _SIGN_U = "\u0bbf", "\u0bc1"
_LONG = "ஆஈஊஏஓ\u0bbe\u0bc0\u0bc2\u0bc7\u0bcb"
_DIPHTHONGS = "ஐஔ\u0bc8\u0bcc"  # long in a foot's first letter only
_LETTER = re.compile(f"[{VOWELS}{AYTAM}]|[{CONSONANTS}][\u0bbe-\u0bc2\u0bc6-\u0bc8\u0bca-\u0bcd]?")
_UNIT = re.compile("[su][slu]|[slu]")


class Reading(NamedTuple):
    weights: str
    licences: int = 0

    @property
    def units(self) -> str:
        return units_of(self.weights)


@lru_cache(maxsize=1 << 14)
def letters_of(foot: str) -> tuple[str, ...]:
    """Empty unless the foot is all Tamil letters, and the first has a vowel."""
    letters = tuple(_LETTER.findall(foot))
    return letters if letters and "".join(letters) == foot and weight_of(letters[0]) != "c" else ()


def weight_of(letter: str, first: bool = False) -> str:
    last = letter[-1]
    if last in (PULLI, AYTAM):
        return "c"
    if last in _LONG or (first and last in _DIPHTHONGS):
        return "l"
    return "u" if last == _SIGN_U else "s"


@lru_cache(maxsize=1 << 14)
def weights_of(foot: str) -> str:
    return "".join(weight_of(letter, at == 0) for at, letter in enumerate(letters_of(foot)))


@lru_cache(maxsize=1 << 12)
def units_of(weights: str) -> str:
    return "".join("NR"[len(unit) - 1] for unit in _UNIT.findall(weights))


def fits(weights: str, last: bool) -> bool:
    """Whether these weights make one of a venpa's first six feet, or its last."""
    units = units_of(weights)
    if last:
        return len(units) == 1 or (weights.endswith("u") and len(units_of(weights[:-1])) == 1)
    return len(units) == 2 or (len(units) == 3 and units[-1] == "N")


def link(units: str) -> str:
    """The unit with which the next foot must start."""
    return "R" if units in ("NN", "RN") else "N"


@lru_cache(maxsize=1 << 14)
def readings(foot: str, before_vowel: bool) -> tuple[Reading, ...]:
    """Every way to read a foot, the plain one first. There is none if it is not Tamil."""
    letters = letters_of(foot)
    found = _licensed(letters)
    if before_vowel and len(letters) > 1 and _is_hard_u(letters[-1]):
        found += [Reading(weights, licences + 1) for weights, licences in _licensed(letters[:-1])]
    return tuple(reading for reading in found if reading.units)


def _licensed(letters: tuple[str, ...]) -> list[Reading]:
    """One reading for each run of units and last weight, which is all that the rules can tell apart."""
    found = [Reading("")]
    for at, letter in enumerate(letters):
        choices = [weight_of(letter, at == 0), *_liberties(letters, at)]
        grown = [Reading(so_far + w, spent + (n > 0)) for so_far, spent in found for n, w in enumerate(choices)]
        kept: dict[tuple[str, str], Reading] = {}
        for reading in sorted(grown, key=lambda reading: reading.licences):
            kept.setdefault((reading.units[:5], reading.weights[-1:]), reading)
        found = list(kept.values())
    return found


def _liberties(letters: tuple[str, ...], at: int) -> list[str]:
    """What else a letter may weigh. An empty weight passes over it."""
    letter, following = letters[at], letters[at + 1][0] if at + 1 < len(letters) else " "
    if letter == AYTAM:
        return ["s"]
    if at and letter[0] in f"{_HARD}ம" and letter[-1] == _SIGN_I and following == "ய":
        return ["c"]
    lengthens = at > 0 and letter in SHORT_VOWELS and weight_of(letters[at - 1], first=True) == "l"
    merges = following in VOWELS and (letter[-1] == PULLI or _is_hard_u(letter))
    return [""] if lengthens or merges else []


def _is_hard_u(letter: str) -> bool:
    return letter[0] in _HARD and letter[-1] == _SIGN_U
