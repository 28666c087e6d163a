"""The LSTM cells that best track a feature of the text.

Among hundreds of cells one fits anything a little. So a cell is picked on validation text, and its correlation is
measured, and its values are painted, on test text.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from olai.corpus.dataset import Dataset
from olai.evaluation.report.entry import Entry
from olai.evaluation.report.features import FEATURES, Feature
from olai.evaluation.report.painting import Run, Sheet, byte_ends, openings, paint, shades_of, token_ends
from olai.inference.bundle import Bundle
from olai.inference.lstm import Lstm
from olai.inference.stream import Floats, State, join, windows
from olai.text.tokenizer import BOUNDARY, Ids

TRACKS = 0.4  # the least correlation that is worth painting
_MOST_CHARACTERS, _FEWEST_CHARACTERS = 6000, 600  # of each split
_LANES = 5
_WORK = 3_000_000_000  # multiplications for each split: a larger network reads less text
_FEWEST_CHANGES = 6  # a feature that changes less often in the text is not looked for


@dataclass(frozen=True)
class Cell:
    feature: str
    layer: int
    unit: int
    correlation: float
    """On test text, with the sign that made it positive on validation text."""
    runs: list[Run]


class Reading:
    """A network's cells as it reads some documents."""

    def __init__(self, bundle: Bundle, texts: Sequence[str]) -> None:
        self.sheet = Sheet(texts)
        encoded = [bundle.tokenizer.encode(text) for text in texts]
        states = cell_states(bundle, [bundle.tokenizer.symbols(tokens) for tokens in encoded])
        self.cells: list[Floats] = []  # for each document (letters, cells), after the token that ends the letter
        whole = []
        for letters, tokens, own in zip(self.sheet.documents, encoded, states, strict=True):
            ends, letter_ends = token_ends(bundle.tokenizer, tokens), byte_ends(letters)
            last_tokens = ends.searchsorted(letter_ends)
            self.cells.append(own[last_tokens])
            whole.append(ends[last_tokens] == letter_ends)
        self._counted = np.concatenate(whole)  # inside a token, the network has read further than the feature
        self._standard = _standardised(np.concatenate(self.cells)[self._counted])

    def correlations(self, feature: Feature) -> Floats | None:
        """Pearson's r of each cell, or None if the text shows too little of the feature."""
        values = np.concatenate([feature(letters) for letters in self.sheet.documents])[self._counted]
        if np.count_nonzero(np.diff(values)) < _FEWEST_CHANGES:
            return None
        found: Floats = _standardised(values.astype(np.float32)) @ self._standard / len(values)
        return found

    def painted(self, feature: Feature, cell: int, sign: float) -> list[Run]:
        """The lines where the feature varies most, however well the cell does on them."""
        values = [sign * own[:, cell] for own in self.cells]
        low, high = np.percentile(np.concatenate(values), [2, 98])
        shares = self.sheet.lay_out((own - low) / max(high - low, 1e-6) for own in values)
        truth = self.sheet.lay_out(np.array(feature(letters), float) for letters in self.sheet.documents)
        shown = self.sheet.best_lines(lambda lines: float(truth[lines].var()) * len(truth[lines]))
        return paint(self.sheet.letters[shown], shades_of(shares[shown]))


def find_cells(entry: Entry, dataset: Dataset) -> list[Cell] | None:
    """The best cell for each feature that the text has, best first. None if the network is too large to look into."""
    characters = min(_WORK // entry.work_per_character, _MOST_CHARACTERS)
    if characters < _FEWEST_CHARACTERS:
        return None
    texts = [openings(dataset, split, characters, characters // _LANES) for split in ("validation", "test")]
    if not all(texts):
        return []
    picking, testing = (Reading(entry.bundle, own) for own in texts)
    cells = []
    for name, feature in FEATURES.items():
        picked, tested = picking.correlations(feature), testing.correlations(feature)
        if picked is not None and tested is not None:
            cell = int(np.abs(picked).argmax())
            sign, (layer, unit) = float(np.sign(picked[cell])), divmod(cell, entry.bundle.network.lstm.units)
            cells.append(Cell(name, layer, unit, sign * float(tested[cell]), testing.painted(feature, cell, sign)))
    return sorted(cells, key=lambda cell: -cell.correlation)


def cell_states(bundle: Bundle, documents: Sequence[Ids]) -> list[Floats]:
    """For each document, tanh of every cell after each symbol: (symbols, layers * units)."""
    lstm, shape, stream = bundle.network.lstm, bundle.manifest.settings.network, join(documents)
    sizes = np.array([len(document) + 1 for document in documents])
    starts = sizes.cumsum() - sizes  # of each document's opening boundary
    if shape.window:
        state = lstm.start(np.zeros(len(stream), np.int32))
        for symbols in windows(stream, np.arange(len(stream)), shape).T:
            lstm.advance(state, symbols)
        cells = _cells(lstm, state)
    else:
        cells = _carried(lstm, stream, starts, sizes)
    return [np.tanh(cells[start + 1 : start + size]) for start, size in zip(starts, sizes, strict=True)]


def _carried(lstm: Lstm, stream: Ids, starts: NDArray[np.intp], sizes: NDArray[np.intp]) -> Floats:
    """The documents are read side by side, longest first, so that those still going are the first rows."""
    cells = np.zeros((len(stream), lstm.layers * lstm.units), np.float32)
    starts = starts[np.argsort(-sizes)]
    state = lstm.start(np.zeros(len(starts), np.int32))
    for offset in range(sizes.max()):
        at = starts[: np.count_nonzero(sizes > offset)] + offset
        state = {name: values[: len(at)] for name, values in state.items()}
        if not (symbols := stream[at]).all():
            lstm.forget(state, symbols == BOUNDARY)
        lstm.advance(state, symbols)
        cells[at] = _cells(lstm, state)
    return cells


def _cells(lstm: Lstm, state: State) -> Floats:
    return np.concatenate([state[f"cell{layer}"] for layer in range(lstm.layers)], axis=1)


def _standardised(values: Floats) -> Floats:
    standard: Floats = np.nan_to_num((values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-4))
    return standard
