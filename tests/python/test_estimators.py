"""scikit-learn's classifiers as the model, and their parameters in ours."""

from dataclasses import replace

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
)
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import mlsp
from helpers import inputs_of

HINTS = "table:hints"


class Forgetful(LogisticRegression):
    def fit(self, rows, present):
        super().fit(rows, present)


@pytest.fixture(scope="module")
def problem():
    random = np.random.default_rng(0)
    labels = random.random((150, 3)) < 0.3
    rows = np.hstack([labels, labels]) + random.normal(0, 0.6, (150, 6))
    return rows.astype(np.float32), labels


def scores_of(spec, problem):
    rows, labels = problem
    return mlsp.Model.build(spec).fit(inputs_of(x=rows), labels).predict(inputs_of(x=rows))


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        LinearSVC(),
        RidgeClassifier(),
        RandomForestClassifier(20),
        KNeighborsClassifier(),
        HistGradientBoostingClassifier(max_iter=10, min_samples_leaf=3),
        LGBMClassifier(n_estimators=10, min_child_samples=3, verbose=-1),
        OneVsRestClassifier(LogisticRegression()),
        MultiOutputClassifier(LogisticRegression()),
        ClassifierChain(LogisticRegression()),
        make_pipeline(StandardScaler(), LogisticRegression()),
        StackingClassifier([("a", LogisticRegression())], cv=2),
        Forgetful(),
        make_pipeline(SelectKBest(k=1), RandomForestClassifier(20)),
        GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=2, scoring="roc_auc"),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_any_classifier_learns(plain, estimator):
    result = mlsp.cross_validate(plain, model=estimator, features=HINTS, folds=3)
    assert result.scores["macro_auc"] > 0.85
    assert not hasattr(estimator, "n_features_in_")


def test_it_gives_what_scikit_learn_does_on_the_same_folds(plain):
    dataset = mlsp.load_dataset(plain)
    rows = mlsp.feature_matrix(dataset, features=HINTS).loc[dataset.labels.index]
    theirs = cross_val_predict(
        OneVsRestClassifier(LogisticRegression()),
        rows,
        dataset.labels,
        cv=mlsp.Folds(dataset),
        method="predict_proba",
    )
    ours = mlsp.cross_validate(dataset, model=LogisticRegression(), features=HINTS).predictions
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize(
    "estimator", [RandomForestClassifier(5), MultiOutputClassifier(LinearSVC())]
)
def test_a_species_with_no_positive_gets_its_frequency(problem, estimator):
    rows, labels = problem
    scores = scores_of(estimator, (rows, labels * [True, False, True]))
    assert set(scores[:, 1]) == {0.5 / 151}
    assert np.corrcoef(scores[:, 2], labels[:, 2])[0, 1] > 0.5


def test_unknown_labels_cost_a_multi_output_classifier_nothing(problem):
    rows, labels = problem
    known = np.arange(150)[:, None] % 3 != np.arange(3)
    inputs = replace(inputs_of(x=rows), known=known)
    wrapped, plain = (
        mlsp.Model.build(estimator).fit(inputs, labels & known).predict(inputs)
        for estimator in (MultiOutputClassifier(LogisticRegression()), LogisticRegression())
    )
    np.testing.assert_array_equal(wrapped, plain)


def test_a_search_inside_the_model_keeps_groups_together(problem):
    rows, labels = problem
    search = GridSearchCV(LogisticRegression(), {"C": [1]}, cv=GroupKFold(4))
    model = mlsp.Model.build(search).fit(inputs_of(x=rows, groups=np.arange(150) % 4), labels)
    assert model.fitted_[0].n_splits_ == 4
    with pytest.raises(mlsp.MlspError, match="number of groups"):
        model.fit(inputs_of(x=rows, groups=np.arange(150) % 3), labels)


@pytest.mark.parametrize("changes", [{}, {"C": np.inf}])
def test_logistic_takes_all_that_get_params_gives(problem, changes):
    theirs = LogisticRegression(**changes)
    ours = scores_of({"name": "logistic", **theirs.get_params()}, problem)
    expected = scores_of(make_pipeline(StandardScaler(), theirs), problem)
    np.testing.assert_allclose(ours, expected, atol=1e-4)


