"""Token numbers for evaluation harnesses, on the routes where they look for a server's tokenizer.

Those routes name no model, and a version's tokens are its own. So to the API a token is a character, whose number is
its code point plus a constant that no vocabulary reaches: another tokenizer's numbers are refused, and not misread.
"""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from olai.schemas.errors import BadRequest
from olai.text.normalization import normalize

routes = APIRouter(tags=["Evaluation harnesses"])

START = "<|endoftext|>"  # may open a prompt, and stands for the start of a document
_START_NUMBER = 1_000_000  # in the place of NUL, which no text holds
_SURROGATES, _CODE_POINTS = range(0xD800, 0xE000), 0x110000


class Prompt(BaseModel):
    prompt: str


class Tokens(BaseModel):
    model_config = ConfigDict(strict=True)

    tokens: Annotated[list[int], Field(examples=[[1_000_111, 1_000_107]])]


class TokenizerInfo(BaseModel):
    eos_token: str = START


@routes.get("/tokenizer_info")
async def tokenizer_info() -> TokenizerInfo:
    return TokenizerInfo()


@routes.post("/tokenize")
async def tokenize(body: Prompt) -> Tokens:
    """A number for each character of the normalised text, the same for every model."""
    text = "\0" * body.prompt.startswith(START) + normalize(body.prompt.removeprefix(START))
    return Tokens(tokens=[_START_NUMBER + ord(character) for character in text])


@routes.post("/detokenize")
async def detokenize(body: Tokens) -> Prompt:
    return Prompt(prompt=text_of(body.tokens))


def text_of(numbers: Sequence[int]) -> str:
    starts = bool(numbers) and numbers[0] == _START_NUMBER
    points = [number - _START_NUMBER for number in numbers[starts:]]
    if not all(0 < point < _CODE_POINTS and point not in _SURROGATES for point in points):
        raise BadRequest("These token numbers are not from this server's /tokenize. Send those, or the text itself.")
    return START * starts + "".join(map(chr, points))
