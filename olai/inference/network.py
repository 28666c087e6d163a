"""The two ways to run an LSTM over text: with its state carried, or afresh over a window for each prediction."""

from collections.abc import Iterator

import numpy as np

from olai.inference.lstm import Lstm
from olai.inference.stream import Floats, Positions, State, Weights, fill, windows
from olai.schemas.variant import Network
from olai.text.tokenizer import BOUNDARY, Ids

Block = tuple[Positions, Floats]  # positions in a stream, and the logits for what follows each

# A long stream is scored as lanes side by side. A lane that starts inside a document first reads the text before it.
LANE_TOKENS = 2048
WARM_UP_TOKENS = 512
_MOST_LANES = 128
_BLOCK_POSITIONS = 512


class Carried:
    def __init__(self, lstm: Lstm) -> None:
        self.lstm = lstm

    def start(self, labels: Ids) -> State:
        return self.lstm.start(labels)

    def step(self, state: State, symbols: Ids) -> Floats:
        """Feed one symbol to each row; returns the logits of the next, (rows, symbols)."""
        return self.lstm.logits(self.lstm.advance(state, symbols))

    def sweep(self, stream: Ids, labels: Ids) -> Iterator[Block]:
        """Logits after every position but the last, in no particular order."""
        total = len(stream) - 1
        lanes = min(max(total // LANE_TOKENS, 1), _MOST_LANES)
        length = -(-total // lanes)
        starts = np.arange(lanes) * length
        outputs = self._outputs(stream, labels, starts, range(-WARM_UP_TOKENS if lanes > 1 else 0, length))
        steps = _BLOCK_POSITIONS // lanes
        for first in range(0, length, steps):
            offsets = np.arange(first, min(first + steps, length))
            positions = (offsets[:, None] + starts).ravel()
            hidden = np.concatenate([next(outputs) for _ in offsets])
            yield positions[positions < total], self.lstm.logits(hidden[positions < total])

    def _outputs(self, stream: Ids, labels: Ids, starts: Positions, offsets: range) -> Iterator[Floats]:
        state = self.start(labels[starts])
        for offset in offsets:
            at = starts + offset
            symbols = stream.take(at, mode="clip")
            if not symbols.all():
                self.lstm.forget(state, symbols == BOUNDARY)
                state["label"] = labels.take(at, mode="clip")
            hidden = self.lstm.advance(state, symbols)
            if offset >= 0:
                yield hidden.copy()


class Windowed:
    def __init__(self, lstm: Lstm, shape: Network) -> None:
        self.lstm = lstm
        self._shape = shape

    def start(self, labels: Ids) -> State:
        return {"recent": np.full((len(labels), self._shape.window or 0), BOUNDARY, np.int32), "label": labels}

    def step(self, state: State, symbols: Ids) -> Floats:
        state["recent"] = np.column_stack([state["recent"][:, 1:], symbols])
        return self._read(fill(state["recent"], self._shape), state["label"])

    def sweep(self, stream: Ids, labels: Ids) -> Iterator[Block]:
        for first in range(0, len(stream) - 1, _MOST_LANES):
            positions = np.arange(first, min(first + _MOST_LANES, len(stream) - 1))
            yield positions, self._read(windows(stream, positions, self._shape), labels[positions])

    def _read(self, batch: Ids, labels: Ids) -> Floats:
        state = self.lstm.start(labels)
        for symbols in batch.T:
            hidden = self.lstm.advance(state, symbols)
        return self.lstm.logits(hidden)


def network_of(weights: Weights, shape: Network) -> Carried | Windowed:
    return Windowed(Lstm(weights), shape) if shape.window else Carried(Lstm(weights))
