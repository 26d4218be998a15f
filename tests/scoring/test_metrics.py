from functools import partial

import numpy as np
import pytest
from sklearn import metrics as reference

import mlsp
from mlsp.scoring.curves import roc_curve
from mlsp.scoring.decisions import as_judged, centred, tuned_thresholds
from mlsp.scoring.intervals import bootstrap_draws
from mlsp.scoring.thresholds import choose_thresholds


def with_ties(seed):
    random = np.random.default_rng(seed)
    truth = random.random((60, 6)) < 0.3
    truth[:, 0] |= ~truth.any(axis=1)
    return truth, ((truth + 3 * random.random(truth.shape)) / 4).round(1)


@pytest.mark.parametrize("seed", range(5))
def test_agree_with_scikit_learn(seed):
    truth, scores = with_ties(seed)
    expected = {
        "micro_auc": reference.roc_auc_score(truth, scores, average="micro"),
        "macro_auc": reference.roc_auc_score(truth, scores),
        "mean_average_precision": reference.average_precision_score(truth, scores),
        "hamming_loss": reference.hamming_loss(truth, scores > 0.5),
        "rank_loss": reference.label_ranking_loss(truth, scores),
        "coverage": reference.coverage_error(truth, scores) - 1,
        "lwlrap": reference.label_ranking_average_precision_score(
            truth, scores, sample_weight=truth.sum(axis=1)
        ),
        "padded_cmap": reference.average_precision_score(
            *(np.vstack([side, np.ones((5, 6))]) for side in (truth, scores))
        ),
        "row_f1": reference.f1_score(truth, scores > 0.5, average="samples"),
    }
    assert {name: mlsp.Metric.build(name).of(truth, scores) for name in expected} == pytest.approx(
        expected
    )
    unsure = scores.clip(0.01, 0.99)
    assert mlsp.Metric.build("log_loss").of(truth, unsure) == pytest.approx(
        reference.log_loss(truth.ravel(), unsure.ravel())
    )
    curve = reference.roc_curve(truth.ravel(), scores.ravel(), drop_intermediate=False)
    np.testing.assert_allclose(roc_curve(truth, scores).iloc[:, 1:].T, curve[:2])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("micro_auc", partial(reference.roc_auc_score, average="micro")),
        ("macro_auc", reference.roc_auc_score),
        ("mean_average_precision", reference.average_precision_score),
        ("rank_loss", reference.label_ranking_loss),
    ],
)
def test_resamples_agree_with_scikit_learn(name, theirs, seed):
    truth, scores = with_ties(seed)
    draws = bootstrap_draws(len(truth), None, 20, seed)
    drawn = [np.repeat(np.arange(len(truth)), counts) for counts in draws]
    expected = [theirs(truth[rows], scores[rows]) for rows in drawn]
    found = mlsp.Metric.build(name).resampled(truth, scores, draws)
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("name", mlsp.Metric.registered())
def test_resamples_leave_out_what_the_metric_does(name):
    truth, scores = with_ties(0)
    truth[:, 1], truth[1:, 2] = False, False
    scores[np.random.default_rng(0).random(scores.shape) < 0.2] = np.nan
    truth &= ~np.isnan(scores)
    metric, draws = mlsp.Metric.build(name), bootstrap_draws(len(truth), None, 10, 0)
    one_by_one = mlsp.Metric.resampled(metric, truth, scores, draws)
    np.testing.assert_allclose(metric.resampled(truth, scores, draws), one_by_one, atol=1e-12)


def test_ties_and_recordings_with_no_species_by_hand():
    truth = np.array([[1, 0, 0], [0, 1, 1], [0, 0, 0]], bool)
    scores = np.array([[0.5, 0.5, 0.1], [0.3, 0.9, 0.2], [0.9, 0.1, 0.1]])
    expected = {"one_error": 0.5, "rank_loss": 0.5, "coverage": 1.5, "hamming_loss": 3 / 9}
    expected |= {"lwlrap": (1 / 2 + 1 + 2 / 3) / 3, "row_f1": (0 + 2 / 3 + 0) / 3}
    found = {name: mlsp.Metric.build(name).of(truth, scores) for name in expected}
    assert found == pytest.approx(expected)


def test_with_no_positive_only_some_metrics_are_defined():
    truth, scores = np.zeros((2, 2), bool), np.zeros((2, 2))
    values = {name: kind().of(truth, scores) for name, kind in mlsp.Metric.registered().items()}
    defined = {name: value for name, value in values.items() if not np.isnan(value)}
    assert defined == {"hamming_loss": 0, "log_loss": 0, "padded_cmap": 1, "row_f1": 1}


def test_row_f1_is_that_of_nocall_as_a_label():
    random = np.random.default_rng(0)
    truth, predicted = random.random((2, 200, 4)) < 0.2
    with_nocall = [np.column_stack([side, ~side.any(axis=1)]) for side in (truth, predicted)]
    assert mlsp.Metric.build("row_f1").of(truth, predicted.astype(float)) == pytest.approx(
        reference.f1_score(*with_nocall, average="samples")
    )


def test_the_interval_of_padded_cmap_holds_its_value_with_rare_species():
    truth, scores = np.eye(60, dtype=bool), np.random.default_rng(0).random((60, 60))
    metric = mlsp.Metric.build("padded_cmap")
    value, draws = metric.of(truth, scores), bootstrap_draws(60, None, 200, 0)
    low, high = metric.interval(value, metric.resampled(truth, scores, draws))
    assert low < value < high


def test_thresholds_follow_the_metric():
    random = np.random.default_rng(0)
    chances = random.beta(0.5, [2, 5, 40], (20_000, 3))
    truth = random.random(chances.shape) < chances
    # For true chances, the fewest errors are at a half, and the best recall plus specificity is
    # at each species' frequency.
    fewest_errors = tuned_thresholds(mlsp.Metric.build("hamming_loss"), truth, chances)
    balanced = tuned_thresholds(mlsp.Metric.build("macro_auc"), truth, chances)
    assert fewest_errors == pytest.approx([0.5] * 3, abs=0.05)
    assert balanced == pytest.approx(truth.mean(axis=0), rel=0.3)
    assert np.array_equal(centred(chances, balanced) > 0.5, chances > balanced)


def test_a_folds_thresholds_do_not_see_its_labels():
    truth, scores = with_ties(0)
    metric, folds = mlsp.Metric.build("row_f1"), np.arange(len(truth)) % 3
    changed = truth ^ (folds == 0)[:, None]
    before, after = (as_judged(metric, labels, scores / 4, folds) for labels in (truth, changed))
    assert np.array_equal(before[folds == 0], after[folds == 0])
    assert not np.array_equal(before[folds == 1], after[folds == 1])
    assert metric.of(truth, before) > 0.4 > metric.of(truth, scores / 4)


def test_groups_are_resampled_whole():
    weights = bootstrap_draws(12, np.arange(12) // 2, 50, 0)
    np.testing.assert_array_equal(weights[:, ::2], weights[:, 1::2])


def test_thresholds_maximise_f1_and_rare_species_lean_on_the_pool():
    truth = np.array([[1] * 5 + [0] * 3, [1] + [0] * 7], bool).T
    scores = np.array([[0.9, 0.8, 0.7, 0.6, 0.4, 0.5, 0.2, 0.1], [0.3] + [0.0] * 7]).T
    pooled = (6 * 0.25 + 3 * 0.5) / 9
    assert choose_thresholds(truth, scores) == pytest.approx(
        [(5 * 0.3 + 10 * pooled) / 15, (0.15 + 10 * pooled) / 11]
    )
