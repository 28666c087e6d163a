"""The units of a network that best track a feature of the text, such as the position in the line.

Among hundreds of units one fits anything a little. So a unit is picked on validation text, and its correlation is
measured, and its values are shown, on test text.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import regex
from numpy.typing import NDArray

from olai.evaluation.held_out import HeldOut
from olai.inference.bundle import Bundle
from olai.inference.layers import Layers
from olai.inference.stream import Floats, State, join, windows
from olai.report.heatmaps import Excerpts, ShadedRun, byte_ends, document_starts, shade, shades_of
from olai.report.variant import ReportedVariant
from olai.text.tokenizer import BOUNDARY, Ids

Feature = Callable[[Sequence[str]], list[int]]

# A quotation may run over lines, but not paragraphs. A quote mark as a character literal opens none.
_QUOTED = regex.compile(
    r"""'\\?"'(*SKIP)(*FAIL)|"(?:[^"\\\n]|\\.|\n(?!\n))*+"|“[^“”]*”|„[^„“]*“|«[^«»\n]*»|「[^「」]*」"""
)
_BRACKETS = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)

MIN_CORRELATION = 0.4  # the least correlation that is worth a heat map
_MAX_CHARACTERS, _MIN_CHARACTERS = 6000, 600  # of each split
_LANES = 5
_WORK = 3_000_000_000  # multiplications for each split: a larger network reads less text
_MIN_CHANGES = 6  # a feature that changes less often in the text is not looked for


def line_position(letters: Sequence[str]) -> list[int]:
    return _accumulate(letters, lambda count, letter: 0 if letter == "\n" else count + 1)


def word_position(letters: Sequence[str]) -> list[int]:
    return _accumulate(letters, lambda count, letter: count + 1 if letter[0].isalnum() else 0)


def in_quotes(letters: Sequence[str]) -> list[int]:
    inside = [0] * len(letters)
    for found in _QUOTED.finditer("".join(letter[0] for letter in letters)):
        inside[found.start() : found.end() - 1] = [1] * (len(found[0]) - 1)
    return inside


def bracket_depth(letters: Sequence[str]) -> list[int]:
    unquoted = ["" if quoted else letter for letter, quoted in zip(letters, in_quotes(letters), strict=True)]
    return _accumulate(unquoted, lambda depth, letter: max(depth + _BRACKETS.get(letter, 0), 0))


def _accumulate(letters: Sequence[str], after: Callable[[int, str], int]) -> list[int]:
    return list(accumulate(letters, after, initial=0))[1:]


# Each feature gives, for each letter, its value once that letter has been read.
FEATURES: dict[str, Feature] = {
    "Position in the line": line_position,
    "Inside quotes": in_quotes,
    "Bracket depth": bracket_depth,
    "Position in the word": word_position,
}


@dataclass(frozen=True)
class TrackingUnit:
    feature: str
    layer: int
    unit: int
    correlation: float
    """On test text, with the sign that made it positive on validation text."""
    runs: list[ShadedRun]


