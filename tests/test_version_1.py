"""What release 0.1.0 saved keeps opening, and gives what it gave."""

import json
from pathlib import Path

import numpy as np
import pytest

import mlsp
from mlsp.bags.segmenter import load_segmenter
from mlsp.data.dataset import Item

SAVED = Path(__file__).parent / "fixtures/v1"
EXPECTED = json.loads((SAVED / "expected.json").read_text())
EXTRAS = {"milakov": "torch", "audio-embedding": "onnxruntime"}


def items():
    clips = np.load(SAVED / "clips.npy") / 32768
    return [Item(str(n), mlsp.Clip.from_samples(c, 16_000), "SYN1") for n, c in enumerate(clips)]


@pytest.mark.parametrize("name", EXPECTED["scores"])
def test_a_model(name, tmp_path):
    pytest.importorskip(EXTRAS.get(name, "mlsp"))
    weights = [SAVED / "network.onnx"] if name == "audio-embedding" else []
    model = mlsp.load_model(SAVED / f"{name}.mlsp", weights=weights)
    model.save(tmp_path / "again.mlsp")
    for opened in (model, mlsp.load_model(tmp_path / "again.mlsp", weights=weights)):
        scores = opened.pipeline.predict(items())
        np.testing.assert_allclose(scores, EXPECTED["scores"][name], atol=1e-3)


def test_a_segmenter():
    segmenter = load_segmenter(SAVED / "forest.segmenter")
    assert [segmenter.boxes(item.clip).tolist() for item in items()] == EXPECTED["boxes"]
    assert any(EXPECTED["boxes"])


def test_a_recipe():
    assert mlsp.load_recipe(SAVED / "recipe.toml").spec() == EXPECTED["recipe"]
