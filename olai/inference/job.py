"""One request on its way through a batch: its settings, its prompt, and the samples that it has so far."""

import secrets
from dataclasses import dataclass
from typing import Literal

from olai.inference.memory import Memory
from olai.inference.mixture import Mixture
from olai.inference.prompt import BY_LETTER, Reader
from olai.inference.scorer import Predictor
from olai.schemas.sampling import Request, Sampling
from olai.text.form import Form, Room
from olai.text.tokenizer import Tokenizer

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
class Author:
    """The parts of a bundle that write samples."""

    tokenizer: Tokenizer
    predictor: Predictor
    memory: Memory
    form: Form | None
    defaults: Sampling
    ends: bool
    """A sample may end by itself."""


class Job:
    """Making one checks the prompt against the form, and does none of the network's work."""

    def __init__(self, author: Author, request: Request, label: int) -> None:
        self.request = request
        self.tokenizer = author.tokenizer
        self.pieces = author.tokenizer.pieces
        self.length = request.length or author.defaults.length
        self.temperature = author.defaults.temperature if request.temperature is None else request.temperature
        self.top_k = min(request.top_k or len(self.pieces), len(self.pieces))
        self.top_p = request.top_p or 1.0
        self.seed = secrets.randbits(64) if request.seed is None and self.temperature else (request.seed or 0) % 2**64
        self.form = None if request.raw else author.form
        # To a model of letters a document is a word, and a real word is no fault.
        self.memory = None if request.raw or author.tokenizer.kind == "letters" else author.memory
        self.always_watched = bool(self.form) or isinstance(author.predictor, Mixture)
        context = self.form.context(request.prompt) if self.form else request.prompt
        self.reader = Reader(author.tokenizer, author.predictor, context, label)
        room = Room(self.length, author.tokenizer.kind in BY_LETTER)
        self.mask = self.form.mask(request.prompt, room) if self.form else None
        self.prompt_tokens = len(author.tokenizer.encode(request.prompt)) if self.form else self.reader.tokens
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
