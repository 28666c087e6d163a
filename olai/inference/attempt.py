"""One attempt at one sample. It depends only on its job, its index and its number, never on the rest of the batch."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import regex

from olai.forms import Mask
from olai.forms.pattern import PatternMask
from olai.inference.job import WITHHELD, Finish, Sample, SamplingJob
from olai.inference.prompt import Branch
from olai.inference.stream import Floats
from olai.text.normalization import WORD_REST
from olai.text.sentences import last_break, last_sentence_end
from olai.text.tokenizer import BOUNDARY, BY_LETTER, Tokenizer

REPEAT_COST = 2.0  # nats, for each time
CONTEXT_LETTERS = 24
CONTEXT_TOKENS = 6  # of a tokenizer with longer pieces
_CONTEXTS_REMEMBERED = 40
_REPEATS_INSIDE_A_WORD = 3  # leaving a loop there misspells the word, so it waits this long for a better place
_TWO_LETTERS = regex.compile(r"[\p{L}\p{M}]{2}")

LAST_RESORT = 1000.0  # nats taken from a token that is chosen only if a form allows nothing else

MAX_ATTEMPTS = 20
_STRICT_ATTEMPTS = 10  # after these, any new text in form will do
_SENTENCE_ATTEMPTS = 8  # after these, running text in which no sentence ends will do
_FULL_LENGTH_ATTEMPTS = 3  # a long attempt uses up more of them: this many more at the full length
# A low temperature would only repeat a rejected attempt. So the temperature rises by this after each copy, and is
# at least this for each attempt.
TEMPERATURE_STEP = 0.1
MAX_RETRY_TEMPERATURE = 1.2


class RepeatPenalty:
    """Against loops: the more often a token has lately followed the same context, the less likely it is.

    Tokens are held as the characters of a string, so that searching them is one call.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._pieces = tokenizer.pieces
        self._context = CONTEXT_LETTERS if tokenizer.kind in BY_LETTER else CONTEXT_TOKENS
        self._recent = ""

    def resume(self, drawn: str) -> bool:
        """Start a burst, whose first step feeds the last of these tokens. Returns whether they end in a repeat."""
        recent = drawn[-_CONTEXTS_REMEMBERED * self._context :]
        self._recent = recent[:-1]
        return len(recent) > self._context and recent[-self._context :] in self._recent

    def apply(self, logits: Floats, fed: int) -> None:
        before, self._recent = self._recent, self._recent + chr(fed)
        context, followers, at = self._recent[-self._context :], "", -1
        while (at := before.find(context, at + 1)) >= 0:
            followers += self._recent[at + len(context)]
        for follower, times in Counter(followers).items() if followers else ():
            inside_word = _TWO_LETTERS.match(self._pieces[fed][-1:] + self._pieces[ord(follower)][:1])
            if times >= _REPEATS_INSIDE_A_WORD or not inside_word:
                logits[ord(follower)] -= REPEAT_COST * times


