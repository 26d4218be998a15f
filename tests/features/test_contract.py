"""What every plugin must do."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mlsp
from helpers import RATE, clip_of, song, write_onnx
from mlsp._plumbing import cache, state
from mlsp._plumbing.parallel import workers
from mlsp.bags.unsupervised import MedianClipping
from mlsp.plugin.recording import Recording

NAMES = sorted(mlsp.Plugin.registry)
LEARNERS = [
    name for name in NAMES if mlsp.Plugin.registry[name].transform is not mlsp.Plugin.transform
]


@pytest.fixture(scope="module")
def dataset(plain):
    loaded = mlsp.load_dataset(plain)
    placed = [replace(item, position=(row % 4, 0)) for row, item in enumerate(loaded.items)]
    return replace(loaded, items=placed)


@pytest.fixture(scope="module")
def recordings(dataset):
    return [Recording(**vars(item), segmenter=MedianClipping()) for item in dataset.labelled]


@pytest.fixture
def make(tmp_path):
    def build(name):
        if name in ("embedding", "network-scores"):
            pytest.importorskip("onnx")
            write_onnx(tmp_path / "net.onnx")
        settings = {
            "table": {"table": "hints"},
            "sparse-codes": {"atoms": 8},
            "embedding": {"weights": str(tmp_path / "net.onnx"), "sample_rate": 16_000},
            "network-scores": {
                "weights": str(tmp_path / "net.onnx"),
                "description": {"sample_rate": 16_000, "scores": "logits"},
                "numbers": {"low": 3} | {f"s{number}": number for number in range(16)},
            },
        }
        return mlsp.Plugin.lookup(name)(**settings.get(name, {}))

    return build


@pytest.mark.parametrize("name", NAMES)
def test_contract(name, make, dataset, recordings, empty_cache, monkeypatch, tmp_path):
    train, test, labels = recordings[:14], recordings[14:20], dataset.labels[:14]
    with workers(1):
        fitted = make(name).fit(train, labels)
        before = fitted.transform(test[:1])
        values = fitted.transform(test)
    assert values.shape == (6, len(fitted.columns()))
    assert len(set(fitted.columns())) == values.shape[1] > 0
    assert fitted.summary()
    assert fitted.source

    # A row's features owe nothing to the rows that are transformed with it, or before it.
    np.testing.assert_array_equal(before, values[:1])
    np.testing.assert_array_equal(fitted.transform(test[::-1]), values[::-1])

    monkeypatch.setenv("MLSP_CACHE", str(tmp_path / "another"))
    cache.forget()
    with workers(2):
        np.testing.assert_array_equal(make(name).fit(train, labels).transform(test), values)

    arrays = []
    restored = state.decode(
        json.loads(json.dumps(state.encode(fitted, arrays))), arrays.__getitem__
    )
    in_memory = [replace(r, clip=clip_of(r.clip.raw())) for r in test]
    with workers(1):
        np.testing.assert_array_equal(restored.transform(in_memory), values)
    assert restored.columns() == fitted.columns()

    awkward = [np.zeros(RATE), song([]), song([])[:3], np.sign(song(["low"]))]
    odd = [replace(test[0], clip=clip_of(samples), site="new") for samples in awkward]
    assert not len(odd[1].instances())
    assert np.isfinite(fitted.transform(odd)).all()
    from_silence = make(name).fit([odd[0]] * 2, labels[:2])
    assert np.isfinite(from_silence.transform(test)).all()


@pytest.mark.parametrize("name", [*LEARNERS, "memory"])
def test_shuffled_labels_score_at_chance(name, make, dataset):
    class Memory(mlsp.Plugin):
        """Gives away every label that it was shown, as no built-in plugin would so plainly."""

        name = "memory"

        def fit(self, recordings, labels):
            self.labels_ = labels
            return self

        def columns(self):
            return list(self.labels_)

        def transform(self, recordings):
            return self.labels_.reindex([r.id for r in recordings], fill_value=False)

    model = mlsp.load_recipe("audio").model.each_set
    recipe = mlsp.Recipe(name, model, {name: make(name)}, segmenter=MedianClipping())
    # 24 species of pure chance make the mean steady. A leak would lift it towards 1.
    values = np.random.default_rng(0).random((len(dataset.labels), 24)) < 0.4
    labels = pd.DataFrame(values, dataset.labels.index).add_prefix("s")
    result = mlsp.cross_validate(replace(dataset, labels=labels), recipe, folds=3)
    assert 0.38 < result.scores["macro_auc"] < 0.57


def test_held_out_labels_cannot_change_their_own_predictions(dataset):
    folds = pd.Series(np.arange(len(dataset.labels)) % 3, dataset.labels.index).astype(str)
    flipped = dataset.labels ^ (folds == "0").to_numpy()[:, None]
    first, second = (
        mlsp.cross_validate(
            replace(dataset, folds=folds, labels=labels), features="templates,site-prior"
        )
        for labels in (dataset.labels, flipped)
    )
    assert first.predictions[folds == "0"].equals(second.predictions[folds == "0"])
    assert not first.predictions[folds == "1"].equals(second.predictions[folds == "1"])


def test_predicting_and_measuring_see_nothing_that_was_learned_or_painted(contest):
    masked, fitted = [], []

    class Spy(mlsp.Plugin):
        name = "spy"

        def fit(self, recordings, labels):
            self.ids_ = list(labels.index)
            return self

        def columns(self):
            return ["zero"]

        def measure(self, clip):
            fitted.append(hasattr(self, "ids_"))
            return [0]

        def transform(self, recordings):
            masked.extend((r.id in self.ids_, bool(r.mask)) for r in recordings)
            return super().transform(recordings)

    mlsp.cross_validate(contest, features="spy", folds=2)
    mlsp.submit(contest, features="spy")
    assert set(masked) == {(True, True), (True, False), (False, False)}
    assert fitted == [False] * 16


def test_fit_sees_only_training_rows(dataset):
    seen = []

    class Spy(mlsp.Plugin):
        name = "spy"

        def fit(self, recordings, labels):
            seen.append(({r.id for r in recordings}, set(labels.index)))
            return self

        def columns(self):
            return ["zero"]

        def transform(self, recordings):
            return np.zeros(len(recordings))

    result = mlsp.cross_validate(dataset, features="spy", folds=3)
    mlsp.submit(dataset, features="spy")
    expected = [set(result.folds.index[result.folds != fold]) for fold in range(4)]
    assert seen == [(ids, ids) for ids in expected]
