import random
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import save_file

from olai.corpus.ingest import ingest
from olai.evaluation.held_out import HeldOut
from olai.inference.bundle import NETWORK_FILE, Bundle
from olai.packaging import write_manifest
from olai.report import units
from olai.report.units import MIN_CORRELATION, find_units, unit_states
from tests.toys import WORDS, toy_bundle, toy_recipe

UNITS, PLANTED = 16, 5


@pytest.mark.parametrize(
    ("feature", "text", "values"),
    [
        (units.line_position, "ab\ncd", "12012"),
        (units.word_position, "ab, c", "12001"),
        (units.in_quotes, 'a"b\\"c"d', "01111100"),
        (units.in_quotes, "'\"' “a” \"", "000011000"),
        (units.bracket_depth, ')a(b[")"])', "0011222210"),
    ],
)
def test_features_follow_the_text(feature, text, values):
    assert "".join(map(str, feature(list(text)))) == values


def with_a_bracket_counter(bundle):
    """One cell is wired to keep its value, lose 0.3 at each opening bracket and regain it at each closing one."""
    weights = {name: values.copy() for name, values in bundle.weights.items()}
    gates = PLANTED + UNITS * np.arange(4)
    weights["layer0.kernel"][:, gates] = weights["layer0.recurrent"][:, gates] = 0
    weights["layer0.bias"][gates] = 20, 20, 0, 0
    weights["layer0.kernel"][bundle.tokenizer.encode("()"), gates[2]] = -0.3, 0.3
    save_file(weights, bundle.path / NETWORK_FILE)
    write_manifest(bundle.path, bundle.manifest)
    return Bundle.open(bundle.path)


def test_a_planted_cell_is_found_and_chance_is_not_taken_for_one(tmp_path, monkeypatch):
    chance = random.Random(0)
    shapes = ["{} ({} {} ({} {}) {}) {}", "({} {} {}) {} {} {} {}"]
    recipe = toy_recipe(tmp_path, [chance.choice(shapes).format(*chance.choices(WORDS, k=7)) for _ in range(300)])
    dataset, bundle = ingest(recipe.corpus, tmp_path), toy_bundle(tmp_path, recipe)

    def cells(bundle):
        return {
            cell.feature: cell
            for cell in find_units(SimpleNamespace(bundle=bundle, work_per_character=1), HeldOut(dataset, []))
        }

    assert cells(bundle)["Bracket depth"].correlation < MIN_CORRELATION
    found = cells(with_a_bracket_counter(bundle))
    assert "Inside quotes" not in found
    cell = found["Bracket depth"]
    assert (cell.layer, cell.unit) == (0, PLANTED)
    assert cell.correlation > 0.99
    assert all(run.text.startswith("(") for run in cell.runs if run.shade == 7)
    assert any(run.shade == 7 for run in cell.runs)

    def in_a_second_layer(*given):
        return [np.hstack([0 * states, states]) for states in unit_states(*given)]

    monkeypatch.setattr(units, "unit_states", in_a_second_layer)
    deeper = cells(with_a_bracket_counter(bundle))["Bracket depth"]
    assert (deeper.layer, deeper.unit, deeper.runs) == (1, PLANTED, cell.runs)


@pytest.mark.parametrize("network", [{"layers": 2}, {"window": 4}])
def test_cells_are_those_of_the_network_as_it_serves(tmp_path, network):
    bundle = toy_bundle(tmp_path, toy_recipe(tmp_path, variants={"tuned": {"network": {"units": 8, **network}}}))
    documents = [bundle.tokenizer.encode(text) for text in ("oak ivy", "cedar fern moss", "elm tree")]
    layers = bundle.network.layers
    for document, cells in zip(documents, unit_states(bundle, documents), strict=True):
        state = layers.start(np.zeros(1, np.int32))
        for symbol in [0, *document][-network.get("window", 0) :]:
            layers.advance(state, np.array([symbol]))
        assert len(cells) == len(document)
        np.testing.assert_allclose(cells[-1, -8:], np.tanh(state[f"cell{network.get('layers', 1) - 1}"][0]), atol=1e-6)
