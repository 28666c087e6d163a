"""The arrays of inference: documents as one stream of symbols, windows of it, and batches of state."""

import copy
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from olai.text.tokenizer import BOUNDARY, Ids

Floats = NDArray[np.float32]
Positions = NDArray[np.intp]
Weights = dict[str, Floats]
State = dict[str, NDArray[Any]]  # the first axis of every array is the batch

_BOUNDARY = np.array([BOUNDARY], np.int32)


def join(documents: Iterable[Ids]) -> Ids:
    """A boundary, then each document and a boundary. What is at position t predicts what is at t + 1."""
    return np.concatenate([_BOUNDARY, *(part for document in documents for part in (document, _BOUNDARY))])


def windows(stream: Ids, ends: Positions, size: int, padding: str) -> Ids:
    """The windows that end at `ends`, as (len(ends), size). None reaches into an earlier document."""
    return pad_windows(stream[np.maximum(ends[:, None] + np.arange(1 - size, 1), 0)], padding)


def pad_windows(recent: Ids, padding: str) -> Ids:
    """Blank all before each row's last boundary, and move the blanks to the side that `padding` names."""
    blank = np.logical_or.accumulate(recent[:, ::-1] == BOUNDARY, axis=1)[:, ::-1]
    recent = np.where(blank, np.int32(BOUNDARY), recent)
    if padding == "left":
        return recent
    size = recent.shape[1]
    return np.take_along_axis(recent, (np.arange(size) + blank.sum(axis=1, keepdims=True)) % size, axis=1)


def copy_rows(state: State, rows: Positions) -> State:
    """A state of these rows, which may repeat, that shares nothing with the old one."""
    taken = {name: values[rows] for name, values in state.items()}
    return {name: np.array([*map(copy.copy, v)]) if v.dtype == object else v for name, v in taken.items()}


def join_rows(states: Sequence[State]) -> State:
    return {name: np.concatenate([state[name] for state in states]) for name in (states[0] if states else ())}


def ranges(starts: Positions, sizes: Positions) -> tuple[Positions, Positions]:
    """Many ranges laid end to end: which range each element is from, and the element."""
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return owners, np.arange(len(owners)) + (starts + sizes - np.cumsum(sizes))[owners]


def softmax(logits: Floats) -> Floats:
    weights: Floats = np.exp(logits - logits.max(axis=-1, keepdims=True))
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


def one_thread() -> AbstractContextManager[object]:
    """Keep NumPy's products on one thread. They are small, and on a busy machine waiting threads only spin."""
    limit: AbstractContextManager[object] = _thread_controller().limit(limits=1, user_api="blas")
    return limit


@cache
def _thread_controller() -> ThreadpoolController:
    return ThreadpoolController()
