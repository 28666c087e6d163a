"""One try at one sample. All that it does follows from its job, its index and its attempt, never from the batch."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from olai.inference.choice import LAST_RESORT, best_allowed
from olai.inference.job import Finish, Job, Sample
from olai.inference.loops import Loops
from olai.inference.stream import Floats
from olai.text.tokenizer import BOUNDARY

MOST_ATTEMPTS = 20
_CHOOSY_ATTEMPTS = 10  # after these, any new text in form will do
_FULL_LENGTH_ATTEMPTS = 3  # a long draft uses up more of them: this many more at the full length
# A cold network would only repeat a rejected draft, so the temperature rises by this after each copy, and is at least
# this for each attempt.
WARMING = 0.1
WARMEST = 1.2
_OVERLAP_CHARACTERS = 64  # of old text, looked at with the new for signs that it is no copy


class Draft:
    def __init__(self, job: Job, index: int, attempt: int = 0, copies: int = 0) -> None:
        self.job, self.index, self.attempt, self._copies = job, index, attempt, copies
        self.generator = np.random.default_rng([job.seed, index, attempt])
        warmed = max(job.temperature + WARMING * copies, WARMING * attempt)
        self.temperature = max(job.temperature, min(warmed, WARMEST))
        self.mask = job.mask
        self.loops = Loops(job.tokenizer)
        self.drawn = ""  # a character for each token
        self.text = ""
        self.finish: Finish | None = None
        self._tolerance = job.form.tolerance * (attempt + 1) if job.form and attempt < _CHOOSY_ATTEMPTS else math.inf
        self._released = 0  # characters
        self._original = job.memory is None  # known to be no copy

    @property
    def last(self) -> int:
        """The symbol that the network reads next."""
        return ord(self.drawn[-1]) if self.drawn else self.job.reader.last

    def begin(self, noise: Floats) -> None:
        """Change the noise of the first step, so that the sample is not empty and brings a space that is owed."""
        if self.job.reader.owes_space:
            noise[[not piece.startswith(" ") for piece in self.job.pieces]] -= LAST_RESORT
        if self.job.reader.last == BOUNDARY:
            noise[BOUNDARY] = -np.inf

    def watch(self) -> bool:
        """Whether the coming burst is checked for loops at every step, which would slow a plain network."""
        return not self.job.request.raw and (self.loops.resume(self.drawn) or self.job.always_watched)

    def steer(self, scores: Floats) -> int:
        """The best token that the form allows. The boundary, once the draft is whole or is given up."""
        if self.mask is None or self.mask.done:
            return BOUNDARY
        pieces: Sequence[str] = self.job.pieces
        if self.mask is self.job.mask and self.job.reader.owes_space:  # the mask has read that space already
            pieces = [piece.removeprefix(" ") or piece for piece in pieces]
        token, self.mask, overruled = best_allowed(scores, self.mask, pieces)
        self._tolerance -= overruled
        if self._tolerance < 0:
            token, self.mask = BOUNDARY, None
        return token

    def extend(self, drawn: list[int]) -> None:
        job, before = self.job, len(self.text)
        drawn = drawn[: job.length - len(self.drawn)]
        if BOUNDARY in drawn:
            drawn, self.finish = drawn[: drawn.index(BOUNDARY)], "stop"
        added = "".join([job.pieces[token] for token in drawn])
        self.text += added.removeprefix(" ") if job.reader.owes_space and not self.drawn else added
        self.drawn += "".join(map(chr, drawn))
        if not job.form and (at := _first_stop(self.text, job.request.stop, before)) is not None:
            starts = accumulate((len(job.pieces[ord(token)]) for token in self.drawn), initial=-job.reader.owes_space)
            self.text, self.drawn, self.finish = self.text[:at], self.drawn[: bisect_left([*starts], at)], "stop"
        if len(self.drawn) == job.length:
            self.finish = self.finish or "length"
        if job.memory and not self._original and not job.form:
            unsettled = 1 + _partial_stop(self.text, job.request.stop)  # a sign may yet join the last letter
            self._original = job.memory.is_new(self.text[max(before - _OVERLAP_CHARACTERS, 0) : -unsettled])

    def release(self, sample: Sample | None) -> str:
        """The text that has become final since the last call."""
        if sample:
            return sample.completion[self._released :]
        if self.job.form or not self._original:
            return ""
        start = self._released
        self._released = len(self.text) - _partial_stop(self.text, self.job.request.stop)
        return self.text[start : self._released]

    def outcome(self) -> "Sample | Draft":
        """What a finished draft comes to: the sample, or the next draft if this one is rejected."""
        form, prompt = self.job.form, self.job.request.prompt
        completion = form.lay_out(prompt, self.text) if form else self.text
        fault = form.check(prompt + completion) if form else None
        copied = self._is_copy(prompt, completion)
        slight = form and self.attempt < _CHOOSY_ATTEMPTS and form.is_slight(prompt + completion)
        following = self.attempt + 1 + _FULL_LENGTH_ATTEMPTS * len(self.drawn) // self.job.length
        if (fault or copied or slight) and following < MOST_ATTEMPTS:
            return Draft(self.job, self.index, following, self._copies + copied)
        if copied:
            problem = "The last draft is withheld as a copy of training text, and none before it would do."
            return Sample(prompt, "", "stop", f"{problem} Try another prompt, or --raw to allow copies.")
        return self._sample(completion, fault)

    def _sample(self, completion: str, fault: str | None) -> Sample:
        """With a form, stop strings cut only the finished text, since its layout can change until then."""
        assert self.finish
        form, request, finish = self.job.form, self.job.request, self.finish
        advice = "a greater length" if finish == "length" else "another prompt"
        problem = fault and f"No draft kept the form. In the last: {fault} Try {advice}."
        if form and (at := _first_stop(completion, request.stop, 0)) is not None:
            completion, finish = completion[:at], "stop"
            if not problem and form.check(request.prompt + completion):
                problem = "A stop string ended the sample before it was whole."
        return Sample(request.prompt, completion, finish, problem, len(self.drawn))

    def _is_copy(self, prompt: str, completion: str) -> bool:
        memory, text = self.job.memory, prompt + completion
        if memory is None or self._original:
            return False
        if not self.job.form:
            return memory.has_document(text) or memory.is_copy(completion)
        typed = set(prompt.splitlines())  # a line that the user wrote is theirs to repeat
        return memory.is_copy(text) or any(memory.has_passage(line) for line in text.splitlines() if line not in typed)


def _first_stop(text: str, stops: tuple[str, ...], searched: int) -> int | None:
    """Where the stop string that is completed first begins. None lies whole in the first `searched` characters."""
    found = [(at + len(stop), at) for stop in stops if (at := text.find(stop, max(searched - len(stop), 0))) >= 0]
    return min(found)[1] if found else None


def _partial_stop(text: str, stops: tuple[str, ...]) -> int:
    """How many characters at the end could be the start of a stop string."""
    return max((size for stop in stops for size in range(1, len(stop)) if text.endswith(stop[:size])), default=0)