class Activations:
    """The values of a network's units as it reads some documents."""

    def __init__(self, bundle: Bundle, texts: Sequence[str]) -> None:
        self.excerpts = Excerpts(texts)
        encoded = [bundle.tokenizer.encode(text) for text in texts]
        states = unit_states(bundle, [bundle.tokenizer.symbols(tokens) for tokens in encoded])
        self.units: list[Floats] = []  # for each document (letters, units), after the token that ends the letter
        whole = []
        for letters, tokens, own in zip(self.excerpts.documents, encoded, states, strict=True):
            ends, letter_ends = bundle.tokenizer.byte_sizes(tokens).cumsum(), byte_ends(letters)
            last_tokens = ends.searchsorted(letter_ends)
            self.units.append(own[last_tokens])
            whole.append(ends[last_tokens] == letter_ends)
        self._counted = np.concatenate(whole)  # inside a token, the network has read further than the feature
        self._standard = _standardised(np.concatenate(self.units)[self._counted])

    def correlations(self, feature: Feature) -> Floats | None:
        """Pearson's r of each unit, or None if the text shows too little of the feature."""
        values = np.concatenate([feature(letters) for letters in self.excerpts.documents])[self._counted]
        if np.count_nonzero(np.diff(values)) < _MIN_CHANGES:
            return None
        found: Floats = _standardised(values.astype(np.float32)) @ self._standard / len(values)
        return found

    def heat_map(self, feature: Feature, column: int, sign: float) -> list[ShadedRun]:
        """The lines where the feature varies most, however well the unit does on them."""
        values = [sign * own[:, column] for own in self.units]
        low, high = np.percentile(np.concatenate(values), [2, 98])
        shares = self.excerpts.lay_out((own - low) / max(high - low, 1e-6) for own in values)
        truth = self.excerpts.lay_out(np.array(feature(letters), float) for letters in self.excerpts.documents)
        shown = self.excerpts.best_lines(lambda lines: float(truth[lines].var()) * len(truth[lines]))
        return shade(self.excerpts.letters[shown], shades_of(shares[shown]))


def find_units(variant: ReportedVariant, held_out: HeldOut) -> list[TrackingUnit] | None:
    """The best unit for each feature that the text has, best first. None if the network is too large to look into."""
    characters = min(_WORK // variant.work_per_character, _MAX_CHARACTERS)
    if characters < _MIN_CHARACTERS:
        return None
    texts = [document_starts(held_out, split, characters, characters // _LANES) for split in ("validation", "test")]
    if not all(texts):
        return []
    picking, testing = (Activations(variant.bundle, own) for own in texts)
    units = []
    for name, feature in FEATURES.items():
        picked, tested = picking.correlations(feature), testing.correlations(feature)
        if picked is not None and tested is not None:
            column = int(np.abs(picked).argmax())  # among the units of all layers
            layer, unit = divmod(column, variant.bundle.manifest.settings.network.units)
            sign = float(np.sign(picked[column]))
            heat_map = testing.heat_map(feature, column, sign)
            units.append(TrackingUnit(name, layer, unit, sign * float(tested[column]), heat_map))
    return sorted(units, key=lambda unit: -unit.correlation)


def unit_states(bundle: Bundle, documents: Sequence[Ids]) -> list[Floats]:
    """For each document, tanh of the last state of every unit after each symbol: (symbols, layers * units)."""
    layers, shape, stream = bundle.network.layers, bundle.manifest.settings.network, join(documents)
    sizes = np.array([len(document) + 1 for document in documents])
    starts = sizes.cumsum() - sizes  # of each document's opening boundary
    if shape.window:
        state = layers.start(np.zeros(len(stream), np.int32))
        for symbols in windows(stream, np.arange(len(stream)), shape.window, shape.padding).T:
            layers.advance(state, symbols)
        units = _last_states(layers, state)
    else:
        units = _stateful(layers, stream, starts, sizes)
    return [np.tanh(units[start + 1 : start + size]) for start, size in zip(starts, sizes, strict=True)]


def _stateful(layers: Layers, stream: Ids, starts: NDArray[np.intp], sizes: NDArray[np.intp]) -> Floats:
    """The documents are read side by side, longest first, so that those still going are the first rows."""
    starts = starts[np.argsort(-sizes)]
    state = layers.start(np.zeros(len(starts), np.int32))
    units = np.zeros((len(stream), _last_states(layers, state).shape[1]), np.float32)
    for offset in range(sizes.max()):
        at = starts[: np.count_nonzero(sizes > offset)] + offset
        state = {name: values[: len(at)] for name, values in state.items()}
        if not (symbols := stream[at]).all():
            layers.reset(state, symbols == BOUNDARY)
        layers.advance(state, symbols)
        units[at] = _last_states(layers, state)
    return units


def _last_states(layers: Layers, state: State) -> Floats:
    return np.concatenate([state[names[-1]] for names in layers.state_names], axis=1)


def _standardised(values: Floats) -> Floats:
    standard: Floats = np.nan_to_num((values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-4))
    return standard
