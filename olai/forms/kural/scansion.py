"""Scanning a kural: naming its feet, and saying which rule fails where."""

from typing import NamedTuple

import regex

from olai.forms import Description, Part
from olai.forms.kural.metre import VOWELS, Reading, fits, letters_of, link, readings, weights_of
from olai.text.normalization import normalize

SHAPE = (4, 3)
FEET = sum(SHAPE)

_IGNORED = regex.compile(r"[\p{P}\p{Cf}]")
_TOO_LONG = regex.compile(r"(?<=\S{60})\S+")  # the rest of such a word is not read, and the word is no foot
_UNIT_NAMES = {"N": "ner", "R": "nirai"}
_STEMS = {"NN": "தேமா", "RN": "புளிமா", "NR": "கூவிளம்", "RR": "கருவிளம்"}
_FOOT_NAMES = _STEMS | {
    units + unit: f"{stem.removesuffix('ம்')}ங்{ending}"
    for units, stem in _STEMS.items()
    for unit, ending in (("N", "காய்"), ("R", "கனி"))
}
_LAST_FOOT_NAMES = {"N": "நாள்", "R": "மலர்", "NN": "காசு", "RN": "பிறப்பு"}
_KINDRED = ("அஆஐஔ", "இஈஎஏ", "உஊஒஓ")  # vowels that alliterate


class _Path(NamedTuple):
    """One reading of the feet so far. The best has the fewest faults, and then the fewest licences."""

    faults: int = 0
    licences: int = 0
    reading: Reading = Reading("")  # of the last foot
    fault: str = ""
    before: "_Path | None" = None

    def rank(self) -> tuple[int, int]:
        return self.faults, self.licences


def lines_of(text: str) -> list[list[str]]:
    """The feet of each line that has any, without punctuation."""
    lines = normalize(_IGNORED.sub("", text)).splitlines()
    return [feet for line in lines if (feet := _TOO_LONG.sub("…", line).split())]


def scan(text: str) -> Description:
    lines = lines_of(text)
    feet = [foot for line in lines for foot in line]
    parts = read_feet(lines, last=len(feet) - 1)
    faults = [part.fault for part in parts if part.fault]
    if (shape := tuple(map(len, lines))) != SHAPE:
        faults.insert(0, f"Shape: a kural has 4 + 3 feet, but this has {' + '.join(map(str, shape)) or 'none'}.")
    traits = {
        "shape": shape == SHAPE,
        "etukai": len(lines) > 1 and rhyme(lines[0][0], lines[1][0]),
        "monai": len(feet) > 2 and alliterate(feet[0], feet[2]),
    }
    return Description(parts, faults, traits)


def read_feet(lines: list[list[str]], last: int) -> list[Part]:
    """The reading with the fewest faults. `last` is the index of the foot that closes the poem."""
    placed = [(number, foot) for number, line in enumerate(lines, 1) for foot in line]
    paths = {"": _Path()}  # by the unit that must come next
    for at, (_, foot) in enumerate(placed):
        before_vowel = at + 1 == len(placed) or placed[at + 1][1][0] in VOWELS
        grown: dict[str, _Path] = {}
        for need, path in paths.items():
            for reading in readings(foot, before_vowel and at != last) or [Reading("")]:
                fault = _fault(reading, need, at == last)
                found = _Path(path.faults + bool(fault), path.licences + reading.licences, reading, fault, path)
                key = link(reading.units) if reading.units else ""
                grown[key] = min(grown.get(key, found), found, key=_Path.rank)
        paths = grown
    parts, path = [], min(paths.values(), key=_Path.rank)
    for at, (line, foot) in reversed(list(enumerate(placed))):
        located = f"Foot {at + 1}, {foot:.40}, {path.fault}." if path.fault else None
        parts.append(Part(line, foot, _name(path.reading, at == last), path.reading.units, located))
        path = path.before or path
    return parts[::-1]


def rhyme(one: str, other: str) -> bool:
    """Etukai: first letters of one length, and the same second letter."""
    return rhyme_of(one) is not None and rhyme_of(one) == rhyme_of(other)


def rhyme_of(foot: str) -> tuple[bool, str] | None:
    letters = letters_of(foot)
    return (weights_of(foot)[0] == "l", letters[1]) if len(letters) > 1 else None


def alliterate(one: str, other: str) -> bool:
    """Monai: the same consonant, or kindred vowels, at the start."""
    return one[0] == other[0] or any(one[0] in vowels and other[0] in vowels for vowels in _KINDRED)


def _fault(reading: Reading, need: str, last: bool) -> str:
    units = reading.units
    spelled = "-".join(_UNIT_NAMES[unit] for unit in units[:8])
    if not units:
        return "is not Tamil: a foot holds Tamil letters only, and the first has a vowel"
    if not fits(reading.weights, last):
        if last:
            return f"is {spelled}, but the last foot is one unit, or one unit and a consonant with உ"
        return f"is {spelled}, but a foot has two units, or three that end in ner"
    if need and units[0] != need:
        return f"starts with {_UNIT_NAMES[units[0]]}, but the link from the foot before needs {_UNIT_NAMES[need]}"
    return ""


def _name(reading: Reading, last: bool) -> str:
    return (_LAST_FOOT_NAMES if last and fits(reading.weights, last) else _FOOT_NAMES).get(reading.units, "")
