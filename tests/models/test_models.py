import json
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.feature_selection import f_classif
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import mlsp
from helpers import inputs_of
from mlsp._numeric.scaling import Scaler
from mlsp._numeric.trees import Trees, grow_tree, tree_arrays
from mlsp._plumbing import state
from mlsp._plumbing.parallel import workers
from mlsp.models import ridge_solver
from mlsp.models.base import Model
from mlsp.models.binary_relevance import SpeciesTask
from mlsp.plugin.inputs import FeatureSet
from mlsp.scoring.metrics import auc

SPECS = [
    {"name": "random-forest", "trees": 20, "select": [2, 4]},
    {"name": "extra-trees", "trees": 20},
    {"name": "extra-trees", "trees": 20, "joint": True},
    {"name": "lightgbm", "trees": 30},
    {"name": "logistic", "c": 1},
    {"name": "logistic", "penalty": "l1", "c": 1},
    {"name": "knn"},
    {"name": "ml-rbf"},
    {"name": "kernel-ridge"},
    {"name": "stack", "each_set": "kernel-ridge", "members": ["logistic"]},
    {"name": "stack", "members": ["bag-kernel"], "hidden": 0},
    {"name": "blend", "members": ["knn", "logistic"], "space": "log"},
    {"name": "two-stage", "any_bird": "logistic", "species": "knn"},
    {"name": "switch", "no_segments": "frequency-order", "segments": "logistic"},
    {"name": "miml-svm", "gamma": 1},
    {"name": "miml-rbf"},
    {"name": "miml-knn", "k": 3, "citers": 3},
]


def problem(count, seed):
    """Three species that features and bags reveal, one never seen, and one seen once."""
    random = np.random.default_rng(seed)
    labels = np.zeros((count, 5), bool)
    labels[:, :3] = random.random((count, 3)) < 0.3
    rows = np.hstack([labels[:, :3], np.zeros((count, 2))]) + random.normal(0, 0.2, (count, 5))
    bags = [np.eye(3)[own[:3]] + random.normal(0, 0.05, (own.sum(), 3)) for own in labels]
    labels[0, 4] = True
    return inputs_of(bags, x=rows), labels


@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: spec["name"])
def test_contract(spec):
    (train, labels), (test, truth) = problem(90, 0), problem(60, 1)
    with workers(1):
        model = Model.build(spec).fit(train, labels)
        scores = model.predict(test)
    assert auc.micro_auc(truth[:, :3], scores[:, :3]) > 0.95
    assert ((scores >= 0) & (scores <= 1)).all()
    assert scores[:, 3:].mean(axis=0).max() < 0.25
    with workers(2):
        np.testing.assert_array_equal(Model.build(spec).fit(train, labels).predict(test), scores)
        arrays = []
        restored = state.decode(
            json.loads(json.dumps(state.encode(model, arrays))), arrays.__getitem__
        )
        np.testing.assert_array_equal(restored.predict(test), scores)


@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: spec["name"])
@pytest.mark.parametrize(
    "labels", [[[1, 0], [0, 0], [1, 0]], [[1], [1]], [[1, 0], [1, 1]], [[0], [0]], [[1]]]
)
def test_tiny_flat_training_sets_give_finite_scores(spec, labels):
    train = inputs_of([np.zeros((0, 3))] * len(labels), x=np.ones((len(labels), 5)))
    scores = Model.build(spec).fit(train, np.array(labels, bool)).predict(problem(4, 0)[0])
    assert scores.shape == (4, len(labels[0]))
    assert np.isfinite(scores).all()


def test_trees_as_arrays_equal_scikit_learn_even_on_their_thresholds():
    random = np.random.default_rng(0)
    rows = (1000 + random.integers(0, 9, (200, 4)) * 2.0**-14).astype(np.float32)
    trees = [grow_tree(rows, random.random((200, 2)), seed, extra=seed > 1) for seed in range(4)]
    found = Trees().join([tree_arrays(tree) for tree in trees]).predict(rows)
    np.testing.assert_allclose(
        found, np.mean([tree.predict(rows) for tree in trees], axis=0), atol=1e-6
    )


def test_boosted_trees_as_arrays_equal_lightgbm():
    train, labels = problem(90, 0)
    model, rows = Model.build("lightgbm"), train.matrix()
    expected = model.booster(SpeciesTask(rows, labels[:, 0], None, (0, 0))).predict(rows)
    np.testing.assert_allclose(model.fit(train, labels).predict(train)[:, 0], expected, atol=1e-6)