class SampleAttempt:
    def __init__(self, job: SamplingJob, index: int, number: int = 0, copies: int = 0) -> None:
        self.job, self.index, self.number, self._copies = job, index, number, copies
        self.generator = np.random.default_rng([job.seed, index, number])
        warmed = max(job.temperature + TEMPERATURE_STEP * copies, TEMPERATURE_STEP * number)
        self.temperature = max(job.temperature, min(warmed, MAX_RETRY_TEMPERATURE))
        self.branch = _choose(job.branches, self.temperature, self.generator)
        self.mask, self._owed = job.mask, self.branch.owed
        self.repeat_penalty = RepeatPenalty(job.tokenizer)
        self.drawn = ""  # a character for each token
        self.text = ""
        self.finish: Finish | None = None
        self._tolerance = job.form.tolerance * (number + 1) if job.form and number < _STRICT_ATTEMPTS else math.inf
        self._released = 0  # characters
        self._settled = 0  # characters that nothing to come can cut off
        self._is_whole = False  # nothing that the caller set has cut it short
        self._is_new = job.copy_check is None  # known to be no copy

    @property
    def last(self) -> int:
        """The symbol that the network reads next."""
        return ord(self.drawn[-1]) if self.drawn else self.branch.last

    def adjust_first_step(self, logits: Floats) -> None:
        """So that the sample is not empty, and spells the end of the prompt that is owed."""
        if self.branch.owed:
            allowed = logits[self.branch.allowed]
            logits -= 2 * LAST_RESORT
            logits[self.branch.allowed] = allowed
        if self.branch.last == BOUNDARY:
            logits[BOUNDARY] = -np.inf

    def needs_loop_check(self) -> bool:
        """Whether the coming burst is checked for loops at every step, which would slow a plain network."""
        return not self.job.request.raw and (self.repeat_penalty.resume(self.drawn) or self.job.always_check_loops)

    def choose_in_form(self, scores: Floats) -> int:
        """The best token that the form allows. The boundary, once the text is complete or the attempt is abandoned."""
        if self.mask is None or self.mask.done:
            return BOUNDARY
        pieces: Sequence[str] = self.job.pieces
        if self._owed:  # the mask has read that already, with the prompt
            pieces, self._owed = [piece.removeprefix(self._owed) or piece for piece in pieces], ""
        if self.job.ends_outside_pattern and _leaves(self.mask, pieces[int(scores.argmax())]):
            self.mask = None
            return BOUNDARY
        token, self.mask, overruled = best_allowed(scores, self.mask, pieces, pieces is self.job.pieces)
        self._tolerance -= overruled
        if self._tolerance < 0 or token == BOUNDARY:
            token, self.mask = BOUNDARY, None
        return token

    def extend(self, drawn: list[int]) -> None:
        job, before = self.job, len(self.text)
        drawn = drawn[: job.length - len(self.drawn)]
        if BOUNDARY in drawn:
            drawn, self.finish, self._is_whole = drawn[: drawn.index(BOUNDARY)], "stop", True
        added = "".join([job.pieces[token] for token in drawn])
        self.text += added if self.drawn else added.removeprefix(self.branch.owed)
        self.drawn += "".join(map(chr, drawn))
        if not job.form and (at := _first_stop(self.text, job.request.stop, before)) is not None:
            self._cut(at, "stop")
        unstopped = len(self.text) - _partial_stop(self.text, job.request.stop)
        self._settled = last_sentence_end(self.text[:unstopped], self._settled) if job.ends_at_break else unstopped
        if len(self.drawn) == job.length and not self.finish:
            self.finish, self._is_whole = "length", not job.request.length
            if job.ends_at_break:
                self._cut(self._settled or last_break(self.text), "stop" if self._settled else "length")
        if job.copy_check and not (self._is_new or job.form):
            # A vowel sign may yet join the last letter.
            self._is_new = job.copy_check.is_new(self.text[: max(self._settled - 1, 0)])

    def _cut(self, at: int, finish: Finish) -> None:
        sizes = (len(self.job.pieces[ord(token)]) for token in self.drawn)
        starts = accumulate(sizes, initial=-len(self.branch.owed))
        self.text, self.drawn = self.text[:at], self.drawn[: bisect_left([*starts], at)]
        self.finish, self._is_whole = finish, False

    def take_final_text(self, sample: Sample | None) -> str:
        """The text that has become final since the last call."""
        if sample:
            return sample.completion[self._released :]
        if self.job.form or not self._is_new:
            return ""
        start, self._released = self._released, self._settled
        return self.text[start : self._released]

    def outcome(self) -> "Sample | SampleAttempt":
        """The sample of a finished attempt, or the next attempt if this one is rejected."""
        form, prompt = self.job.form, self.job.request.prompt
        completion = form.lay_out(prompt, self.text) if form else self.text
        fault = form.check(prompt + completion) if form else None
        stop = _first_stop(completion, self.job.request.stop, 0) if self.job.unique else None  # the rest is cut off
        copied = self._is_copy(prompt, completion[:stop])
        trivial = form and self.number < _STRICT_ATTEMPTS and form.is_trivial(prompt + completion)
        unended = self.job.ends_with_sentence and self.finish == "length" and self.number < _SENTENCE_ATTEMPTS
        following = self.number + 1 + _FULL_LENGTH_ATTEMPTS * len(self.drawn) // self.job.length
        if (fault or copied or trivial or unended) and following < MAX_ATTEMPTS:
            return SampleAttempt(self.job, self.index, following, self._copies + copied)
        if copied:
            return Sample(prompt, "", "stop", WITHHELD)
        return self._sample(completion, fault)

    def _sample(self, completion: str, fault: str | None) -> Sample:
        """With a form, stop strings cut only the finished text, since its layout can change until then."""
        assert self.finish
        form, request, finish = self.job.form, self.job.request, self.finish
        advice = "a greater length" if finish == "length" else "another prompt"
        problem = fault and f"No attempt kept the form. In the last: {fault} Try {advice}."
        if form and (at := _first_stop(completion, request.stop, 0)) is not None:
            completion, finish = completion[:at], "stop"
            if not problem and form.check(request.prompt + completion):
                problem = "A stop string ended the sample before it was whole."
        return Sample(request.prompt, completion, finish, problem, len(self.drawn))

    def _is_copy(self, prompt: str, completion: str) -> bool:
        check, form = self.job.copy_check, self.job.form
        if check is None or self._is_new:
            return False
        is_whole = self._is_whole or bool(self.job.unique)
        if not form:
            return check.is_copy(prompt, completion, is_whole)
        typed = set(prompt.splitlines())  # a line that the user wrote is theirs to repeat
        lines = (prompt + completion).splitlines() if form.lines_are_passages else []
        return check.is_copy_in_form(prompt, completion, [line for line in lines if line not in typed], is_whole)


