"""Rows that carry a weight, that are for training only, or that copy another."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression

import mlsp
from helpers import inputs_of
from mlsp.models import ridge_solver
from mlsp.scoring.metrics.auc import micro_auc


def edit_labels(folder, change):
    table = pd.read_csv(folder / "labels.csv", keep_default_na=False, dtype=str)
    change(table).to_csv(folder / "labels.csv", index=False)
    (folder / "tables/hints.csv").unlink(missing_ok=True)


def with_copies(table, **columns):
    """Each labelled clip again, as a slightly shorter window."""
    copies = table[:36].assign(start="0.01", end="1.5", copy_of=table["file"], **columns)
    return pd.concat([table, copies])


@pytest.fixture
def fits():
    """The ids that each fit of the feature set "spy" saw."""
    seen = []

    class Spy(mlsp.Plugin):
        name = "spy"

        def fit(self, recordings, labels):
            seen.append(set(labels.index))
            return self

        def columns(self):
            return ["zero"]

        def transform(self, recordings):
            return np.zeros(len(recordings))

    return seen


@pytest.mark.parametrize("landmarks", [30, 8])
def test_in_the_ridge_a_weight_of_three_is_three_rows(landmarks):
    random = np.random.default_rng(0)
    points, targets = random.normal(size=(30, 40)), random.normal(size=(30, 2))
    kernel, chosen = points @ points[:landmarks].T / 40, np.arange(landmarks)
    weight = random.integers(1, 4, 30)
    solution = ridge_solver.RidgeSolution(kernel, chosen, targets, 0.5, None, weight.astype(float))

    def repeated(rows):
        again = np.repeat(rows, weight[rows])
        whitened = kernel @ np.linalg.inv(np.linalg.cholesky(kernel[chosen])).T
        return KernelRidge(0.5).fit(whitened[again], targets[again]).predict(whitened)

    np.testing.assert_allclose(kernel @ solution.coefficients, repeated(np.arange(30)), atol=2e-3)
    held_out = solution.held_out(kernel, np.arange(30) // 2)
    np.testing.assert_allclose(held_out[28:], repeated(np.arange(28))[28:], atol=2e-3)


@pytest.mark.parametrize(
    "model",
    [
        "logistic",
        "lightgbm",
        {"name": "random-forest", "min_leaf": 10},
        {"name": "extra-trees", "min_leaf": 10, "joint": True},
        {"name": "random-forest", "min_leaf": 10, "criterion": "entropy"},
        "kernel-ridge",
        {"name": "stack", "each_set": "kernel-ridge"},
        {"name": "stack", "each_set": "kernel-ridge", "hidden": 0},
        LogisticRegression(),
    ],
    ids=str,
)
def test_light_rows_count_for_little(model):
    """Three quarters of the rows have their labels turned round."""
    random = np.random.default_rng(0)
    labels, is_right = random.random((400, 2)) < 0.5, np.arange(400) % 4 == 0
    inputs = inputs_of(x=labels + random.normal(0, 0.2, labels.shape))
    told = labels == is_right[:, None]
    weighted = replace(inputs, sample_weight=np.where(is_right, 1, 0.01))
    plain, heeding = (
        mlsp.Model.build(model).fit(given, told).predict(inputs) for given in (inputs, weighted)
    )
    assert micro_auc(labels, plain) < 0.2
    assert micro_auc(labels, heeding) > 0.9


def test_the_column_reaches_the_model(own_plain, caplog):
    edit_labels(own_plain, lambda table: table.assign(Sample_Weight=["9", "", "0,5"] * 16))
    dataset = mlsp.load_dataset(own_plain)
    weight = np.tile([9, 1, 0.5], 12)
    expected = (weight @ dataset.labels + 0.5) / (weight.sum() + 1)
    np.testing.assert_allclose(
        mlsp.submit(dataset, recipe="frequency-order").predictions.iloc[0], expected
    )
    mlsp.submit(dataset, model={"name": "knn", "k": 4}, features="mfcc")
    assert "cannot use sample_weight" in caplog.text


@pytest.mark.parametrize("training_only", ["yes", "no"])
@pytest.mark.parametrize("how", [{}, {"folds": 3}, {"group_by": "none"}, {"group_by": "site"}])
def test_a_copy_is_held_out_with_its_original(own_plain, fits, training_only, how):
    def change(table):
        table = table.assign(fold=["a", "b"] * 24, group=[str(row) for row in range(48)])
        return with_copies(table, training_only=training_only, fold="a", group="", site="S0")

    edit_labels(own_plain, change)
    if how.get("group_by") == "site":  # Copies at one site would tie all the sites together.
        edit_labels(own_plain, lambda table: table.assign(site=table["file"].str[-5]))
    result = mlsp.cross_validate(own_plain, features="spy", **how)
    assert len(result.truth) == (36 if training_only == "yes" else 72)
    for fold, seen in zip(np.unique(result.folds), fits, strict=True):
        held = {key.partition("@")[0] for key in result.folds.index[result.folds == fold]}
        assert not held & {key.partition("@")[0] for key in seen}
        assert len(seen) == 72 - 2 * len(held)


def test_groups_never_split_a_family_and_a_grid_keeps_them_too(own_plain, fits):
    def change(table):
        table = with_copies(table)
        return table.assign(group=[f"g{row}" for row in range(len(table))])

    edit_labels(own_plain, change)
    spec = {"features": ["spy"], "model": "knn", "grid": {"model.k": [1, 2]}}
    mlsp.cross_validate(own_plain, mlsp.Recipe.from_spec(spec), folds=2)
    assert len(fits) == 2 * (3 + 1)
    for seen in fits:
        assert len(seen) == 2 * len({key.partition("@")[0] for key in seen})


def test_a_model_is_told_the_families(own_plain):
    class Curious(mlsp.Model):
        name = "curious"

        def learn(self, inputs, labels):
            seen.append(list(inputs.families))

        def infer(self, inputs):
            return np.zeros((len(inputs), 3))

    seen = []
    edit_labels(own_plain, with_copies)
    mlsp.submit(own_plain, model=Curious, features="site")
    assert seen == [[*range(36), *range(36)]]


def test_a_copy_of_a_file_with_windows(own_plain):
    (own_plain / "tables/hints.csv").unlink()
    (own_plain / "labels.csv").write_text(
        "file,start,end,labels,copy_of\n"
        "audio/clip00.wav,0,1,low,\naudio/clip00.wav,1,1.5,,\n"
        "audio/clip01.wav,1,1.5,,AUDIO\\clip00.wav\n"
        "audio/clip02.wav,0,1,low,\naudio/clip02.wav,1,1.5,?,\n"
        "audio/clip03.wav,,,low,audio/clip02.wav\n"
    )
    dataset = mlsp.load_dataset(own_plain)
    families = pd.factorize(np.array([dataset.original_of(item.id) for item in dataset.items]))[0]
    assert list(families) == [0, 1, 1, 2, 2, 2]
    assert "have labelled copies" in " ".join(mlsp.check(own_plain).problems["message"])


def test_copies_across_sites_cost_only_the_figure_for_a_new_site(own_plain, caplog):
    edit_labels(own_plain, lambda table: with_copies(table, site="S0", training_only="yes"))
    assert "new_site_recall" not in mlsp.train(own_plain, features="texture").scores
    assert "copy_of ties every site" in caplog.text


def test_rows_for_training_only_train_every_fold_and_are_never_scored(own_plain, fits, tmp_path):
    edit_labels(own_plain, lambda table: table.assign(training_only=["x"] * 6 + [""] * 42))
    extra = {f"audio/clip0{row}.wav" for row in range(6)}
    result = mlsp.cross_validate(own_plain, features="spy")
    assert all(extra < seen for seen in fits)
    ablation = mlsp.ablate(own_plain, features="mfcc,texture", repeats=1)
    trained = mlsp.train(own_plain, features="texture")
    for table in (
        result.predictions,
        ablation.predictions["all"],
        mlsp.evaluate(trained, own_plain).truth,
    ):
        assert len(table) == 30
        assert not extra & set(table.index)
    for each in (result, ablation):
        mlsp.write_report(each, tmp_path / "page.html", force=True)
    assert len(mlsp.split(own_plain, tmp_path / "handout").assignments) == 30


def test_a_stack_that_gives_up_on_groups_still_holds_copies_out():
    """The labels are chance, so only a row's copy could vouch for it."""
    random, families = np.random.default_rng(0), np.repeat(np.arange(60), 2)
    rows, labels = random.normal(size=(60, 30)), random.random((60, 4)) < 0.4
    copied = inputs_of(groups=np.zeros(120, int), x=rows[families])
    aucs = []
    for given in (copied, replace(copied, families=families)):
        model = mlsp.load_recipe("audio").model.clone(rule_positives=0)
        model.fit(given, labels[families])
        aucs.append(micro_auc(labels, model.predict(inputs_of(x=rows))))
    assert aucs[0] > 0.99 > 0.9 > aucs[1]


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("sample_weight", "0", "must be above 0"),
        ("sample_weight", "heavy", "not a number"),
        ("training_only", "perhaps", "not yes or no"),
        ("copy_of", "audio/none.wav", "no row has that file"),
    ],
)
def test_mistakes_are_named(own_plain, column, cell, message):
    edit_labels(own_plain, lambda table: table.assign(**{column: ["", cell] + [""] * 46}))
    with pytest.raises(mlsp.MlspError, match=f"labels.csv, line 3: .*{message}"):
        mlsp.load_dataset(own_plain)
