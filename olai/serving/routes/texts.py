"""What a version makes of a given text: its score, its label, its likeliest next tokens, and its form."""

from fastapi import APIRouter
from pydantic import BaseModel

from olai.forms import Part
from olai.inference.bundle import EMPTY
from olai.inference.classifier import Label
from olai.inference.completion import Candidate
from olai.inference.scorer import Score
from olai.inference.texts import checked
from olai.schemas.errors import BadRequest
from olai.serving.limits import MAX_CLASSIFIED_CHARACTERS
from olai.serving.routes.requests import ClassifyRequest, NextRequest, ScoreRequest, TextRequest
from olai.serving.state import SharedState
from olai.text.normalization import normalize

routes = APIRouter(tags=["Reading"])


class Bits(BaseModel):
    bits: float
    bits_per_byte: float
    bits_per_char: float


class ScoredLine(Bits):
    text: str
    span: str
    span_start: int


class Scored(Bits):
    """Of all the texts together, and of each."""

    model: str
    lines: list[ScoredLine]


class ClassifiedLine(BaseModel):
    text: str
    label: str
    probability: float
    labels: list[Label]


class Classified(BaseModel):
    model: str
    lines: list[ClassifiedLine]


class Next(BaseModel):
    model: str
    candidates: list[Candidate]
    words: list[Candidate]


class Described(BaseModel):
    model: str
    parts: list[Part]
    faults: list[str]
    traits: dict[str, bool]


@routes.post("/v1/score")
async def score(body: ScoreRequest, state: SharedState) -> Scored:
    """How well each text is predicted, as written, and its most surprising span. Lower is better."""
    texts = body.texts
    async with state.router.use(body.model) as (version, runner):
        found = await runner.call(lambda bundle: bundle.score_each(texts, body.label), sum(map(len, texts)))
    if not (total := Score.total(found)).characters:
        raise BadRequest(EMPTY)
    lines = [ScoredLine(text=normalize(text), **own.row()) for text, own in zip(texts, found, strict=True)]
    rates = {"bits_per_byte": total.bits_per_byte, "bits_per_char": total.bits_per_char}
    return Scored(model=str(version), bits=total.bits, **rates, lines=lines)


@routes.post("/v1/classify")
async def classify(body: ClassifyRequest, state: SharedState) -> Classified:
    """Each text's likeliest labels, by a one-to-many version."""
    texts = body.texts
    async with state.router.use(body.model) as (version, runner):
        allowed = MAX_CLASSIFIED_CHARACTERS // (labels := max(len(runner.bundle.manifest.labels), 1))
        if (size := sum(len(text) + 1 for text in texts)) > allowed:
            raise BadRequest(
                f"The texts have {size:,} characters. With its labels, {version} takes {allowed:,}. Send fewer."
            )
        found = await runner.call(lambda bundle: list(bundle.classify(checked(texts), body.top)), size * labels)
    lines = [ClassifiedLine(text=normalize(text), **own.row()) for text, own in zip(texts, found, strict=True)]
    return Classified(model=str(version), lines=lines)


@routes.post("/v1/next")
async def next_tokens(body: NextRequest, state: SharedState) -> Next:
    """The likeliest next tokens, where `""` is the end, and the likeliest whole words."""
    async with state.router.use(body.model) as (version, runner):
        found = await runner.call(lambda bundle: bundle.complete(body.prompt, body.top, body.label), len(body.prompt))
    return Next(model=str(version), candidates=found.candidates, words=found.words)


@routes.post("/v1/describe")
async def describe(body: TextRequest, state: SharedState) -> Described:
    """The text as the version's form reads it. For a kural: its feet, their names, and each rule that fails."""
    async with state.router.use(body.model) as (version, runner):
        if not (form := runner.bundle.form):
            raise BadRequest(f"{version} has no form to describe a text by. A recipe sets one as sampling.form.")
        found = await runner.call(lambda _: form.describe(normalize(body.text)), len(body.text))
    return Described(model=str(version), parts=found.parts, faults=found.faults, traits=found.traits)
