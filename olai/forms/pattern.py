"""A user's regular expression or grammar as a form. llguidance matches it."""

import re
import time
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from olai.forms import Budget, Description, Example, Lexicon
from olai.schemas.errors import BadRequest
from olai.schemas.sampling import Constraints
from olai.text.tokenizer import utf8

if TYPE_CHECKING:
    from llguidance import LLMatcher, LLTokenizer

Answer = TypeVar("Answer")

_END = 256  # the matcher's tokens are the bytes, in which it reads all text, then this, and then the version's pieces
_NO_FORCING = '\n%llguidance {"no_forcing": true}\n'  # or it spells out a literal of any length before the first mask
# The matcher gains processor time with each call, and saves up to a limit. A usual call takes 1 to 100 microseconds.
_SAVED_SECONDS, _SECONDS_PER_CALL, _SECONDS_PER_PIECE = 0.5, 3e-4, 5e-8
# Compiling cannot be stopped, and its one unmetered step is folding a class's case: up to 10 ms for each.
_IGNORES_CASE, _CLASS, _MAX_FOLDED_CLASSES = (
    re.compile(r"\(\?[a-zA-Z]*i|/[msux]*i[msux]*\b"),
    re.compile(r"\[|\\[pP]"),
    32,
)


class PatternMask(NamedTuple):
    form: "PatternForm"
    matcher: "LLMatcher"
    cost: float = 0.0

    @property
    def done(self) -> bool:
        return self.matcher.is_stopped()

    def after(self, piece: str) -> "PatternMask | None":
        if not piece:
            return self if self.matcher.is_accepting() else None
        matcher, data = self.matcher.deep_copy(), list(utf8(piece))
        taken = self.form.timed(matcher, lambda: matcher.try_consume_tokens(data))
        return PatternMask(self.form, matcher) if taken == len(data) else None

    def forbidden(self) -> NDArray[np.bool_]:
        """Of all the version's tokens at once. It says nothing of those that have no text."""
        matcher = self.matcher.deep_copy()  # where nothing can follow, asking leaves it in error
        if not (bias := self.form.timed(matcher, matcher.compute_logit_bias)):
            return self.form.has_text
        found: NDArray[np.bool_] = (np.frombuffer(bias, np.uint8)[_END + 1 :] == 0) & self.form.has_text
        return found


class PatternForm:
    """The whole text matches, its prompt included. One serves one job, whose use of time it counts."""

    closing = ""
    tolerance = float("inf")
    approval = "It matches."
    lines_are_passages = False

    def __init__(self, constraints: Constraints, pieces: tuple[str, ...] = ()) -> None:
        from llguidance import LLMatcher, LLParserLimits, regex_to_lark

        self.refusal: str | None = None
        """Set once it has proved too costly. Nothing matches from then on."""
        self._constraints, self._seconds_left = constraints, _SAVED_SECONDS
        vocabulary, self.has_text = _vocabulary(pieces)
        if constraints.pattern is not None:
            self._noun, lark = "pattern", f"start: /{regex_to_lark(constraints.pattern, use_ascii='')}/"
            advice = "Give a regular expression with no look-around and no back-references."
        else:
            self._noun, lark = "grammar", constraints.grammar or ""
            lark = f"start: %json {lark.lstrip()}" if lark.lstrip().startswith("{") else lark
            advice = "Give a Lark grammar with a rule named start, or a JSON Schema."
        if _IGNORES_CASE.search(lark) and len(_CLASS.findall(lark)) > _MAX_FOLDED_CLASSES:
            problem = f"The {self._noun} is too costly: it ignores case, and has over {_MAX_FOLDED_CLASSES} classes."
            raise BadRequest(f"{problem} Spell out both cases, as in [a-zA-Z].")
        matcher = LLMatcher(vocabulary, lark + _NO_FORCING, log_level=0, limits=LLParserLimits(verbose_errors=False))
        if matcher.is_error():
            raise BadRequest(f"The {self._noun} cannot be used: {_cause(matcher)}. {advice}")
        self._start = PatternMask(self, matcher)

    def timed(self, matcher: "LLMatcher", call: Callable[[], Answer]) -> Answer | None:
        if self.refusal:
            return None
        started, answer = time.thread_time(), call()
        gained = _SECONDS_PER_CALL + _SECONDS_PER_PIECE * len(self.has_text) - (time.thread_time() - started)
        self._seconds_left = min(self._seconds_left + gained, _SAVED_SECONDS)
        if self._seconds_left < 0 or (matcher.is_error() and "NoExtension" not in matcher.get_error()):
            self.refusal = f"The {self._noun} is too costly to match. Give it fewer repeats within repeats."
        return None if self.refusal else answer

    def mask(self, prompt: str, budget: Budget, label: str | None = None) -> PatternMask:
        mask = self._read(prompt)
        if mask and (mask.after("") or not mask.forbidden()[self.has_text].all()):
            return mask
        if mask:
            problem = f"This version has no token that the {self._noun} allows next. Keep to the corpus's characters."
        else:
            problem = (
                f"The {self._noun} is of the whole text, and allows none that starts {prompt!r:.80}. Change either."
            )
        raise BadRequest(self.refusal or problem)

    def check(self, text: str) -> str | None:
        return None if (mask := self._read(text)) and mask.after("") else f"It does not match the {self._noun}."

    def describe(self, text: str) -> Description:
        fresh = PatternForm(self._constraints)
        fault = fresh.check(text)
        return Description([], [fresh.refusal or fault] if fault else [], {})

    def lay_out(self, prompt: str, completion: str) -> str:
        """A sample that has run out of tokens is cut back to where it last matched."""
        if not self.check(prompt + completion):
            return completion
        mask, end = self._read(prompt), len(completion)
        for at, character in enumerate(completion, 1):
            if (mask := mask and mask.after(character)) and mask.after(""):
                end = at
        return completion[:end]

    def is_trivial(self, text: str) -> bool:
        return not text

    def context(self, prompt: str) -> str:
        return prompt

    def trim(self, text: str) -> str:
        return text

    def examples(self, document: str) -> list[str]:
        return [document]

    def passages(self, document: str) -> list[str]:
        return []

    @staticmethod
    def learn(documents: Iterable[Example], min_count: int) -> Lexicon:
        return {}

    def _read(self, text: str) -> PatternMask | None:
        return self._start.after(text) if text else self._start


class _Tokens:
    """As llguidance takes a tokenizer."""

    eos_token_id, bos_token_id = _END, None

    def __init__(self, pieces: tuple[str, ...]) -> None:
        self.tokens = [*(bytes([byte]) for byte in range(_END)), *(utf8(piece) or b"<end>" for piece in ("", *pieces))]
        self.special_token_ids = [_END + at for at, piece in enumerate(("", *pieces)) if not piece]

    def __call__(self, text: bytes) -> list[int]:
        return list(text)


@lru_cache(maxsize=16)
def _vocabulary(pieces: tuple[str, ...]) -> tuple["LLTokenizer", NDArray[np.bool_]]:
    from llguidance import LLTokenizer, TokenizerWrapper

    return LLTokenizer(TokenizerWrapper(_Tokens(pieces)), slices=[]), np.array([*map(bool, pieces)], bool)


def _cause(matcher: "LLMatcher") -> str:
    """One line of an error that also quotes the grammar."""
    first, *others = matcher.get_error().splitlines()
    return next((line.removeprefix("error: ") for line in others if line.startswith("error: ")), first)[:300].rstrip(
        "."
    )
