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
    assert holds(mlsp.load_recipe(SAVED / "recipe.toml").spec(), EXPECTED["recipe"])


def holds(now, then):
    """Whether every setting is as it was. There may be new ones."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_they_keep_their_front_end_when_the_default_changes(monkeypatch, tmp_path):
    plain = mlsp.load_recipe("audio").features["texture"].front_end
    for name in ("templates", "texture", "background", "sparse-codes"):
        monkeypatch.setattr(mlsp.Plugin.lookup(name), "front_end", plain.clone(step=0.05))
    monkeypatch.setattr(type(plain), "knee_hz", 700.0)
    for name in ("audio", "tap-huttunen"):
        scores = mlsp.load_model(SAVED / f"{name}.mlsp").pipeline.predict(items())
        np.testing.assert_allclose(scores, EXPECTED["scores"][name], atol=1e-3)
    for saved in (SAVED / "recipe.toml", SAVED.parent / "record-v1.record.json"):
        front_end = mlsp.load_recipe(saved).with_features("texture").features["texture"].front_end
        assert (front_end.step, front_end.knee_hz) == (0.036, 2000)
