"""The two ways to run a network over text: with its state carried, or from zero over a window for each prediction."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from olai.inference.layers import Layers
from olai.inference.stream import Floats, Positions, State, Weights, one_thread, pad_windows, windows
from olai.schemas.bundle import Architecture
from olai.text.tokenizer import BOUNDARY, Ids

Block = tuple[Positions, Floats]  # positions in a stream, and the logits for what follows each

# A long stream is scored as lanes side by side. A lane that starts inside a document first reads the text before it.
LANE_TOKENS = 2048
WARM_UP_TOKENS = 512
_MAX_LANES = 128
_BLOCK_POSITIONS = 512


class NetworkPredictor(ABC):
    is_fast = True

    def __init__(self, weights: Weights, architecture: Architecture) -> None:
        self.layers, self.context_symbols = Layers(weights, architecture), architecture.window
        self._window, self._padding = architecture.window or 0, architecture.padding

    @abstractmethod
    def start(self, labels: Ids) -> State: ...

    @abstractmethod
    def step(self, state: State, symbols: Ids) -> Floats: ...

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

    def stream_logits(self, stream: Ids, labels: Ids) -> Iterator[Block]:
        total = len(stream) - 1
        lanes = min(max(total // LANE_TOKENS, 1), _MAX_LANES)
        length = -(-total // lanes)
        starts = np.arange(lanes) * length
        outputs = self._outputs(stream, labels, starts, range(-WARM_UP_TOKENS if lanes > 1 else 0, length))
        steps = _BLOCK_POSITIONS // lanes
        for first in range(0, length, steps):
            offsets = np.arange(first, min(first + steps, length))
            positions = (offsets[:, None] + starts).ravel()
            hidden = np.concatenate([next(outputs) for _ in offsets])
            yield positions[positions < total], self.layers.logits(hidden[positions < total])

    def _outputs(self, stream: Ids, labels: Ids, starts: Positions, offsets: range) -> Iterator[Floats]:
        state = self.start(labels[starts])
        for offset in offsets:
            at = starts + offset
            symbols = stream.take(at, mode="clip")
            if not symbols.all():
                self.layers.reset(state, symbols == BOUNDARY)
                state["label"] = labels.take(at, mode="clip")
            hidden = self.layers.advance(state, symbols)
            if offset >= 0:
                yield hidden.copy()


class WindowedNetwork(NetworkPredictor):
    def start(self, labels: Ids) -> State:
        return {"recent": np.full((len(labels), self._window), BOUNDARY, np.int32), "label": labels}

    def step(self, state: State, symbols: Ids) -> Floats:
        state["recent"] = np.column_stack([state["recent"][:, 1:], symbols])
        return self._read(pad_windows(state["recent"], self._padding), state["label"])

    def stream_logits(self, stream: Ids, labels: Ids) -> Iterator[Block]:
        for first in range(0, len(stream) - 1, _MAX_LANES):
            positions = np.arange(first, min(first + _MAX_LANES, len(stream) - 1))
            yield positions, self._read(windows(stream, positions, self._window, self._padding), labels[positions])

    def _read(self, batch: Ids, labels: Ids) -> Floats:
        state = self.layers.start(labels)
        for symbols in batch.T:
            hidden = self.layers.advance(state, symbols)
        return self.layers.logits(hidden)


def network_of(weights: Weights, architecture: Architecture) -> NetworkPredictor:
    return (WindowedNetwork if architecture.window else StatefulNetwork)(weights, architecture)
