"""Where sentences end, in any script that marks it."""

from collections import Counter
from collections.abc import Sequence

import regex

_CLOSERS = r"""["'”’«»)\]_*」』）]*+"""
_NO_ABBREVIATION = r"(?<!\b(?:Mrs?|Ms|Dr|St|\p{Lu}))"
# A match stays one however the text goes on. `"Why?" she said.` is one sentence.
_END = rf"{_NO_ABBREVIATION}\.{_CLOSERS}(?=\s)|[!?…।॥؟]{_CLOSERS}(?=\s+[^\s\p{{Ll}}])|[。！？]{_CLOSERS}(?=.|\n)"
_SENTENCE_END = regex.compile(_END)
_MARK_AND_GAP = regex.compile(rf"(?=({_END})(\s*))[.।。]")
_LAST_BREAKS = regex.compile(r"(?r)\S(?=[^\S\n]*\n)"), regex.compile(r"(?r)\S(?=\s)")  # of a line, and of a word
_MAX_SENTENCE_CHARACTERS = 1000  # on average. Text with fewer full stops is not written in sentences
_MIN_PARAGRAPH_SHARE = 0.02  # of the full stops


def last_sentence_end(text: str, start: int = 0) -> int:
    """`start`, if no sentence ends after it."""
    return max((found.end() for found in _SENTENCE_END.finditer(text, start)), default=start)


def last_break(text: str) -> int:
    """The end of the last whole line or else word, for a text in which no sentence ends."""
    return next((found.end() for pattern in _LAST_BREAKS if (found := pattern.search(text))), len(text))


def usual_gap(texts: Sequence[str]) -> str:
    """What stands before a paragraph in these texts, or else before a sentence: a full stop and its white space."""
    gaps = Counter(found[0] + found[2] for text in texts for found in _MARK_AND_GAP.finditer(text))
    if not gaps or gaps.total() * _MAX_SENTENCE_CHARACTERS < sum(map(len, texts)):
        return ""
    usual = [gap for gap, count in gaps.most_common() if count >= _MIN_PARAGRAPH_SHARE * gaps.total()]
    return max(usual, key=lambda gap: min(gap.count("\n"), 2), default="")
