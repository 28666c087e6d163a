"""The next-letter task: every prefix of three letters or more is an example, and a space ends the word."""

import numpy as np
from numpy.typing import NDArray

from olai.text.tokenizer import BOUNDARY, Ids

SHORTEST_PREFIX = 3


def is_example(stream: Ids) -> NDArray[np.bool_]:
    """For each position but the last, whether the prefix that ends there is long enough to be asked about."""
    in_word = np.concatenate([np.zeros(SHORTEST_PREFIX - 1, bool), stream[:-1] != BOUNDARY])
    return np.asarray(np.lib.stride_tricks.sliding_window_view(in_word, SHORTEST_PREFIX).all(axis=1))
