"""A generation request on its way through a batch: its settings, its prompt, and the samples that it has so far."""

import secrets
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from olai.forms import Budget, Form, WholeForm
from olai.forms.pattern import PatternForm
from olai.inference.copies import CopyCheck
from olai.inference.predictors import Predictor
from olai.inference.prompt import Branch, PromptReader
from olai.schemas.bundle import StoredSampling
from olai.schemas.errors import BadRequest
from olai.schemas.sampling import Request
from olai.text.tokenizer import BY_LETTER, Tokenizer

Finish = Literal["stop", "length"]

WITHHELD = (
    "The last attempt is withheld as a possible copy of training text, and none before it would do. "
    "Try another prompt, or --raw to allow copies."
)
TOO_FEW = "Too few unique samples:"  # starts the problem of each that is missing
# The search for unique samples ends once it has rejected so many, and so many more for each that it has found.
_MAX_REJECTED, _REJECTED_PER_FOUND = 200, 10


@dataclass(frozen=True)
class Sample:
    prompt: str
    completion: str
    finish: Finish
    problem: str | None = None
    """Why this is not the sample that was asked for: it is out of form, a copy was withheld, or none was new."""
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


class UniqueSamples:
    """Picks n from candidates, in the order of their indices, so that a seed gives the same ones in any batch."""

    def __init__(self, request: Request) -> None:
        self._request, self._early = request, dict[int, Sample]()
        self._found, self._rejected = set[str](), Counter[str]()
        self.wanted = request.n
        """Candidates. It runs ahead of the need, so that the last few do not take a burst each."""

    def offer(self, index: int, candidate: Sample) -> list[Sample]:
        """The samples that are settled by it. When the search ends early, empty ones make up the number."""
        self._early[index], found, rejected, n = candidate, self._found, self._rejected, self._request.n
        settled: list[Sample] = []
        while len(found) < n and (sample := self._early.pop(len(found) + rejected.total(), None)):
            if sample.problem:
                rejected["may be in the corpus" if sample.problem == WITHHELD else "were out of form"] += 1
            elif sample.text in found:
                rejected["were repeats"] += 1
            else:
                found.add(sample.text)
                settled.append(sample)
            if rejected.total() >= _MAX_REJECTED + _REJECTED_PER_FOUND * len(found):
                return settled + [Sample(self._request.prompt, "", "stop", self._shortfall())] * (n - len(found))
        self.wanted = n + 2 * rejected.total()
        return settled

    def _shortfall(self) -> str:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self._rejected.most_common())
        return (
            f"{TOO_FEW} found {len(self._found):,} of {self._request.n:,}. Of the others drawn, {reasons}. "
            "Try a higher temperature, or allow more texts."
        )


class SamplingJob:
    """Making one checks the prompt against the form, and runs no step of the network."""

    def __init__(self, model: SamplingModel, request: Request, label: int) -> None:
        self.request = request
        self.tokenizer = model.tokenizer
        self.pieces = ("", *model.tokenizer.pieces[1:])  # the boundary adds no text, though among letters it is a space
        self.length = request.length or model.defaults.length
        self.temperature = model.defaults.temperature if request.temperature is None else request.temperature
        self.top_k = min(request.top_k or len(self.pieces), len(self.pieces))
        self.top_p = request.top_p or 1.0
        self.seed = secrets.randbits(64) if request.seed is None and self.temperature else (request.seed or 0) % 2**64
        form, gap = (None, None) if request.raw else (model.form, model.sentence_gap)
        rules = request if request.has_rules or request.raw else model.defaults
        self.pattern = PatternForm(rules, self.pieces) if rules.has_rules else None
        form = self.pattern or form
        self.form = form if isinstance(form, WholeForm) else None
        self.ends_outside_pattern = bool(self.pattern) and not model.ends
        is_unique = model.defaults.unique and not request.raw if request.unique is None else request.unique
        self.unique = UniqueSamples(request) if is_unique else None
        # To a model of letters a document is a word, and a real word is no fault.
        check = model.copy_check if is_unique or not (request.raw or model.tokenizer.kind == "letters") else None
        self.copy_check = check.blurred() if check and request.has_rules else check
        self.ends_at_break = gap is not None and not (request.length or self.form)
        self.ends_with_sentence = self.ends_at_break and bool(gap)
        self.always_check_loops = (bool(form) and not self.pattern) or not model.predictor.is_fast
        context = (self.form.context(request.prompt) if self.form else request.prompt) or gap or ""
        self.reader = PromptReader(model.tokenizer, model.predictor, context, label)
        budget = Budget(self.length, model.tokenizer.kind in BY_LETTER)
        self.mask = form.mask(request.prompt, budget, request.label) if form else None
        is_as_typed = context == request.prompt
        self.prompt_tokens = self.reader.tokens if is_as_typed else len(model.tokenizer.encode(request.prompt))
        self.started = 0  # samples that have had a row
        self.finished: dict[int, Sample] = {}
        self.cancelled = False

    @property
    def refusal(self) -> str | None:
        """Why it cannot go on, which is the caller's mistake."""
        return self.pattern.refusal if self.pattern else None

    @property
    def wanted(self) -> int:
        """How many samples to start."""
        return self.unique.wanted if self.unique else self.request.n

    @property
    def done(self) -> bool:
        return self.cancelled or len(self.finished) == self.request.n or bool(self.refusal)

    @property
    def samples(self) -> list[Sample]:
        if self.refusal:
            raise BadRequest(self.refusal)
        return [self.finished[index] for index in sorted(self.finished)]

    @cached_property
    def branches(self) -> list[Branch]:
        """Those of the prompt in which the mask lets a sample go on."""
        mask, pieces = self.mask, self.pieces
        return [
            branch
            for branch in self.reader.branches
            if not (mask and branch.owed)
            or any(mask.after(pieces[t].removeprefix(branch.owed)) for t in branch.allowed)
        ]

    def cancel(self) -> None:
        """Safe from any thread. The job's rows are freed before the next burst."""
        self.cancelled = True