def test_logistic_takes_alpha_in_every_scikit_learn():
    assert mlsp.Model.build({"name": "logistic", "alpha": 4}).c == 0.25
    assert mlsp.Model.build({"name": "logistic", "alpha": 0}).penalty == "none"
    with pytest.raises(mlsp.MlspError, match="Give one"):
        mlsp.Model.build({"name": "logistic", "alpha": 4, "c": 1})


def test_a_models_own_mistakes_are_named(plain, tmp_path):
    class Careless(mlsp.Model):
        name = "careless"
        scale: float = 1.0

        def learn(self, inputs, labels):
            self.usual = labels.mean(axis=0)

        def infer(self, inputs):
            return np.tile(self.scale * self.usual, (len(inputs), 1))

    with pytest.raises(mlsp.MlspError, match="from 0 to 1"):
        mlsp.cross_validate(plain, model=Careless(scale=-1), features=HINTS)
    with pytest.raises(mlsp.MlspError, match="keeps usual"):
        mlsp.train(plain, tmp_path / "m", model=Careless, features="texture")


def test_the_seed_reaches_an_unseeded_estimator(plain):
    first, again, other = (
        mlsp.submit(plain, model=ExtraTreesClassifier(3), features=HINTS, seed=seed).predictions
        for seed in (0, 0, 1)
    )
    assert first.equals(again)
    assert not first.equals(other)


def test_a_pipeline_may_start_with_plugins(plain):
    plugins = mlsp.make_plugin("mfcc"), mlsp.make_plugin("mfcc", coefficients=3)
    whole = make_pipeline(make_union(*plugins), StandardScaler(), LogisticRegression())
    result = mlsp.ablate(plain, model=whole, folds=2, repeats=1)
    assert dict(result.costs[["name", "columns"]].to_numpy()) == {"mfcc": 80, "mfcc-2": 12}


def test_what_cannot_be_saved_says_so_and_still_works(plain, tmp_path):
    choices = {"model": RandomForestClassifier(10), "features": "texture"}
    with pytest.raises(mlsp.MlspError, match=r"without pickle.*random-forest"):
        mlsp.train(plain, tmp_path / "m", **choices)
    trained = mlsp.train(plain, **choices)
    with pytest.raises(mlsp.MlspError, match="without pickle"):
        trained.save(tmp_path / "m")
    assert not list(tmp_path.iterdir())
    found = mlsp.scan(trained, plain / "audio", min_score=0).detections
    np.testing.assert_allclose(found["score"], trained.predict(plain / "audio").stack(), atol=1e-6)
    with pytest.raises(mlsp.MlspError, match="on threads"):
        mlsp.scan(trained, plain / "audio", processes=True)


def test_a_record_names_the_estimator_and_asks_for_it_again(plain, tmp_path):
    entry = mlsp.submit(plain, tmp_path / "a.csv", model=LogisticRegression(C=3), features=HINTS)
    record = tmp_path / "a.record.json"
    with pytest.raises(mlsp.MlspError, match=r"LogisticRegression\(C=3\).*model="):
        mlsp.submit(plain, recipe=record)
    assert mlsp.submit(plain, recipe=record, model=LogisticRegression(C=3)).table.equals(
        entry.table
    )


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Ridge(), "is a regressor"),
        (LogisticRegression, r"as in LogisticRegression\(\)"),
        (OneVsRestClassifier(make_pipeline(mlsp.make_plugin("mfcc"), LinearSVC())), "first step"),
        (StandardScaler(), "not a scikit-learn classifier"),
        (LogisticRegression(C=-1), r"LogisticRegression\(C=-1\) failed.*'C'"),
        ({"name": "lightgbm", "num_leafs": 4}, "no parameter 'num_leafs'. Did you mean 'num_lea"),
        ({"name": "lightgbm", "trees": 4, "n_estimators": 5}, "are one parameter"),
        ({"name": "lightgbm", "linear_tree": True, "min_leaf": 8}, "LGBMClassifier"),
        ({"name": "random-forest", "criterion": "best"}, "'criterion'"),
        ({"name": "knn", "metric": len}, "own estimator"),
    ],
    ids=range(10),
)
def test_mistakes_are_named(plain, model, message):
    with pytest.raises(mlsp.MlspError, match=message):
        mlsp.cross_validate(plain, model=model, features=HINTS)


