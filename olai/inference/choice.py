"""Choosing tokens. The largest of `logit + temperature * Gumbel noise` is a draw from the tempered distribution.

So the noise for many steps is made ahead, a ban is noise of minus infinity, and a step costs one sum and one argmax.
"""

from collections.abc import Sequence

import numpy as np

from olai.inference.stream import Floats, softmax
from olai.text.form import Mask
from olai.text.tokenizer import BOUNDARY

LAST_RESORT = 1000.0  # nats taken from a token that is chosen only if a form allows nothing else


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


def best_allowed(scores: Floats, mask: Mask, pieces: Sequence[str]) -> tuple[int, Mask | None, float]:
    """The same choice as masking every token, but the form is asked only about those that could still win.

    Returns the token, the mask after it, and by how much another token would have won without the mask.
    """
    unmasked = scores.item(scores.argmax())
    best, best_score, best_mask = BOUNDARY, -np.inf, None
    while (score := scores.item(token := int(scores.argmax()))) > best_score:
        scores[token] = -np.inf
        if (after := mask.after(pieces[token])) and (score := score - (after.cost - mask.cost)) > best_score:
            best, best_score, best_mask = token, score, after
    return best, best_mask, unmasked - best_score
