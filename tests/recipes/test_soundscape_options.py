from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mlsp
from birdclef_folders import UNHEARD, make_birdclef
from helpers import tape, write
from mlsp._plumbing import cache
from mlsp.audio.together import decoded_together
from mlsp.data.dataset import Item
from mlsp.evaluation import kept_folds
from mlsp.evaluation.folds import training_set
from mlsp.plugin.training import Training
from mlsp.recipes.pipeline import in_windows
from mlsp.recipes.pseudo_labels import PseudoLabels
from mlsp.recipes.resolve import resolve_recipe
from mlsp.recipes.smoothing import Smoothing

SPEC = {"features": ["encoder"], "model": {"name": "kernel-ridge", "metric": "angle"}}
BOTH = mlsp.Recipe.from_spec(
    SPEC | {"smoothing": {}, "pseudo_labels": {"present": 0.3, "absent": 0.2}}
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    make_birdclef(made := tmp_path_factory.mktemp("birdclef"), 2026)
    return made


def test_smoothing_by_hand():
    spans = [("a", 10, 15), ("a", 0, 5), ("b", 5, 10), ("a", 5, 10), ("a", 30, 35), ("c", 0, None)]
    items = [Item(str(span), mlsp.Clip(*span)) for span in spans]
    scores = np.array([[0.1, 0.8, 0.5, 0.2, 0.9, 0.3]]).T
    near = [0.2 / 1.5, 0.9 / 1.5, 0.5, 0.65 / 2, 0.9, 0.3]
    found = Smoothing(neighbours=0.5, recording=0).applied(scores, items)
    np.testing.assert_allclose(found[:, 0], near)
    found = Smoothing(neighbours=0, recording=1).applied(scores, items)
    np.testing.assert_allclose(found[:, 0], [0.5, 0.5, 0.5, 0.5, 0.5, 0.3])


def test_pseudo_labels_by_hand():
    scores = pd.DataFrame({"a": [0.9, 0.8, 0.2, 0.0], "b": [0.05, 0.7, 0.2, 0.0]}, list("wxyz"))
    rule = PseudoLabels(present=0.5, absent=0.1, keep=1)
    rows = rule.guessed([Item(key) for key in scores.index], scores, can_weigh=True)
    assert rows.truth().to_numpy().tolist() == [
        [True, False],
        [pd.NA, True],
        [pd.NA, pd.NA],
        [False, False],
    ]


def test_held_out_labels_change_no_held_out_score(folder):
    dataset = mlsp.load_dataset(folder)
    folds = mlsp.cross_validate(dataset, "frequency-order", folds=2).folds.astype(str)
    dataset = replace(dataset, folds=folds)
    recipe = BOTH.with_features("encoder,location-prior")
    is_held = dataset.labels.index.isin(folds.index[folds == "0"])
    flipped = replace(dataset, labels=dataset.labels ^ is_held[:, None])
    before, after = (mlsp.cross_validate(each, recipe).predictions for each in (dataset, flipped))
    before, after = (scores.drop(columns=UNHEARD) for scores in (before, after))  # In one fold.
    assert before[folds == "0"].equals(after[folds == "0"])
    assert not before[folds == "1"].equals(after[folds == "1"])


def test_audio_that_is_tied_to_a_held_out_row_gets_no_pseudo_labels(tmp_path):
    one, two = (write(tmp_path / f"{n}.wav", tape([["low"], []], n)) for n in (1, 2))
    clips = {"held": mlsp.Clip(one, 0, 1.5), "kept": two, "same file": mlsp.Clip(one, 1.5, 3)}
    others = ["same group", "copy", "same site", "free"]
    clips |= {
        name: write(tmp_path / f"{name}.wav", tape([[]], at)) for at, name in enumerate(others)
    }
    dataset = mlsp.Dataset.from_clips(
        clips,
        {"held": ["low"], "kept": []},
        groups={"held": "g", "same group": "g"},
        sites={"held": "north", "kept": "south", "same site": "north"},
        copy_of={"copy": "held"},
    )
    for group_by, expected in (("group", ["same site", "free"]), ("site", ["free"])):
        pool = training_set(dataset, group_by).without(np.array([True, False])).unlabelled
        assert [item.id for item in pool.apart_from_held(pool.items)] == expected


def test_both_options_are_ablated_and_saved(folder, tmp_path):
    result = mlsp.ablate(folder, BOTH, folds=2, repeats=1, metric="log_loss")
    changes = result.table.query("kind == 'without'").set_index("name")["change"]
    assert list(changes.index) == ["encoder", "pseudo_labels", "smoothing"] and changes.all()
    mlsp.save_recipe(BOTH, tmp_path / "r.toml")
    assert mlsp.load_recipe(tmp_path / "r.toml").spec() == BOTH.spec()


def test_a_grid_can_turn_smoothing_off(folder):
    grid = {"smoothing": {"neighbours": 0}, "grid": {"smoothing.recording": [1, 0]}}
    dataset = mlsp.load_dataset(folder, layout="birdclef-soundscapes")
    recipe = mlsp.Recipe.from_spec(SPEC | grid | {"grid_folds": 2})
    assert mlsp.cross_validate(dataset, recipe).chosen == 3 * [{"smoothing.recording": 0}]


def test_past_the_budget_species_take_turns_and_labelled_windows_stay(folder):
    dataset = mlsp.load_dataset(folder)
    recipe = resolve_recipe(dataset)
    recipe = replace(recipe, long_recordings=recipe.long_recordings.clone(most=6))
    labels = in_windows(recipe, Training.of(dataset))[1].labels
    focal = labels[~labels.index.isin(dataset.soundscapes.labelled)]
    assert len(labels) == 6 + 12 and focal.sum().tolist() == [2, 2, 0, 2]
    assert all(int(key.split("XC")[1].split(".")[0]) < 6 for key in focal.index)  # The best rated.


def test_windows_decode_together_as_they_do_alone(folder):
    clips = [item.clip for item in mlsp.load_dataset(folder).hidden]
    clips = [*clips, clips[2], clips[0]]
    for alone, together in zip(clips, decoded_together(clips), strict=True):
        np.testing.assert_array_equal(alone.raw(), together.raw())


def test_a_slow_fold_is_not_fitted_twice(plain, empty_cache, monkeypatch):
    monkeypatch.setattr(kept_folds, "WORTH_KEEPING_SECONDS", -1)
    first = mlsp.cross_validate(plain, features="texture", folds=2)
    cache.forget()
    monkeypatch.setattr(kept_folds, "fold_features", lambda *_: pytest.fail("fitted again"))
    assert mlsp.cross_validate(plain, features="texture", folds=2).predictions.equals(
        first.predictions
    )
    for change in ({"seed": 1}, {"features": "mfcc"}, {"group_by": "site"}):
        with pytest.raises(pytest.fail.Exception):
            mlsp.cross_validate(plain, **{"features": "texture", "folds": 2} | change)


def test_the_location_prior_by_hand():
    def at(position, month=None):
        return mlsp.Recording("r", position=position, month=month)

    north, south = (50, 179.9), (-30, 20)
    recordings = [at(north, 6), at(north, 6), at(south, 6), at(north, 12), at(None)]
    labels = pd.DataFrame({"wren": [1, 1, 0, 0, 1], "ibis": [0, 0, 1, 0, 1]}, dtype=bool)
    plugin = mlsp.make_plugin("location-prior", smoothing=1, months=0.5).fit(recordings, labels)
    found = np.exp(plugin.transform([at(north, 6), at((50, -179.9)), at(None)]))
    # Three visits, so each species' overall frequency is a third.
    expected = [[(4 / 3) / (2 / 3), (1 / 3) / (2 / 3)], [4 / 3, 1 / 3], [1, 1]]
    np.testing.assert_allclose(found, expected, rtol=0.01)
