"""An unknown label is neither a positive nor a negative."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import mlsp
from helpers import inputs_of
from mlsp.models.base import Model
from mlsp.models.ridge_solver import RidgeSolution
from mlsp.scoring.evaluation import Evaluation


@pytest.mark.parametrize("landmarks", [40, 6])
def test_the_ridge_equals_a_fit_without_each_species_unknown_rows(landmarks):
    random = np.random.default_rng(0)
    points, targets = random.normal(size=(40, 50)), random.random((40, 3))
    kernel, known = points @ points[:landmarks].T, random.random((40, 3)) > [0, 0.3, 0.5]
    solution = RidgeSolution(kernel, np.arange(landmarks), targets, 0.3, known)
    for species, rows in enumerate(known.T):
        own = solution.kernel[rows]
        gram = own.T @ own + 0.3 * solution.kernel[:landmarks]
        expected = np.linalg.solve(gram, own.T @ targets[rows, species])
        np.testing.assert_allclose(solution.coefficients[:, species], expected, atol=1e-6)


@pytest.mark.parametrize(
    "spec",
    [
        "logistic",
        "knn",
        "kernel-ridge",
        "lightgbm",
        {"name": "extra-trees", "trees": 20, "joint": True},
        {"name": "random-forest", "trees": 20, "select": 1},
        {"name": "stack", "members": ["kernel-ridge", "knn"]},
        {"name": "two-stage", "any_bird": "logistic", "species": "knn"},
    ],
)
def test_hiding_most_positives_does_not_teach_absence(spec):
    random = np.random.default_rng(0)
    truth = random.random((400, 2)) < 0.5
    inputs = inputs_of(x=4 * truth + random.normal(size=truth.shape))
    known = np.ones_like(truth)
    known[:, 0] = ~truth[:, 0] | (random.random(400) < 0.3)
    scores = Model.build(spec).fit(replace(inputs, known=known), truth & known).predict(inputs)
    as_absent = Model.build(spec).fit(inputs, truth & known).predict(inputs)
    assert scores[~known].mean() > 0.6 > 0.4 > as_absent[~known].mean()


def test_metrics_leave_unknown_cells_out():
    random = np.random.default_rng(0)
    truth, scores = random.random((60, 4)) < 0.4, random.random((60, 4))
    known = random.random((60, 4)) < 0.7
    labels = pd.DataFrame(truth, dtype="boolean").where(known)
    found = Evaluation(labels, pd.DataFrame(scores), None).scores
    assert found["micro_auc"] == pytest.approx(roc_auc_score(truth[known], scores[known]))
    precisions = [
        average_precision_score(y[k], s[k])
        for y, s, k in zip(truth.T, scores.T, known.T, strict=True)
    ]
    assert found["mean_average_precision"] == pytest.approx(np.mean(precisions))
    assert found["hamming_loss"] == pytest.approx(np.mean((scores > 0.5)[known] != truth[known]))
    assert Evaluation(labels, pd.DataFrame(np.where(known, scores, 1)), None).scores == found


def test_every_command_takes_unknown_labels(own_plain, model, tmp_path, cli):
    table = pd.read_csv(own_plain / "labels.csv", keep_default_na=False)
    table.loc[:14, "labels"] = table["labels"].str.replace("low", "low?")
    table.loc[15, "labels"] = "unknown"
    table.to_csv(own_plain / "labels.csv", index=False)
    sure = int(table["labels"].str.contains(r"low(?!\?)").sum())
    for command in (
        ("cv", own_plain, "--report", tmp_path / "cv.html", "--oof", tmp_path / "oof.csv"),
        ("train", own_plain, "-o", tmp_path / "m"),
        ("evaluate", model, own_plain),
    ):
        result = cli(*command, "--json").json()
        assert result["micro_auc"] > 0.95
        assert {row["species"]: row["positives"] for row in result["per_species"]}["low"] == sure
    assert len(pd.read_csv(tmp_path / "oof.csv")) == 35
    assert len(mlsp.submit(own_plain).table) == 12
    mlsp.write_report(mlsp.ablate(own_plain, repeats=1, folds=2), tmp_path / "ablation.html")
    mlsp.make_bags(own_plain, tmp_path / "bags", segmenter="median-clipping")
    expected = mlsp.load_dataset(own_plain).all_labels()
    assert mlsp.load_dataset(tmp_path / "bags").all_labels().equals(expected)
