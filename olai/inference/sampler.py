"""The one sampling engine: a batch that jobs join and leave between bursts of steps."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from olai.inference.blas import one_thread
from olai.inference.choice import gumbel, truncate
from olai.inference.draft import Draft
from olai.inference.job import Author, Job, Sample
from olai.inference.stream import Floats, State, copy_rows
from olai.text.tokenizer import BOUNDARY, Ids

BURST_STEPS = 32
PROMPT_SYMBOLS_PER_BURST = 128
MOST_ROWS_PER_JOB = 64
MOST_ROWS = 256
_MOST_NOISE = 1 << 24  # numbers in one burst; a large vocabulary gets fewer rows


@dataclass(frozen=True)
class Piece:
    """New text of one sample, never taken back. A sample's pieces add up to its completion."""

    job: Job
    index: int
    text: str
    sample: Sample | None
    """Set on the sample's last piece."""


class Batch:
    """One thread calls `add` and `step`. Many batches can share a bundle."""

    def __init__(self, author: Author) -> None:
        self._predictor = author.predictor
        pieces = author.tokenizer.pieces
        self._symbols = len(pieces)
        self._banned = [token for token, piece in enumerate(pieces) if not piece and token != BOUNDARY]
        self._banned += [] if author.ends else [BOUNDARY]
        self._most_rows = max(min(MOST_ROWS, _MOST_NOISE // (BURST_STEPS * len(pieces))), 2)
        self._jobs: list[Job] = []
        self._drafts: list[Draft] = []  # one for each row of the state
        self._retries: list[Draft] = []
        self._state: State = {}

    def __len__(self) -> int:
        """Jobs that still need `step`."""
        return sum(not job.done for job in self._jobs)

    def add(self, job: Job) -> None:
        self._jobs.append(job)

    def run(self, *jobs: Job) -> list[Sample]:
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
            drawn = self._burst().T.tolist() if self._drafts else []
        return [piece for piece in map(self._settle, self._drafts, drawn) if piece.text or piece.sample]

    def _read_prompts(self) -> None:
        readers = [job.reader for job in self._jobs if not job.reader.ready]
        for reader in readers:
            reader.read(max(PROMPT_SYMBOLS_PER_BURST // len(readers), BURST_STEPS // 2))

    def _regroup(self) -> None:
        """Drop the rows that are over, and add rows that start from their job's prompt."""
        kept = [row for row, draft in enumerate(self._drafts) if not (draft.finish or draft.job.done)]
        drafts = [self._drafts[row] for row in kept]
        joining = [draft for draft in self._retries if not draft.job.done]
        joining += self._admit([*drafts, *joining])
        if joining or len(kept) < len(self._drafts):
            parts = [{name: values[kept] for name, values in self._state.items()}] if kept else []
            parts += [copy_rows(draft.job.reader.state, np.zeros(1, np.intp)) for draft in joining]
            self._state = {name: np.concatenate([part[name] for part in parts]) for name in (parts[0] if parts else ())}
        self._drafts, self._retries = drafts + joining, []

    def _admit(self, running: list[Draft]) -> list[Draft]:
        """Free rows go to the jobs that have the fewest, so that a large `n` starves nobody."""
        waiting = [job for job in self._jobs if job.started < job.request.n and job.reader.ready]
        if not waiting:
            return []
        rows, admitted = Counter(draft.job for draft in running), list[Draft]()
        while waiting and len(running) + len(admitted) < self._most_rows:
            job = min(waiting, key=rows.__getitem__)
            if rows[job] >= min(MOST_ROWS_PER_JOB, self._most_rows // 2):
                break
            admitted.append(Draft(job, job.started))
            job.started += 1
            rows[job] += 1
            if job.started == job.request.n:
                waiting.remove(job)
        return admitted

    def _burst(self) -> Ids:
        """The tokens drawn, (steps, rows). A row that ends early runs on, and `Draft.extend` drops the rest."""
        drafts, state, predict = self._drafts, self._state, self._predictor.step
        temperatures = np.array([draft.temperature for draft in drafts], np.float32)
        steps = min(BURST_STEPS, max(draft.job.length - len(draft.drawn) for draft in drafts))
        noise = self._noise(temperatures)[:steps]
        cut = [row for row, draft in enumerate(drafts) if draft.job.top_k < self._symbols or draft.job.top_p < 1]
        top_k = np.array([drafts[row].job.top_k for row in cut])
        top_p = np.array([drafts[row].job.top_p for row in cut], np.float32)
        steered = [(row, draft) for row, draft in enumerate(drafts) if draft.mask]
        watched = [(row, draft.loops) for row, draft in enumerate(drafts) if draft.watch()]
        symbols = np.array([draft.last for draft in drafts])
        drawn = []
        for step_noise in noise:
            scores = predict(state, symbols)
            for row, loops in watched:
                loops.discourage(scores[row], symbols.item(row))
            if cut:
                scores[:, self._banned] = -np.inf
                scores[cut] = truncate(scores[cut], temperatures[cut], top_k, top_p)
            scores += step_noise
            drawn.append(symbols := scores.argmax(1))
            for row, draft in steered:
                symbols[row] = draft.steer(scores[row])
            if len(steered) == len(drafts) and not symbols.any():
                break
        return np.array(drawn)

    def _noise(self, temperatures: Floats) -> Floats:
        """(steps, rows, symbols)"""
        noise = gumbel([draft.generator for draft in self._drafts], temperatures, BURST_STEPS, self._symbols)
        noise[:, :, self._banned] = -np.inf
        for draft, own in zip(self._drafts, noise, strict=True):
            if not draft.drawn:
                draft.begin(own[0])
        return noise.swapaxes(0, 1)

    def _settle(self, draft: Draft, drawn: list[int]) -> Piece:
        draft.extend(drawn)
        outcome = draft.outcome() if draft.finish else None
        if isinstance(outcome, Draft):
            self._retries.append(outcome)
            outcome = None
        elif outcome:
            draft.job.finished[draft.index] = outcome
        return Piece(draft.job, draft.index, draft.release(outcome), outcome)
