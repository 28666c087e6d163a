"""One try at one sample. All that it does follows from its job, its index and its attempt, never from the batch."""

from bisect import bisect_left
from itertools import accumulate

import numpy as np

from olai.inference.choice import LAST_RESORT, best_allowed, loop_of
from olai.inference.job import Finish, Job, Sample
from olai.inference.stream import Floats
from olai.text.tokenizer import BOUNDARY

MOST_ATTEMPTS = 20
# A cold network would only repeat a rejected draft, so each new one is a little warmer.
WARMING = 0.1
WARMEST = 1.2
_OVERLAP_CHARACTERS = 64  # of old text, looked at with the new for signs that it is no copy


class Draft:
    def __init__(self, job: Job, index: int, attempt: int = 0) -> None:
        self.job, self.index, self.attempt = job, index, attempt
        self.generator = np.random.default_rng([job.seed, index, attempt])
        self.temperature = max(job.temperature, min(job.temperature + WARMING * attempt, WARMEST))
        self.mask = job.mask
        self.tokens: list[int] = []
        self.text = ""
        self.finish: Finish | None = None
        self._released = 0  # characters
        self._original = job.memory is None  # known to be no copy

    def nudge(self, noise: Floats) -> None:
        """Change the noise of the coming steps, (steps, symbols), to start well and to leave a loop."""
        job, pieces = self.job, self.job.pieces
        if not self.tokens and job.reader.owes_space:
            noise[0, [not piece.startswith(" ") for piece in pieces]] -= LAST_RESORT
        if not self.tokens and job.reader.last == BOUNDARY:
            noise[0, BOUNDARY] = -np.inf
        if not job.request.raw and (loop := loop_of(self.tokens)):
            # Leaving a loop inside a word would misspell it.
            starts = (at for at in range(len(loop)) if _starts_word(pieces[loop[at - 1]], pieces[loop[at]]))
            if (step := next(starts, 0)) < len(noise):
                noise[step, loop[step]] -= 2 * LAST_RESORT

    def steer(self, scores: Floats) -> int:
        """The best token that the form allows, or the boundary once it allows none."""
        if self.mask is None or self.mask.done:
            self.mask = None
            return BOUNDARY
        token, self.mask = best_allowed(scores, self.mask, self.job.pieces)
        return token

    def extend(self, drawn: list[int]) -> None:
        job, before = self.job, len(self.text)
        drawn = drawn[: job.length - len(self.tokens)]
        if BOUNDARY in drawn:
            drawn, self.finish = drawn[: drawn.index(BOUNDARY)], "stop"
        pieces = [job.pieces[token] for token in drawn]
        if pieces and not self.tokens and job.reader.owes_space:
            pieces[0] = pieces[0].removeprefix(" ")
        self.text += "".join(pieces)
        if not job.form and (at := _first_stop(self.text, job.request.stop, before)) is not None:
            drawn = drawn[: bisect_left(list(accumulate(map(len, pieces), initial=before)), at)]
            self.text, self.finish = self.text[:at], "stop"
        self.tokens += drawn
        if len(self.tokens) == job.length:
            self.finish = self.finish or "length"
        if job.memory and not self._original and not job.form:
            self._original = job.memory.is_new(self.text[max(before - _OVERLAP_CHARACTERS, 0) : -1])

    def release(self, sample: Sample | None) -> str:
        """The text that has become final since the last call."""
        if sample:
            return sample.completion[self._released :]
        if self.job.form or not self._original:
            return ""
        start = self._released
        self._released = len(self.text) - _partial_stop(self.text, self.job.request.stop)
        return self.text[start : self._released]

    def sample(self) -> Sample | None:
        """What a finished draft comes to, or None if it is rejected and there is an attempt left."""
        assert self.finish
        form, prompt = self.job.form, self.job.request.prompt
        completion = form.lay_out(prompt, self.text) if form else self.text
        copied = self._is_copy(prompt, completion)
        fault = form.check(prompt + completion) if form else None
        if (copied or fault) and self.attempt + 1 < MOST_ATTEMPTS:
            return None
        if copied:
            problem = f"{MOST_ATTEMPTS} drafts failed, and the last is withheld as a copy of training text."
            return Sample(prompt, "", "stop", f"{problem} Try another prompt, or --raw to allow copies.")
        if fault:
            advice = "a greater length" if self.finish == "length" else "another prompt"
            fault = f"None of {MOST_ATTEMPTS} drafts kept the form. In the last: {fault} Try {advice}."
        if form and (at := _first_stop(completion, self.job.request.stop, 0)) is not None:
            fault = fault or (form.check(prompt + completion[:at]) and "A stop string ended it before it was whole.")
            return Sample(prompt, completion[:at], "stop", fault, len(self.tokens))
        return Sample(prompt, completion, self.finish, fault, len(self.tokens))

    def _is_copy(self, prompt: str, completion: str) -> bool:
        memory, text = self.job.memory, prompt + completion
        if memory is None or self._original:
            return False
        if not self.job.form:
            return memory.has_document(text) or memory.is_copy(completion)
        typed = set(prompt.splitlines())  # a line that the user wrote is theirs to repeat
        return memory.is_copy(text) or any(memory.has_passage(line) for line in text.splitlines() if line not in typed)


def _starts_word(before: str, piece: str) -> bool:
    return bool(piece.strip()) and (before[-1].isspace() or piece[0].isspace())


def _first_stop(text: str, stops: tuple[str, ...], searched: int) -> int | None:
    """Where the stop string that is completed first begins. None lies whole in the first `searched` characters."""
    found = [(at + len(stop), at) for stop in stops if (at := text.find(stop, max(searched - len(stop), 0))) >= 0]
    return min(found)[1] if found else None


def _partial_stop(text: str, stops: tuple[str, ...]) -> int:
    """How many characters at the end could be the start of a stop string."""
    return max((size for stop in stops for size in range(1, len(stop)) if text.endswith(stop[:size])), default=0)
