"""A generation request on its way through a batch: its settings, its prompt, and the samples that it has so far."""

import secrets
from dataclasses import dataclass
from typing import Literal

from olai.forms import Budget, Form, WholeForm
from olai.inference.copies import CopyCheck
from olai.inference.predictors import Predictor
from olai.inference.prompt import PromptReader
from olai.schemas.bundle import StoredSampling
from olai.schemas.sampling import Request
from olai.text.tokenizer import BY_LETTER, Tokenizer

Finish = Literal["stop", "length"]


@dataclass(frozen=True)
class Sample:
    prompt: str
    completion: str
    finish: Finish
    problem: str | None = None
    """Why this is not the sample that was asked for: it is out of form, or a copy was withheld."""
    tokens: int = 0
    """In the completion."""

    @property
    def text(self) -> str:
        return self.prompt + self.completion


@dataclass(frozen=True)
class SamplingModel:
    """The parts of a bundle that write samples."""

    tokenizer: Tokenizer
    predictor: Predictor
    defaults: StoredSampling
    ends: bool
    """A sample may end by itself."""
    copy_check: CopyCheck | None = None
    form: Form | None = None
    sentence_gap: str | None = None
    """As in the manifest."""


class SamplingJob:
    """Making one checks the prompt against the form, and runs no step of the network."""

    def __init__(self, model: SamplingModel, request: Request, label: int) -> None:
        self.request = request
        self.tokenizer = model.tokenizer
        self.pieces = model.tokenizer.pieces
        self.length = request.length or model.defaults.length
        self.temperature = model.defaults.temperature if request.temperature is None else request.temperature
        self.top_k = min(request.top_k or len(self.pieces), len(self.pieces))
        self.top_p = request.top_p or 1.0
        self.seed = secrets.randbits(64) if request.seed is None and self.temperature else (request.seed or 0) % 2**64
        form, gap = (None, None) if request.raw else (model.form, model.sentence_gap)
        self.form = form if isinstance(form, WholeForm) else None
        self.copy_check = None if request.raw else model.copy_check
        self.ends_at_break = gap is not None and not (request.length or self.form)
        self.ends_with_sentence = self.ends_at_break and bool(gap)
        self.always_check_loops = bool(form) or not model.predictor.is_fast
        context = self.form.context(request.prompt) if self.form else request.prompt or gap or ""
        self.reader = PromptReader(model.tokenizer, model.predictor, context, label)
        budget = Budget(self.length, model.tokenizer.kind in BY_LETTER)
        self.mask = form.mask(request.prompt, budget, request.label) if form else None
        is_as_typed = context == request.prompt
        self.prompt_tokens = self.reader.tokens if is_as_typed else len(model.tokenizer.encode(request.prompt))
        self.started = 0  # samples that have had a row
        self.finished: dict[int, Sample] = {}
        self.cancelled = False

    @property
    def done(self) -> bool:
        return self.cancelled or len(self.finished) == self.request.n

    @property
    def samples(self) -> list[Sample]:
        return [self.finished[index] for index in sorted(self.finished)]

    def cancel(self) -> None:
        """Safe from any thread. The job's rows are freed before the next burst."""
        self.cancelled = True
