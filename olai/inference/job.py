"""A generation request on its way through a batch: its settings, its prompt, and the samples that it has so far."""

import secrets
from dataclasses import dataclass
from typing import Literal

import numpy as np

from olai.forms import Budget, Form
from olai.inference.fingerprints import Fingerprints
from olai.inference.predictors import Predictor
from olai.inference.stream import State
from olai.schemas.sampling import Request, Sampling
from olai.text.tokenizer import BOUNDARY, BY_LETTER, Tokenizer

Finish = Literal["stop", "length"]


class PromptReader:
    """Reads all but the last symbol, a slice at a time. Feeding `last` then gives the logits of what follows."""

    def __init__(self, tokenizer: Tokenizer, predictor: Predictor, text: str, label: int = 0) -> None:
        # Longer tokens carry the space before them, so a space at the end is left for the next token to bring.
        self.owes_space = tokenizer.kind not in BY_LETTER and text.endswith(" ") and text.rstrip(" ")[-1:] not in "\n"
        text = text.lower() if tokenizer.kind == "letters" else text[: len(text) - self.owes_space]
        tokens = tokenizer.encode(text)
        symbols = np.append(BOUNDARY, tokenizer.symbols(tokens))
        symbols = symbols[np.flatnonzero(symbols == BOUNDARY)[-1] :]
        self.tokens = len(tokens)
        self.last = int(symbols[-1])
        self.state: State = predictor.start(np.array([label], np.int32))
        self._predictor = predictor
        self._unread = symbols[:-1, None]
        if predictor.context_symbols:
            self._unread = self._unread[-predictor.context_symbols :]

    @property
    def ready(self) -> bool:
        return not len(self._unread)

    def read(self, max_symbols: int) -> None:
        for symbol in self._unread[:max_symbols]:
            self._predictor.step(self.state, symbol)
        self._unread = self._unread[max_symbols:]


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
