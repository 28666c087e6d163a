import json
import subprocess
import sys
import zipfile

import keras
import numpy as np
import pytest

from olai.inference.stream import join, windows
from olai.training.keras_export import save_keras
from tests.toys import toy_bundle, toy_recipe

STRUCTURES = {
    "one-hot": {},
    "more symbols than gates": {"units": 4},
    "embedding": {"embedding": 6},
    "tied": {"embedding": 6, "tied": True},
    "stacked": {"layers": 3},
    "labelled": {"structure": "one-to-many"},
    "labelled, tied and stacked": {"structure": "one-to-many", "embedding": 6, "tied": True, "layers": 2},
    "GRU": {"cell": "gru", "layers": 2, "structure": "one-to-many"},
    "RNN": {"cell": "rnn"},
    "windowed": {"window": 5},
    "many-to-one": {"structure": "many-to-one", "window": 5, "layers": 2},
    "padded on the right": {"structure": "many-to-one", "window": 5, "padding": "right"},
}
GRID_ERROR = 0.01  # a bundle rounds its weights and outputs, so that a seed gives one text in any batch


def exported(folder, network):
    recipe = toy_recipe(folder, variants={"tuned": {"network": {"units": 16, **network}}})
    bundle = toy_bundle(folder, recipe, scale=0.4)
    save_keras(bundle, folder / "network.keras")
    return bundle, folder / "network.keras"


def own_logits(bundle, symbols, label):
    state = bundle.network.start(np.array([label], np.int32))
    return np.concatenate([bundle.network.step(state, symbol) for symbol in symbols[:, None]])


@pytest.mark.parametrize("network", STRUCTURES.values(), ids=STRUCTURES)
def test_keras_gives_the_bundles_logits(tmp_path, network):
    bundle, file = exported(tmp_path, network)
    model, shape = keras.saving.load_model(file), bundle.manifest.settings.network
    symbols = join([bundle.tokenizer.encode("ash birch cedar")])[:-1]
    inputs = windows(symbols, np.arange(len(symbols)), shape.window, shape.padding) if shape.window else symbols[None]
    for label in range(1 + len(bundle.manifest.labels)):
        logits = model([inputs, np.array([[label]])] if bundle.manifest.labels else inputs).numpy()
        expected = own_logits(bundle, symbols, label)
        assert expected.std(axis=0).mean() > 3 * GRID_ERROR  # or the bias alone would pass
        np.testing.assert_allclose(logits.reshape(expected.shape), expected, atol=GRID_ERROR)
    layers = json.loads(zipfile.ZipFile(file).read("config.json"))["config"]["layers"]
    stock = {"InputLayer", "Embedding", "Add", "LSTM", "GRU", "SimpleRNN", "Dense"}
    assert {layer["class_name"] for layer in layers} <= stock


@pytest.mark.slow
def test_the_file_loads_where_olai_cannot_be_imported(tmp_path):
    bundle, file = exported(tmp_path, STRUCTURES["labelled, tied and stacked"])
    script = f"""
import sys; sys.modules["olai"] = None
import keras, numpy as np
print(keras.saving.load_model({str(file)!r})([np.array([[0, 2, 3]]), np.array([[1]])]).numpy()[0].tolist())
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    np.testing.assert_allclose(json.loads(printed), own_logits(bundle, np.array([0, 2, 3]), 1), atol=GRID_ERROR)
