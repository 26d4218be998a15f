"""What release 0.2.0 saved keeps opening, and gives what it gave."""

import json

import numpy as np
import pytest

import mlsp
from test_version_1 import SAVED as FIRST
from test_version_1 import holds, items

SAVED = FIRST.with_name("v5")
EXPECTED = json.loads((SAVED / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED["scores"])
def test_a_model(name):
    weights = [FIRST / "network.onnx"] if name == "audio-embedding" else []
    if weights:
        pytest.importorskip("onnxruntime")
    model = mlsp.load_model(SAVED / f"{name}.mlsp", weights=weights)
    np.testing.assert_allclose(model.pipeline.predict(items()), EXPECTED["scores"][name], rtol=0.02)


def test_a_recipe():
    assert holds(mlsp.load_recipe(SAVED / "recipe.toml").spec(), EXPECTED["recipe"])