def test_logistic_and_selection_agree_with_scikit_learn():
    train, labels = problem(90, 0)
    best = np.sort(np.argsort(-f_classif(train.matrix(), labels[:, 1])[0])[:2])
    rows = StandardScaler().fit_transform(train.matrix())[:, best]
    expected = LogisticRegression(C=0.1).fit(rows, labels[:, 1]).predict_proba(rows)[:, 1]
    found = Model.build({"name": "logistic", "select": 2}).fit(train, labels).predict(train)
    np.testing.assert_allclose(found[:, 1], expected, atol=1e-4)


def test_l1_drops_useless_columns():
    train, labels = problem(90, 0)
    assert np.flatnonzero(
        Model.build({"name": "logistic", "penalty": "l1"}).fit(train, labels).fitted_[0][:-1]
    ).tolist() == [0]


@pytest.mark.parametrize("landmarks", [30, 12])
@pytest.mark.parametrize("size", [1, 4])
def test_closed_form_held_out_scores_equal_refitting(landmarks, size):
    random = np.random.default_rng(0)
    points, targets, units = (
        random.normal(size=(30, 5)),
        random.random((30, 2)),
        np.arange(30) // size,
    )
    kernel = (points @ points[:landmarks].T / 5 + 1) ** 3
    found = ridge_solver.RidgeSolution(kernel, np.arange(landmarks), targets, 0.3).held_out(
        kernel, units
    )
    full = kernel @ np.linalg.solve(kernel[:landmarks], kernel.T)
    for held in (units == unit for unit in set(units)):
        refit = KernelRidge(alpha=0.3, kernel="precomputed").fit(
            full[~held][:, ~held], targets[~held]
        )
        np.testing.assert_allclose(found[held], refit.predict(full[held][:, ~held]), atol=2e-3)


@pytest.mark.parametrize("examples", [1, 5])
def test_a_stack_learns_species_that_each_occur_in_one_group(examples):
    random = np.random.default_rng(0)
    songs, species = random.normal(size=(6, 30)), np.repeat(np.arange(6), examples)
    train = inputs_of(groups=species, x=songs[species] + random.normal(0, 0.5, (len(species), 30)))
    model = mlsp.load_recipe("audio").model.clone().fit(train, np.eye(6, dtype=bool)[species])
    scores = model.predict(inputs_of(x=songs + random.normal(0, 0.5, songs.shape)))
    assert auc.micro_auc(np.eye(6, dtype=bool), scores) > 0.99

    # Where species do recur, groups are kept: what only tells them apart is not trusted.
    random, groups = np.random.default_rng(0), np.repeat(np.arange(40), 5)
    places, labels = random.normal(size=(40, 30)), random.random((40, 4)) < 0.4
    train = inputs_of(groups=groups, x=places[groups] + random.normal(0, 0.1, (200, 30)))
    model = mlsp.load_recipe("audio").model.clone().fit(train, labels[groups])
    assert auc.micro_auc(labels, model.predict(inputs_of(x=places))) < 0.9


def test_any_members_evidence_is_held_out():
    random = np.random.default_rng(0)
    inputs, labels = inputs_of(x=random.normal(size=(200, 5))), random.random((200, 3)) < 0.5
    evidence = Model.build({"name": "knn", "k": 1}).fit_for_stack(inputs, labels)
    assert auc.micro_auc(labels, evidence[..., 0]) < 0.6


def test_a_recordings_own_templates_are_hidden_from_its_evidence():
    random = np.random.default_rng(0)
    inputs, labels = inputs_of(x=random.normal(size=(30, 30))), random.random((30, 2)) < 0.5
    values, ids = inputs.sets["x"].values, [recording.id for recording in inputs.recordings]
    ridge = Model.build({"name": "kernel-ridge", "gamma": 0, "balance": True})

    def evidence(sources):
        shown = replace(inputs, sets={"x": FeatureSet(values + 9 * np.eye(30), sources)})
        return ridge.clone().fit_for_stack(shown, labels)

    assert not np.allclose(evidence(ids), evidence(None), atol=1e-3)


def test_ranks_share_ties():
    column = np.array([[0.0], [0], [0], [5], [9]])
    np.testing.assert_allclose(
        Scaler(kind="rank").fit(column).transform(column)[:, 0], [0.25] * 3 + [0.75, 1], atol=0.01
    )


