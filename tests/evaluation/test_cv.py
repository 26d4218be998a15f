import threading
import time
import warnings

import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning

import mlsp
from mlsp._plumbing.parallel import parallel_map, progress, workers


def add_column(folder, name, values):
    table = pd.read_csv(folder / "labels.csv", keep_default_na=False)
    table.assign(**{name: values}).to_csv(folder / "labels.csv", index=False)


def test_the_data_gives_the_folds_unless_told_otherwise(own_plain):
    add_column(own_plain, "fold", ["x", "y"] * 24)
    assert list(mlsp.cross_validate(own_plain, "frequency-order").folds) == ["x", "y"] * 18
    assert mlsp.cross_validate(own_plain, "frequency-order", folds=4).folds.nunique() == 4


@pytest.mark.parametrize(("group_by", "period"), [("group", 8), ("site", 3)])
def test_groups_and_sites_stay_together(own_plain, group_by, period):
    add_column(own_plain, "group", list(range(8)) * 6)
    folds = mlsp.cross_validate(own_plain, "frequency-order", group_by=group_by).folds
    assert list(folds[period:]) == list(folds[:-period])


def test_exports(plain_with_truth, tmp_path, cli):
    folder, truth = plain_with_truth
    exports = "--oof", tmp_path / "oof.csv", "--export-features", tmp_path / "features"
    result = cli(
        "cv", folder, "--features", "templates,site-prior", "--folds", 2, *exports, "--json"
    ).json()
    assert [row["positives"] for row in result["per_species"]] == list(
        truth[:36].sum().sort_index()
    )
    truth[:36].astype(int).to_csv(tmp_path / "answers.csv", index_label="file")
    assert (
        mlsp.score(tmp_path / "oof.csv", tmp_path / "answers.csv").scores["micro_auc"]
        == result["micro_auc"]
        > 0.95
    )
    folds = pd.read_csv(tmp_path / "features/folds.csv", index_col="file")["fold"]
    columns = pd.read_csv(tmp_path / "features/fold-0.csv").filter(like="templates/").columns
    assert {folds[name.removeprefix("templates/").split("#")[0]] for name in columns} == {1}
    assert len(pd.read_csv(tmp_path / "features/all.csv")) == 48


@pytest.mark.parametrize("fixture", ["plain", "contest"])
def test_written_bags_load_back_and_give_the_same_predictions(fixture, request, tmp_path, cli):
    data = request.getfixturevalue(fixture)
    cli("bags", data, "-o", tmp_path / "bags", "--segmenter", "median-clipping")
    stored = mlsp.load_dataset(tmp_path / "bags")
    assert "audio" not in stored.holds()
    assert len(stored.items[0].tables["histogram_of_segments"].values) == 100
    spec = {
        "segmenter": "median-clipping",
        "features": ["segment-histogram", "segment-boxes", "site"],
        "model": "knn",
    }
    direct, again = (
        mlsp.submit(source, recipe=mlsp.Recipe.from_spec(spec)).table for source in (data, stored)
    )
    pd.testing.assert_frame_equal(direct, again)
    assert cli("cv", tmp_path / "bags", "--json").json()["recipe"] == "bags"


def test_the_segmenter_learns_only_from_training_masks(contest, monkeypatch):
    from mlsp.bags.supervised import PixelForest

    seen, fit = [], PixelForest.fit
    monkeypatch.setattr(
        PixelForest,
        "fit",
        lambda self, items, seed: seen.append({i.id for i in items}) or fit(self, items, seed),
    )
    spec = {
        "segmenter": {"name": "forest-2013", "trees": 2, "max_examples": 2000},
        "model": "miml-knn",
    }
    folds = mlsp.cross_validate(contest, mlsp.Recipe.from_spec(spec), folds=2).folds
    assert seen == [set(folds.index[folds != fold]) for fold in (0, 1)]


def test_a_segmenter_is_scored_on_masks_that_it_has_not_seen(contest, monkeypatch):
    from mlsp.bags.supervised import PixelForest

    seen, fit = [], PixelForest.fit
    monkeypatch.setattr(
        PixelForest,
        "fit",
        lambda self, items, seed: seen.append(len(items)) or fit(self, items, seed),
    )
    mlsp.segment(contest, segmenter=PixelForest(trees=2, max_examples=2000), folds=3)
    assert seen == [2, 2, 2, 16]


def test_nets_that_train_side_by_side_score_as_they_do_in_turn(plain):
    pytest.importorskip("torch")
    options = {"model": {"name": "cnn", "epochs": 1, "intervals": 4, "channels": 2}, "folds": 3}
    in_turn, together = (mlsp.cross_validate(plain, "milakov", jobs=n, **options) for n in (1, 3))
    assert in_turn.predictions.equals(together.predictions)


def test_folds_side_by_side_do_not_undo_each_others_silence(plain, recwarn):
    class Unconverged(mlsp.Plugin):
        name, fits_on_one_thread = "unconverged", True

        def columns(self):
            return ["x"]

        def measure(self, clip):
            return [0]

        def fit(self, recordings, labels):
            if threading.current_thread() is threading.main_thread():
                return self
            is_second = not first.acquire(blocking=False)
            if is_second:
                first_is_inside.wait(10)
            with warnings.catch_warnings(action="ignore"):
                first_is_inside.set()
                both_are_inside.wait(10)
                if is_second:
                    first_has_left.wait(10)
                    warnings.warn("close enough", ConvergenceWarning, stacklevel=1)
            first_has_left.set()
            return self

    first, both_are_inside = threading.Lock(), threading.Barrier(2)
    first_is_inside, first_has_left = threading.Event(), threading.Event()
    mlsp.cross_validate(plain, features=[Unconverged()], model="knn", folds=3, jobs=2)
    assert first_has_left.is_set()
    assert ConvergenceWarning not in [warning.category for warning in recwarn]


def test_a_failure_in_one_thread_stops_long_work_in_the_others():
    def work(number):
        started.wait()
        if not number:
            raise ValueError("the first")
        for step in progress(range(2000), 2000, ""):
            steps.append(step)
            time.sleep(0.01)

    started, steps = threading.Barrier(2), []
    with workers(2), pytest.raises(ValueError, match="the first"):
        parallel_map(work, [0, 1])
    assert len(steps) < 2000
