"""The two ways to run a network over text: with its state carried, or from zero over a window for each prediction."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import islice

import numpy as np

from olai.inference.layers import Layers
from olai.inference.stream import Floats, Positions, State, Weights, one_thread, pad_windows, ranges, windows
from olai.schemas.bundle import Architecture
from olai.text.tokenizer import BOUNDARY, Ids

Block = tuple[Positions, Floats]  # positions in a stream, and the logits for what follows each

# A stream is scored as lanes side by side: each document, or equal parts of a long one, which first read the text
# before them. So a document's score does not depend on the others.
LANE_TOKENS = 2048
WARM_UP_TOKENS = 512
_MAX_LANES = 128
_BLOCK_POSITIONS = 512


class NetworkPredictor(ABC):
    is_fast = True

    def __init__(self, weights: Weights, architecture: Architecture) -> None:
        self.layers = Layers(weights, architecture)
        self._window, self._padding = architecture.window or 0, architecture.padding

    @abstractmethod
    def start(self, labels: Ids) -> State: ...

    @abstractmethod
    def step(self, state: State, symbols: Ids) -> Floats: ...

    @abstractmethod
    def read(self, state: State, symbols: Ids) -> None: ...

    @abstractmethod
    def stream_logits(self, stream: Ids, labels: Ids) -> Iterator[Block]:
        """Logits after every position but the last, in no particular order."""

    def probabilities(self, stream: Ids, labels: Ids) -> Floats:
        return self.score_stream(stream, labels)[0]

    def score_stream(self, stream: Ids, labels: Ids) -> tuple[Floats, Floats]:
        """For each symbol after the first, its probability and that of the likeliest one."""
        given, top = np.empty((2, len(stream) - 1), np.float32)
        with one_thread():
            for positions, logits in self.stream_logits(stream, labels):
                logits -= logits.max(axis=1, keepdims=True)
                totals = np.exp(logits, logits).sum(axis=1)  # a softmax, in place and of two symbols only
                given[positions] = logits[np.arange(len(positions)), stream[positions + 1]] / totals
                top[positions] = 1 / totals
        return given, top


class StatefulNetwork(NetworkPredictor):
    def start(self, labels: Ids) -> State:
        return self.layers.start(labels)

    def step(self, state: State, symbols: Ids) -> Floats:
        return self.layers.logits(self.layers.advance(state, symbols))

    def read(self, state: State, symbols: Ids) -> None:
        for each in symbols:
            self.layers.advance(state, each)

    def stream_logits(self, stream: Ids, labels: Ids) -> Iterator[Block]:
        lanes = _lanes(stream)
        for first in range(0, len(lanes), _MAX_LANES):
            outputs = self._outputs(stream, labels, *lanes[first : first + _MAX_LANES].T)
            while block := list(islice(outputs, _BLOCK_POSITIONS // min(len(lanes) - first, _MAX_LANES))):
                positions, hidden = map(np.concatenate, zip(*block, strict=True))
                yield positions, self.layers.logits(hidden)

    def _outputs(
        self, stream: Ids, labels: Ids, starts: Positions, warm_ups: Positions, lengths: Positions
    ) -> Iterator[tuple[Positions, Floats]]:
        """For each step, the positions that are scored and the last layer's output there."""
        state = self.start(labels[starts])
        for offset, running in enumerate((-lengths).searchsorted(-np.arange(lengths[0])).tolist()):
            if running < len(starts):
                starts, warm_ups = starts[:running], warm_ups[:running]
                state = {name: values[:running] for name, values in state.items()}
            at, is_scored = starts + offset, warm_ups <= offset
            yield at[is_scored], self.layers.advance(state, stream[at])[is_scored]


def _lanes(stream: Ids) -> Positions:
    """A row for each lane, longest first: where it starts, its steps of warm-up, and all its steps."""
    starts = np.append(0, 1 + np.flatnonzero(stream[1:-1] == BOUNDARY))
    sizes = np.diff(starts, append=len(stream) - 1)
    parts = -(-sizes // LANE_TOKENS)
    document, part = ranges(np.zeros_like(parts), parts)
    begin, end = (sizes[document] * each // parts[document] for each in (part, part + 1))
    warm_ups = np.minimum(begin, WARM_UP_TOKENS)
    lanes = np.column_stack([starts[document] + begin - warm_ups, warm_ups, end - begin + warm_ups])
    return lanes[np.argsort(-lanes[:, 2], kind="stable")]


class WindowedNetwork(NetworkPredictor):
    def start(self, labels: Ids) -> State:
        return {"recent": np.full((len(labels), self._window), BOUNDARY, np.int32), "label": labels}

    def step(self, state: State, symbols: Ids) -> Floats:
        self.read(state, symbols[None])
        return self._logits(pad_windows(state["recent"], self._padding), state["label"])

    def read(self, state: State, symbols: Ids) -> None:
        state["recent"] = np.column_stack([state["recent"], symbols.T])[:, -self._window :]

    def stream_logits(self, stream: Ids, labels: Ids) -> Iterator[Block]:
        for first in range(0, len(stream) - 1, _MAX_LANES):
            positions = np.arange(first, min(first + _MAX_LANES, len(stream) - 1))
            yield positions, self._logits(windows(stream, positions, self._window, self._padding), labels[positions])

    def _logits(self, batch: Ids, labels: Ids) -> Floats:
        state = self.layers.start(labels)
        for symbols in batch.T:
            hidden = self.layers.advance(state, symbols)
        return self.layers.logits(hidden)


def network_of(weights: Weights, architecture: Architecture) -> NetworkPredictor:
    return (WindowedNetwork if architecture.window else StatefulNetwork)(weights, architecture)
