"""Documents as one array of symbols, and the windows that a classic network sees of it."""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from olai.schemas.variant import Network
from olai.text.tokenizer import BOUNDARY, Ids

Floats = NDArray[np.float32]
Positions = NDArray[np.intp]
Weights = dict[str, Floats]
State = dict[str, NDArray[Any]]  # the first axis of every array is the batch

_BOUNDARY = np.array([BOUNDARY], np.int32)


def join(documents: Iterable[Ids]) -> Ids:
    """A boundary, then each document and a boundary. What is at position t predicts what is at t + 1."""
    return np.concatenate([_BOUNDARY, *(part for document in documents for part in (document, _BOUNDARY))])


def windows(stream: Ids, ends: Positions, shape: Network) -> Ids:
    """The windows that end at `ends`, as (len(ends), window). None reaches into an earlier document."""
    assert shape.window is not None
    recent = stream[np.maximum(ends[:, None] + np.arange(1 - shape.window, 1), 0)]
    return fill(recent, shape)


def fill(recent: Ids, shape: Network) -> Ids:
    """Blank all before each row's last boundary, and put the blanks on the network's side."""
    blank = np.logical_or.accumulate(recent[:, ::-1] == BOUNDARY, axis=1)[:, ::-1]
    recent = np.where(blank, np.int32(BOUNDARY), recent)
    if shape.padding == "left":
        return recent
    size = recent.shape[1]
    return np.take_along_axis(recent, (np.arange(size) + blank.sum(axis=1, keepdims=True)) % size, axis=1)


def copy_rows(state: State, rows: Positions) -> State:
    """A state of these rows, which may repeat, that shares nothing with the old one."""
    taken = {name: values[rows] for name, values in state.items()}
    return {name: np.array([*map(copy.copy, v)]) if v.dtype == object else v for name, v in taken.items()}


def softmax(logits: Floats) -> Floats:
    weights: Floats = np.exp(logits - logits.max(axis=-1, keepdims=True))
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights
