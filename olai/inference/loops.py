"""Keeping a sample out of loops: the more often a token has lately followed the same context, the less likely it is.

Tokens are held as the characters of a string, so that searching them is one call.
"""

from collections import Counter

import regex

from olai.inference.prompt import BY_LETTER
from olai.inference.stream import Floats
from olai.text.tokenizer import Tokenizer

REPEAT_COST = 2.0  # nats, for each time
CONTEXT_LETTERS = 24
CONTEXT_TOKENS = 6  # of a tokenizer with longer pieces
_CONTEXTS_REMEMBERED = 40
_REPEATS_INSIDE_A_WORD = 3  # leaving a loop there misspells the word, so it waits this long for a better place
_TWO_LETTERS = regex.compile(r"[\p{L}\p{M}]{2}")


class Loops:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._pieces = tokenizer.pieces
        self._context = CONTEXT_LETTERS if tokenizer.kind in BY_LETTER else CONTEXT_TOKENS
        self._recent = ""

    def resume(self, drawn: str) -> bool:
        """Start a burst, whose first step feeds the last of these tokens. Returns whether they end in a repeat."""
        recent = drawn[-_CONTEXTS_REMEMBERED * self._context :]
        self._recent = recent[:-1]
        return len(recent) > self._context and recent[-self._context :] in self._recent

    def discourage(self, logits: Floats, fed: int) -> None:
        before, self._recent = self._recent, self._recent + chr(fed)
        context, followers, at = self._recent[-self._context :], "", -1
        while (at := before.find(context, at + 1)) >= 0:
            followers += self._recent[at + len(context)]
        for follower, times in Counter(followers).items() if followers else ():
            inside_word = _TWO_LETTERS.match(self._pieces[fed][-1:] + self._pieces[ord(follower)][:1])
            if times >= _REPEATS_INSIDE_A_WORD or not inside_word:
                logits[ord(follower)] -= REPEAT_COST * times
