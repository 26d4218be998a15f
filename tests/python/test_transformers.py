"""Plugins and folds inside scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
import soundfile
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import mlsp
from helpers import RATE

FROM_AUDIO = [
    name
    for name, kind in mlsp.Plugin.registered().items()
    if set(kind.needs) <= {"audio", "bags"} and "weights" not in kind.parameter_types()
]


@pytest.fixture(scope="module")
def dataset(plain):
    return mlsp.load_dataset(plain)


@pytest.fixture(scope="module")
def paths(dataset):
    return [item.clip.path for item in dataset.labelled]


@pytest.mark.parametrize("name", [*FROM_AUDIO, "site", "site-prior", "table:hints"])
def test_alone_it_gives_what_it_gives_in_a_recipe(name, dataset):
    expected = mlsp.feature_matrix(dataset, features=name)
    plugin = clone(mlsp.make_plugin(name))
    training = plugin.fit_transform(dataset.labelled, dataset.labels)
    hidden = pickle.loads(pickle.dumps(plugin)).transform(dataset.hidden)
    np.testing.assert_array_equal(np.vstack([training, hidden]), expected)
    assert [f"{name}/{column}" for column in plugin.get_feature_names_out()] == list(expected)


@pytest.mark.parametrize("name", ["texture", "templates"])
def test_paths_and_arrays_are_alike(name, paths):
    paths = paths[:6]
    arrays = np.array([soundfile.read(path)[0] for path in paths])
    expected = mlsp.make_plugin(name).fit(paths).transform(paths)
    for given in (
        list(map(str, paths)),
        pd.Series(paths),
        pd.DataFrame({"file": paths}),
        np.array(list(map(str, paths)))[:, None],
        [soundfile.read(path) for path in paths],
        [(np.column_stack([row, row]), RATE) for row in arrays],
        arrays,
        list(arrays),
    ):
        found = mlsp.make_plugin(name, input_rate=RATE).fit(given).transform(given)
        np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_grid_search_over_a_plugins_parameters(dataset, paths):
    classifier = OneVsRestClassifier(LogisticRegression())
    steps = [("x", mlsp.make_plugin("texture")), ("scale", StandardScaler()), ("y", classifier)]
    # The first band stops below two of the three species.
    grid = {"x__front_end__high_hz": [3000, 20_000]}
    search = GridSearchCV(Pipeline(steps), grid, cv=mlsp.Folds(dataset, folds=3), scoring="roc_auc")
    search.fit(paths, dataset.labels)
    assert search.best_params_ == {"x__front_end__high_hz": 20_000}
    assert search.best_score_ > 0.95 > 0.85 > search.cv_results_["mean_test_score"][0]
    assert search.predict(paths[:2]).shape == (2, 3)


def test_one_label_to_a_row_and_tables_as_output(dataset, paths):
    names = np.where(dataset.labels["low"], "low", "other")
    pipeline = make_pipeline(mlsp.make_plugin("templates", budget=40), LogisticRegression(C=100))
    pipeline = clone(pipeline.set_output(transform="pandas")).fit(paths, names)
    assert pipeline.score(paths, names) > 0.9
    assert list(pipeline[-1].feature_names_in_) == list(pipeline[:-1].get_feature_names_out())


def test_setting_a_parameter_checks_it_and_forgets_the_fit(paths):
    plugin = mlsp.make_plugin("mfcc").fit(paths[:2])
    assert plugin.set_params(coefficients=2) is plugin
    with pytest.raises(mlsp.MlspError, match="not fitted"):
        plugin.transform(paths[:2])
    assert plugin.fit_transform(paths[:2]).shape == (2, 8)
    for wrong, message in (({"coefficients": 0}, "greater"), ({"coeficients": 1}, "Did you mean")):
        with pytest.raises(mlsp.MlspError, match=message):
            plugin.set_params(**wrong)
    assert plugin.get_params() == {"coefficients": 2, "input_rate": None}


def test_a_users_own_fit_gets_recordings_whatever_it_is_given(paths):
    class Longer(mlsp.Plugin):
        name = "longer"

        def fit(self, recordings, labels):
            self.usual_, self.species_ = recordings[0].audio.seconds, list(labels)
            return self

        def columns(self):
            return ["longer"]

        def transform(self, recordings):
            return [recording.audio.seconds - self.usual_ for recording in recordings]

    plugin = Longer().fit(paths[:2], [["wren", "owl"], []])
    assert plugin.species_ == ["owl", "wren"]
    assert plugin.transform((np.ones(2 * RATE), RATE)).tolist() == [[0.5]]


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("mfcc", np.ones((2, 4000)), "input_rate"),
        ("mfcc", [(np.ones(4000), 22.05)], "whole number of Hz"),
        ("mfcc", ["nowhere.wav"], r"nowhere\.wav"),
        ("mfcc", [], "no recordings"),
        ("site", [(np.ones(4000), RATE)], "need site"),
    ],
)
def test_mistakes_are_named(name, given, message):
    with pytest.raises(mlsp.MlspError, match=message):
        mlsp.make_plugin(name).fit(given)


def test_the_splitter_gives_the_folds_of_cross_validation(dataset, paths):
    folds = mlsp.cross_validate(dataset, "frequency-order", group_by="site").folds
    splitter = mlsp.Folds(dataset, group_by="site")
    expected = [set(folds.index[folds == fold]) for fold in range(splitter.get_n_splits())]
    ids, everything = dataset.labels.index, mlsp.feature_matrix(dataset, features="site")[::-1]
    for given, names in (
        (np.zeros((36, 2)), ids),
        (paths[::-1], ids[::-1]),
        ([f"elsewhere/{path.name}" for path in paths[::-1]], ids[::-1]),
        (dataset.labelled[::-1], ids[::-1]),
        (everything, everything.index),
    ):
        splits = list(splitter.split(given))
        assert [set(names[test]) for _, test in splits] == expected
        assert [set(names[train]) for train, _ in splits] == [set(ids) - own for own in expected]
    with pytest.raises(mlsp.MlspError, match="7 rows"):
        list(splitter.split(np.zeros((7, 2))))


def test_shuffled_rows_are_matched_or_refused(contest):
    splitter = mlsp.Folds(contest, folds=2)
    table = splitter.dataset.labels[::-1]
    numbered = table.set_axis(table.index.astype(int))
    assert [list(test) for _, test in splitter.split(numbered)] == [
        list(test) for _, test in splitter.split(table)
    ]
    with pytest.raises(mlsp.MlspError, match="cannot be matched"):
        list(splitter.split(table.reset_index(drop=True)[::-1]))


def test_a_redefined_helper_is_noticed(paths):
    notebook = {"mlsp": mlsp, "__name__": "__main__"}
    plugin = """
class Helped(mlsp.Plugin):
    name = "helped"
    def columns(self): return ["x"]
    def measure(self, clip): return [helper()]
"""
    found = []
    for cell in (plugin + "def helper(): return 1", "N = 2\ndef helper(): return N", "N = 3"):
        exec(cell, notebook)
        found.append(notebook["Helped"]().fit_transform(paths[:1]).item())
    assert found == [1, 2, 3]


def test_without_data_it_stratifies_and_keeps_groups():
    labels, groups = np.eye(4, dtype=int)[np.arange(24) % 4], np.arange(24) // 4
    for _, test in mlsp.Folds(folds=3).split(labels, labels, groups):
        assert labels[test].sum(axis=0).tolist() == [2] * 4
        assert len(set(groups[test])) == 2
