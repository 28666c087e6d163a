"""What an LSTM cell might keep track of. Each gives, for each letter, how things stand once it has been read."""

from collections.abc import Callable, Sequence
from itertools import accumulate

import regex

Feature = Callable[[Sequence[str]], list[int]]

# A quotation may run over lines, but not paragraphs. A quote mark as a character literal opens none.
_QUOTED = regex.compile(
    r"""'\\?"'(*SKIP)(*FAIL)|"(?:[^"\\\n]|\\.|\n(?!\n))*+"|“[^“”]*”|„[^„“]*“|«[^«»\n]*»|「[^「」]*」"""
)
_BRACKETS = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)


def line_position(letters: Sequence[str]) -> list[int]:
    return _running(letters, lambda count, letter: 0 if letter == "\n" else count + 1)


def word_position(letters: Sequence[str]) -> list[int]:
    return _running(letters, lambda count, letter: count + 1 if letter[0].isalnum() else 0)


def in_quotes(letters: Sequence[str]) -> list[int]:
    inside = [0] * len(letters)
    for found in _QUOTED.finditer("".join(letter[0] for letter in letters)):
        inside[found.start() : found.end() - 1] = [1] * (len(found[0]) - 1)
    return inside


def bracket_depth(letters: Sequence[str]) -> list[int]:
    unquoted = ["" if quoted else letter for letter, quoted in zip(letters, in_quotes(letters), strict=True)]
    return _running(unquoted, lambda depth, letter: max(depth + _BRACKETS.get(letter, 0), 0))


def _running(letters: Sequence[str], after: Callable[[int, str], int]) -> list[int]:
    return list(accumulate(letters, after, initial=0))[1:]


FEATURES: dict[str, Feature] = {
    "Position in the line": line_position,
    "Inside quotes": in_quotes,
    "Bracket depth": bracket_depth,
    "Position in the word": word_position,
}
