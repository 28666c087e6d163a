"""A generation request on its way through a batch: its settings, its prompt, and the samples that it has so far."""

import secrets
from dataclasses import dataclass
from typing import Literal

from olai.forms import Budget, Form
from olai.inference.fingerprints import Fingerprints
from olai.inference.predictors import Predictor
from olai.inference.prompt import PromptReader
from olai.schemas.sampling import Request, Sampling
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
    fingerprints: Fingerprints
    form: Form | None
    defaults: Sampling
    ends: bool
    """A sample may end by itself."""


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
        self.form = None if request.raw else model.form
        # To a model of letters a document is a word, and a real word is no fault.
        self.fingerprints = None if request.raw or model.tokenizer.kind == "letters" else model.fingerprints
        self.always_check_loops = bool(self.form) or not model.predictor.is_fast
        context = self.form.context(request.prompt) if self.form else request.prompt
        self.reader = PromptReader(model.tokenizer, model.predictor, context, label)
        budget = Budget(self.length, model.tokenizer.kind in BY_LETTER)
        self.mask = self.form.mask(request.prompt, budget) if self.form else None
        self.prompt_tokens = len(model.tokenizer.encode(request.prompt)) if self.form else self.reader.tokens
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
