"""Drawing samples."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from olai.inference.scorer import Predictor
from olai.inference.stream import Floats, State
from olai.schemas.sampling import Request, Sampling
from olai.text.tokenizer import BOUNDARY, Ids, Tokenizer


@dataclass(frozen=True)
class Sample:
    prompt: str
    completion: str
    finish: Literal["stop", "length"]
    problem: str | None = None

    @property
    def text(self) -> str:
        return self.prompt + self.completion


def read_prompt(predictor: Predictor, symbols: Ids, labels: Ids) -> tuple[State, Floats]:
    """The state after a prompt, a row for each label, and the logits of what follows it."""
    boundaries = np.flatnonzero(symbols == BOUNDARY)
    state = predictor.start(labels)
    for symbol in [BOUNDARY, *symbols[boundaries[-1] + 1 if len(boundaries) else 0 :]]:
        logits = predictor.step(state, np.full(len(labels), symbol, np.int32))
    return state, logits


def draw(
    tokenizer: Tokenizer, predictor: Predictor, request: Request, defaults: Sampling, label: int, ends: bool
) -> list[Sample]:
    prompt = tokenizer.symbols(tokenizer.encode(request.prompt))
    state, logits = read_prompt(predictor, prompt, np.full(request.n, label, np.int32))
    temperature = defaults.temperature if request.temperature is None else request.temperature
    random = np.random.default_rng(request.seed)
    banned = [token for token, piece in enumerate(tokenizer.pieces) if not piece and (token != BOUNDARY or not ends)]
    drawn = []
    for _ in range(request.length or defaults.length):
        logits[:, banned] = -np.inf
        drawn.append((logits + temperature * random.gumbel(size=logits.shape)).argmax(axis=1).astype(np.int32))
        logits = predictor.step(state, drawn[-1])
    rows = [np.split(row, np.flatnonzero(row == BOUNDARY)[:1]) for row in np.stack(drawn, axis=1)]
    return [Sample(request.prompt, tokenizer.decode(row[0]), "stop" if len(row) > 1 else "length") for row in rows]
