"""The sampler: a batch that jobs join and leave between bursts of steps.

The largest of `logit + temperature * Gumbel noise` is a draw from the tempered distribution. So the noise for a burst
is made ahead, a ban is noise of minus infinity, and a step costs one sum and one argmax.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from olai.inference.attempt import LAST_RESORT, SampleAttempt
from olai.inference.job import Sample, SamplingJob, SamplingModel
from olai.inference.stream import Floats, State, copy_rows, join_rows, one_thread, softmax
from olai.text.tokenizer import BOUNDARY, Ids

BURST_STEPS = 32
PROMPT_SYMBOLS_PER_BURST = 128
MAX_ROWS_PER_JOB = 64
MAX_ROWS = 256
_SPARE_SHARE = 0.25
_MAX_NOISE = 1 << 24  # numbers in one burst; a large vocabulary gets fewer rows
_CACHED_NOISE = 1 << 16  # numbers that stay in the processor's cache from one operation to the next


@dataclass(frozen=True)
class Piece:
    """New text of one sample, never taken back. A sample's pieces add up to its completion.

    A job that has been refused ends with an empty one.
    """

    job: SamplingJob
    index: int
    text: str
    sample: Sample | None
    """Set on the sample's last piece."""


class SamplingBatch:
    """One thread calls `add` and `step`. Many batches can share a bundle."""

    def __init__(self, model: SamplingModel) -> None:
        self._predictor = model.predictor
        pieces = model.tokenizer.pieces
        self._symbols = len(pieces)
        self._banned = [token for token, piece in enumerate(pieces) if not piece and token != BOUNDARY]
        self._banned += [] if model.ends else [BOUNDARY]
        self._max_rows = max(min(MAX_ROWS, _MAX_NOISE // (BURST_STEPS * len(pieces))), 2)
        self._jobs: list[SamplingJob] = []
        self._attempts: list[SampleAttempt] = []  # one for each row of the state
        self._retries: list[SampleAttempt] = []
        self._state: State = {}

    def __len__(self) -> int:
        """Jobs that still need `step`."""
        return sum(not job.done for job in self._jobs)

    def add(self, job: SamplingJob) -> None:
        self._jobs.append(job)

    def run(self, *jobs: SamplingJob) -> list[Sample]:
        """Add the jobs and step until all are done. Returns their samples in order."""
        self._jobs += jobs
        while self:
            self.step()
        return [sample for job in jobs for sample in job.samples]

    def step(self) -> list[Piece]:
        """One burst: read on in the prompts, fill free rows, and draw up to BURST_STEPS tokens in each row."""
        self._jobs = [job for job in self._jobs if not job.done]
        with one_thread():
            self._read_prompts()
            self._regroup()
            drawn = self._burst().T.tolist() if self._attempts else []
        pieces = chain.from_iterable(map(self._finish_burst, self._attempts, drawn))
        return [piece for piece in pieces if piece.text or piece.sample or piece.job.refusal]

    def _read_prompts(self) -> None:
        readers = [job.reader for job in self._jobs if not job.reader.ready]
        for reader in readers:
            reader.read(max(PROMPT_SYMBOLS_PER_BURST // len(readers), BURST_STEPS // 2))

    def _regroup(self) -> None:
        """Drop the rows that are over, and add rows that start from their job's prompt."""
        kept = [row for row, attempt in enumerate(self._attempts) if not (attempt.finish or attempt.job.done)]
        attempts = [self._attempts[row] for row in kept]
        joining = [attempt for attempt in self._retries if not attempt.job.done]
        joining += self._admit([*attempts, *joining])
        if joining or len(kept) < len(self._attempts):
            parts = [{name: values[kept] for name, values in self._state.items()}] if kept else []
            parts += [copy_rows(attempt.branch.state, np.zeros(1, np.intp)) for attempt in joining]
            self._state = join_rows(parts)
        self._attempts, self._retries = attempts + joining, []

    def _admit(self, running: list[SampleAttempt]) -> list[SampleAttempt]:
        """Free rows go to the jobs that have the fewest, so that a large `n` starves nobody.

        A full batch still has spare rows, for jobs that have none.
        """
        waiting = [job for job in self._jobs if job.started < job.wanted and job.reader.ready]
        if not waiting:
            return []
        rows, admitted = Counter(attempt.job for attempt in running), list[SampleAttempt]()
        while waiting:
            job = min(waiting, key=rows.__getitem__)
            room = self._max_rows * (1 if rows[job] else 1 + _SPARE_SHARE)
            if len(running) + len(admitted) >= room or rows[job] >= min(MAX_ROWS_PER_JOB, self._max_rows // 2):
                break
            admitted.append(SampleAttempt(job, job.started))
            job.started += 1
            rows[job] += 1
            if job.started == job.wanted:
                waiting.remove(job)
        return admitted

    def _burst(self) -> Ids:
        """The tokens drawn, (steps, rows). A row that ends early runs on, and `SampleAttempt.extend` drops the rest."""
        attempts, state, predict = self._attempts, self._state, self._predictor.step
        temperatures = np.array([attempt.temperature for attempt in attempts], np.float32)
        steps = min(BURST_STEPS, max(attempt.job.length - len(attempt.drawn) for attempt in attempts))
        noise = self._noise(temperatures)[:steps]
        cut = [
            row for row, attempt in enumerate(attempts) if attempt.job.top_k < self._symbols or attempt.job.top_p < 1
        ]
        top_k = np.array([attempts[row].job.top_k for row in cut])
        top_p = np.array([attempts[row].job.top_p for row in cut], np.float32)
        in_form = [(row, attempt) for row, attempt in enumerate(attempts) if attempt.mask]
        loop_checked = [
            (row, attempt.repeat_penalty) for row, attempt in enumerate(attempts) if attempt.needs_loop_check()
        ]
        symbols = np.array([attempt.last for attempt in attempts])
        drawn: list[Ids] = []
        for step_noise in noise:
            scores = predict(state, symbols)
            for row, attempt in () if drawn else enumerate(attempts):
                if not attempt.drawn:
                    attempt.adjust_first_step(scores[row])
            for row, penalty in loop_checked:
                penalty.apply(scores[row], symbols.item(row))
            if cut:
                scores[:, self._banned] = -np.inf
                scores[cut] = truncate(scores[cut], temperatures[cut], top_k, top_p)
            scores += step_noise
            drawn.append(symbols := scores.argmax(1))
            for row, attempt in in_form:
                symbols[row] = attempt.choose_in_form(scores[row])
            if len(in_form) == len(attempts) and not symbols.any():
                break
        return np.array(drawn)

    def _noise(self, temperatures: Floats) -> Floats:
        """(steps, rows, symbols)"""
        noise = gumbel([attempt.generator for attempt in self._attempts], temperatures, BURST_STEPS, self._symbols)
        noise[:, :, self._banned] = -np.inf
        return noise.swapaxes(0, 1)

    def _finish_burst(self, attempt: SampleAttempt, drawn: list[int]) -> list[Piece]:
        job = attempt.job
        attempt.extend(drawn)
        outcome = attempt.outcome() if attempt.finish and not job.done else None
        if isinstance(outcome, SampleAttempt):
            self._retries.append(outcome)
            outcome = None
        if job.refusal:
            return [Piece(job, attempt.index, "", None)]
        if job.unique:
            settled = dict(enumerate(job.unique.offer(attempt.index, outcome) if outcome else (), len(job.finished)))
            job.finished |= settled
            return [Piece(job, index, sample.completion, sample) for index, sample in settled.items()]
        if outcome:
            job.finished[attempt.index] = outcome
        return [Piece(job, attempt.index, attempt.take_final_text(outcome), outcome)]


def gumbel(generators: Sequence[np.random.Generator], temperatures: Floats, steps: int, symbols: int) -> Floats:
    """Noise times temperature, (rows, steps, symbols). A row's comes from its own generator alone."""
    noise = np.empty((len(generators), steps, symbols), np.float32)
    rows = max(_CACHED_NOISE // (steps * symbols), 1)
    for first in range(0, len(generators), rows):
        block = noise[part := slice(first, first + rows)]
        for generator, row in zip(generators[part], block, strict=True):
            generator.random(dtype=np.float32, out=row)
        block += np.finfo(np.float32).tiny  # 0 has no logarithm
        np.log(block, block)
        np.negative(block, block)
        np.log(block, block)
        block *= -temperatures[part, None, None]
    return noise


def truncate(logits: Floats, temperatures: Floats, top_k: np.ndarray, top_p: Floats) -> Floats:
    """Demote all but each row's `top_k` tokens, and of those all but the fewest that hold `top_p` of the mass."""
    ranked = -np.sort(-logits, axis=1)
    in_top_k = np.arange(logits.shape[1]) < top_k[:, None]
    mass = softmax(np.where(in_top_k, ranked / np.maximum(temperatures, 1e-4)[:, None], -np.inf)).cumsum(axis=1)
    kept = np.where(top_p < 1, np.minimum((mass < top_p[:, None]).sum(axis=1) + 1, top_k), top_k)
    lowest = ranked[np.arange(len(ranked)), kept - 1]
    return np.where(logits < lowest[:, None], logits - LAST_RESORT, logits)