def _choose(branches: list[Branch], temperature: float, generator: np.random.Generator) -> Branch:
    if len(branches) == 1:
        return branches[0]
    return max(branches, key=lambda branch: branch.log_weight + temperature * generator.gumbel())


def _leaves(mask: Mask, piece: str) -> bool:
    """Running text has no end of its own. It ends where it is whole, and its next word or mark is forbidden."""
    return bool(mask.after("")) and not WORD_REST.fullmatch(piece[:1]) and not mask.after(piece)


def best_allowed(
    scores: Floats, mask: Mask, pieces: Sequence[str], are_whole: bool = True
) -> tuple[int, Mask | None, float]:
    """The same choice as masking every token, but the form is asked only about those that could still win.

    Returns the token, the mask after it, and by how much another token would have won without the mask.
    """
    unmasked = scores.item(scores.argmax())
    best, best_score, best_mask = BOUNDARY, -np.inf, None
    while (score := scores.item(token := int(scores.argmax()))) > best_score:
        scores[token] = -np.inf
        if (after := mask.after(pieces[token])) and (score := score - (after.cost - mask.cost)) > best_score:
            best, best_score, best_mask = token, score, after
        elif are_whole and isinstance(mask, PatternMask):  # a pattern may allow few of many, and can say which
            scores[mask.forbidden()], are_whole = -np.inf, False
    return best, best_mask, unmasked - best_score


def _first_stop(text: str, stops: tuple[str, ...], searched: int) -> int | None:
    """Where the stop string that is completed first begins. None lies whole in the first `searched` characters."""
    found = [(at + len(stop), at) for stop in stops if (at := text.find(stop, max(searched - len(stop), 0))) >= 0]
    return min(found)[1] if found else None


def _partial_stop(text: str, stops: tuple[str, ...]) -> int:
    """How many characters at the end could be the start of a stop string."""
    return max((size for stop in stops for size in range(1, len(stop)) if text.endswith(stop[:size])), default=0)