@pytest.mark.parametrize(
    "settings",
    [
        {"reg_alpha": 0.5, "max_depth": 2, "class_weight": "balanced"},
        {"boosting_type": "dart", "min_split_gain": 0.1},
        {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1},
    ],
)
def test_lightgbm_takes_its_own_names(problem, settings):
    named = {
        "n_estimators": 12,
        "num_leaves": 5,
        "min_child_samples": 7,
        "learning_rate": 0.2,
        "colsample_bytree": 0.5,
        "reg_lambda": 2.0,
        "max_bin": 40,
        "random_state": 3,
    } | settings
    theirs = scores_of(LGBMClassifier(**named, verbose=-1), problem)
    np.testing.assert_allclose(scores_of({"name": "lightgbm", **named}, problem), theirs, atol=1e-5)


@pytest.mark.parametrize("joint", [False, True])
@pytest.mark.parametrize(
    ("name", "forest"),
    [("random-forest", RandomForestClassifier), ("extra-trees", ExtraTreesClassifier)],
)
def test_forests_take_scikit_learns_names(problem, name, forest, joint):
    named = {
        "n_estimators": 9,
        "max_features": None,
        "min_samples_leaf": 4,
        "criterion": "entropy",
        "class_weight": "balanced",
        "random_state": 1,
    }
    theirs = scores_of(forest(**named) if joint else OneVsRestClassifier(forest(**named)), problem)
    with_prior = (9 * theirs + (problem[1].sum(axis=0) + 0.5) / 151) / 10
    ours = scores_of({"name": name, "joint": joint, **named}, problem)
    np.testing.assert_allclose(ours, with_prior, atol=1e-6)


def test_logistic_and_knn_take_them_too(problem):
    named = {"C": 0.3, "class_weight": {0: 1, 1: 4}, "fit_intercept": False}
    theirs = scores_of(make_pipeline(StandardScaler(), LogisticRegression(**named)), problem)
    np.testing.assert_allclose(scores_of({"name": "logistic", **named}, problem), theirs, atol=1e-4)
    named = {"n_neighbors": 7, "p": 1, "weights": "uniform"}
    theirs = scores_of(make_pipeline(StandardScaler(), KNeighborsClassifier(**named)), problem)
    with_prior = (7 * theirs + (problem[1].sum(axis=0) + 0.5) / 151) / 8
    np.testing.assert_allclose(scores_of({"name": "knn", **named}, problem), with_prior, atol=1e-6)


@pytest.mark.parametrize("sparse", [{"penalty": "l1"}, {"l1_ratio": 1}])
def test_an_l1_penalty_is_sparse_in_every_scikit_learn(problem, sparse):
    rows, labels = problem
    model = mlsp.Model.build({"name": "logistic", "c": 0.05, **sparse})
    fitted = model.fit(inputs_of(x=rows), labels).fitted_[0]
    assert np.flatnonzero(fitted[:-1]).tolist() == [0, 3]


def test_native_parameters_are_searched_and_saved(plain, tmp_path):
    (tmp_path / "r.toml").write_text(
        'features = ["texture"]\n[model]\nname = "lightgbm"\nn_estimators = 9\nreg_alpha = 0.1\n'
        "min_child_samples = 2\n[grid]\nmodel.min_split_gain = [1e9, 0]\nmodel.num_leaves = [3]"
    )
    trained = mlsp.train(plain, tmp_path / "m", tmp_path / "r.toml", folds=2)
    loaded = mlsp.load_model(tmp_path / "m")
    assert loaded.pipeline.model_.native == {"lambda_l1": 0.1, "min_gain_to_split": 0}
    assert loaded.predict(plain / "audio").equals(trained.predict(plain / "audio"))
    mlsp.save_recipe(mlsp.load_recipe(tmp_path / "r.toml"), tmp_path / "again.toml")
    assert mlsp.load_recipe(tmp_path / "again.toml").model.native == {"lambda_l1": 0.1}
