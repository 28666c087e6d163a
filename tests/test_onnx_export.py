import itertools
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import numpy as np
import onnx
import onnxruntime
import pytest

from olai.onnx_export import save_onnx
from olai.schemas.kinds import CellKind
from tests.stack_fixtures import call_olai
from tests.toys import toy_bundle, toy_recipe

SHAPES = ({}, {"layers": 2, "embedding": 6, "tied": True, "structure": "one-to-many"})


def exported(folder, network):
    bundle = toy_bundle(folder, toy_recipe(folder, variants={"tuned": {"network": {"units": 16, **network}}}))
    save_onnx(bundle, file := folder / "network.onnx")
    onnx.checker.check_model(file, full_check=True)
    session = onnxruntime.InferenceSession(file)
    return bundle, session, np.zeros((3, session.get_inputs()[1].shape[1]), np.float32)


@pytest.mark.parametrize(("cell", "shape"), list(itertools.product(get_args(CellKind), SHAPES)))
def test_each_step_gives_numpys_logits(tmp_path, cell, shape):
    bundle, session, state = exported(tmp_path, {"cell": cell, **shape})
    labels = np.arange(3) * bool(shape)
    own, errors = bundle.network.start(labels.astype(np.int32)), []
    for symbols in np.random.default_rng(0).integers(len(bundle.tokenizer), size=(30, 3)):
        logits, state = session.run(None, {"symbols": symbols, "state": state} | ({"label": labels} if shape else {}))
        errors.append(abs(logits - bundle.network.step(own, symbols)).max())
    assert errors[0] < 1e-5 and max(errors) < 0.01  # a last bit of tanh can round an output the other way


def test_a_window_is_read_from_a_zero_state(tmp_path):
    bundle, session, state = exported(tmp_path, {"window": 4})
    own = bundle.network.start(np.zeros(3, np.int32))
    for symbols in np.random.default_rng(0).integers(2, len(bundle.tokenizer), size=(4, 3)):
        logits, state = session.run(None, {"symbols": symbols, "state": state})
        expected = bundle.network.step(own, symbols)
    assert logits == pytest.approx(expected, abs=0.01)


def test_the_manuals_example_writes_text_without_olai(tmp_path):
    call_olai("export", toy_bundle(tmp_path).path, tmp_path / "kural-onnx", "--onnx", "--no-keras")
    manual = (Path(__file__).parents[1] / "docs" / "serving.md").read_text("utf-8")
    (example,) = (block for block in re.findall(r"(?s)```python\n(.*?)```", manual) if "onnxruntime" in block)
    program = f"import sys\nsys.modules['olai'] = None\n{example}"
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    pieces = json.loads((tmp_path / "kural-onnx" / "pieces.json").read_text())
    assert done.stdout.strip() and set(done.stdout[:-1]) <= set(pieces)
