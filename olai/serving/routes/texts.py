"""What a version makes of a given text: its score, its likeliest next tokens, and its form."""

from fastapi import APIRouter
from pydantic import BaseModel

from olai.forms import Part
from olai.inference.completion import Candidate
from olai.schemas.errors import BadRequest
from olai.serving.routes.requests import NextRequest, TextRequest
from olai.serving.state import SharedState
from olai.text.normalization import normalize

routes = APIRouter(tags=["Reading"])


class Scored(BaseModel):
    model: str
    bits: float
    bits_per_byte: float
    bits_per_char: float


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
async def score(body: TextRequest, state: SharedState) -> Scored:
    """How well the text is predicted, as written. Lower is better."""
    async with state.router.use(body.model) as (version, runner):
        found = await runner.call(lambda bundle: bundle.score(body.text))
    return Scored(
        model=str(version), bits=found.bits, bits_per_byte=found.bits_per_byte, bits_per_char=found.bits_per_char
    )


@routes.post("/v1/next")
async def next_tokens(body: NextRequest, state: SharedState) -> Next:
    """The likeliest next tokens, where `""` is the end, and the likeliest whole words."""
    async with state.router.use(body.model) as (version, runner):
        found = await runner.call(lambda bundle: bundle.complete(body.prompt, body.top))
    return Next(model=str(version), candidates=found.candidates, words=found.words)


@routes.post("/v1/describe")
async def describe(body: TextRequest, state: SharedState) -> Described:
    """The text as the version's form reads it. For a kural: its feet, their names, and each rule that fails."""
    async with state.router.use(body.model) as (version, runner):
        if not (form := runner.bundle.form):
            raise BadRequest(f"{version} has no form to describe a text by. A recipe sets one as sampling.form.")
        found = await runner.call(lambda _: form.describe(normalize(body.text)))
    return Described(model=str(version), parts=found.parts, faults=found.faults, traits=found.traits)