def test_knn_by_hand():
    model = Model.build({"name": "knn", "k": 2}).fit(
        inputs_of(x=[[0], [4], [99]]), np.array([[1], [0], [0]], bool)
    )
    assert model.predict(inputs_of(x=[[1]]))[0, 0] == pytest.approx(
        (0.75 * 2 + 1.5 / 4) / 3, abs=0.005
    )


@pytest.mark.parametrize("name", ["ml-rbf", "miml-rbf"])
def test_rbf_networks_interpolate_with_a_centre_on_every_point(name):
    rows, labels = np.array([[0.0], [1], [3]]), np.array([[1, 0], [0, 1], [1, 0]], bool)
    train = inputs_of(rows[:, None], x=rows)
    scores = Model.build({"name": name, "ratio": 1, "mu": 0.5}).fit(train, labels).predict(train)
    np.testing.assert_allclose(scores, expit(4.0 * labels - 2), atol=1e-4)


def test_miml_knn_counts_neighbours_and_citers():
    labels = np.array([[1, 0], [1, 1], [0, 1]], bool)
    model = Model.build({"name": "miml-knn", "k": 1, "citers": 1}).fit(
        inputs_of([[[0]], [[1]], [[10]]]), labels
    )
    # A bag at 0.15 is nearest to the second, and is cited by the second and the third.
    assert model.counts(np.array([[0.15, 0.05, 0.85]])).tolist() == [[2, 3]]


@pytest.mark.parametrize("spec", [SPECS[10], *SPECS[-3:]], ids=lambda spec: spec["name"])
def test_an_empty_bag_scores_like_the_empty_training_bags(spec):
    scores = Model.build(spec).fit(*problem(90, 0)).predict(inputs_of([np.zeros((0, 3))]))
    assert scores.max() < 0.5


def test_combinations_by_hand():
    labels = np.array([[1, 0], [1, 1], [0, 0], [0, 0]], bool)
    train = inputs_of(
        [[[1]], [[1]], np.zeros((0, 1)), [[1]]], a=[[0], [1], [2], [3]], b=[[3], [0], [1], [2]]
    )
    near_a, near_b = ({"name": "knn", "k": 1, "features": [name]} for name in "ab")
    first, second = (
        Model.build(spec).fit(train, labels).predict(train) for spec in (near_a, near_b | {"k": 2})
    )

    def scores(**spec):
        return Model.build(spec).fit(train, labels).predict(train)

    absent = near_a | {"features": ["c"]}
    np.testing.assert_allclose(
        scores(name="blend", members=[near_a, absent, near_b | {"k": 2}], weights=[3, 9, 1]),
        0.75 * first + 0.25 * second,
    )
    np.testing.assert_allclose(
        scores(name="two-stage", any_bird="frequency-order", species="frequency-order")[0],
        [0.5, 0.3],
    )
    two_stage = scores(name="two-stage", any_bird=near_a, species="frequency-order")
    np.testing.assert_allclose(two_stage[[0, 3]], np.outer([0.75, 0.25], [2.5 / 3, 0.5]))
    switched = scores(name="switch", no_segments="frequency-order", segments=near_a)
    np.testing.assert_allclose(switched, [first[0], first[1], [0.5, 0.3], first[3]])


def test_the_non_informative_row_has_its_closed_forms():
    random, species = np.random.default_rng(0), 13
    sizes = random.integers(1, 6, 6000)
    truth = random.permuted(np.arange(species) < sizes[:, None], axis=1)
    inputs = inputs_of(x=np.zeros((len(truth), 0)))
    scores = Model.build("non-informative").fit(inputs, truth).predict(inputs)
    assert mlsp.Metric.build("hamming_loss").of(truth, scores) == pytest.approx(
        sizes.mean() / species
    )
    assert mlsp.Metric.build("one_error").of(truth, scores) == pytest.approx(
        1 - sizes.mean() / species, abs=0.015
    )
    assert mlsp.Metric.build("rank_loss").of(truth, scores) == pytest.approx(0.5, abs=0.01)
    assert auc.micro_auc(truth, scores) == pytest.approx(0.5, abs=0.01)
    assert mlsp.Metric.build("coverage").of(truth, scores) == pytest.approx(
        np.mean(sizes * (species + 1) / (sizes + 1)) - 1, abs=0.1
    )


def test_without_torch_the_error_gives_the_install_command(plain, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert 'pip install "mlsp[cnn]"' in cli("cv", plain, "--recipe", "milakov").err
