"""Choosing tokens. The largest of `logit + temperature * Gumbel noise` is a draw from the tempered distribution.

So the noise for many steps is made ahead, a ban is noise of minus infinity, and a step costs one sum and one argmax.
"""

from collections.abc import Sequence

import numpy as np

from olai.inference.stream import Floats, softmax
from olai.text.form import Mask
from olai.text.tokenizer import BOUNDARY

LAST_RESORT = 1000.0  # nats taken from a token that is chosen only if a form allows nothing else
LOOP_TOKENS = 32  # a repeat is no loop until it has run this long
LONGEST_LOOP_TOKENS = 512


def gumbel(generators: Sequence[np.random.Generator], temperatures: Floats, steps: int, symbols: int) -> Floats:
    """Noise times temperature, (rows, steps, symbols). A row's comes from its own generator alone."""
    noise = np.empty((len(generators), steps, symbols), np.float32)
    for generator, row in zip(generators, noise, strict=True):
        generator.random(dtype=np.float32, out=row)
    noise += np.finfo(np.float32).tiny  # 0 has no logarithm
    np.log(noise, noise)
    np.negative(noise, noise)
    np.log(noise, noise)
    noise *= -temperatures[:, None, None]
    return noise


def truncate(logits: Floats, temperatures: Floats, top_k: np.ndarray, top_p: Floats) -> Floats:
    """Demote all but each row's `top_k` tokens, and of those all but the fewest that hold `top_p` of the mass."""
    ranked = -np.sort(-logits, axis=1)
    in_top_k = np.arange(logits.shape[1]) < top_k[:, None]
    mass = softmax(np.where(in_top_k, ranked / np.maximum(temperatures, 1e-4)[:, None], -np.inf)).cumsum(axis=1)
    kept = np.where(top_p < 1, np.minimum((mass < top_p[:, None]).sum(axis=1) + 1, top_k), top_k)
    lowest = ranked[np.arange(len(ranked)), kept - 1]
    return np.where(logits < lowest[:, None], logits - LAST_RESORT, logits)


def best_allowed(scores: Floats, mask: Mask, pieces: Sequence[str]) -> tuple[int, Mask | None]:
    """The same choice as masking every token, but the form is asked only about those that could still win."""
    best, best_score, best_mask = BOUNDARY, -np.inf, None
    while (score := scores.item(token := int(scores.argmax()))) > best_score:
        scores[token] = -np.inf
        if (after := mask.after(pieces[token])) and (score := score - (after.cost - mask.cost)) > best_score:
            best, best_score, best_mask = token, score, after
    return best, best_mask


def loop_of(tokens: Sequence[int]) -> list[int]:
    """The tokens that have just come at least twice running, if the text is going round in a loop."""
    recent = "".join(map(chr, tokens[-2 * LONGEST_LOOP_TOKENS :]))
    if (earlier := recent.rfind(recent[-LOOP_TOKENS:], 0, len(recent) - 1)) < 0:
        return []
    period = len(recent) - LOOP_TOKENS - earlier
    return list(tokens[-period:]) if recent[-period:] == recent[-2 * period : -period] else []
