import numpy as np
import pytest
from sklearn import metrics as reference

from mlsp.scoring import metrics
from mlsp.scoring.intervals import bootstrap_weights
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
    }
    assert {name: metrics.METRICS[name](truth, scores) for name in expected} == pytest.approx(
        expected
    )
    curve = reference.roc_curve(truth.ravel(), scores.ravel(), drop_intermediate=False)
    np.testing.assert_allclose(metrics.roc_curve(truth, scores).iloc[:, 1:].T, curve[:2])


@pytest.mark.parametrize("seed", range(3))
def test_resampled_aucs_agree_with_scikit_learn(seed):
    truth, scores = with_ties(seed)
    weights = bootstrap_weights(len(truth), None, 20, seed)
    drawn = [np.repeat(np.arange(len(truth)), counts) for counts in weights]
    expected = [
        reference.roc_auc_score(truth[rows].ravel(), scores[rows].ravel()) for rows in drawn
    ]
    np.testing.assert_allclose(metrics.weighted_auc(truth, scores, weights), expected, atol=1e-12)


def test_ties_and_recordings_with_no_species_by_hand():
    truth = np.array([[1, 0, 0], [0, 1, 1], [0, 0, 0]], bool)
    scores = np.array([[0.5, 0.5, 0.1], [0.3, 0.9, 0.2], [0.9, 0.1, 0.1]])
    assert metrics.one_error(truth, scores) == 0.5
    assert metrics.rank_loss(truth, scores) == 0.5
    assert metrics.coverage(truth, scores) == 1.5
    assert metrics.hamming_loss(truth, scores) == 3 / 9


def test_nothing_to_measure_is_nan():
    truth, scores = np.zeros((2, 2), bool), np.zeros((2, 2))
    undefined = [
        name for name, metric in metrics.METRICS.items() if np.isnan(metric(truth, scores))
    ]
    assert set(metrics.METRICS) - set(undefined) == {"hamming_loss"}


def test_groups_are_resampled_whole():
    weights = bootstrap_weights(12, np.arange(12) // 2, 50, 0)
    np.testing.assert_array_equal(weights[:, ::2], weights[:, 1::2])


def test_thresholds_maximise_f1_and_rare_species_lean_on_the_pool():
    truth = np.array([[1] * 5 + [0] * 3, [1] + [0] * 7], bool).T
    scores = np.array([[0.9, 0.8, 0.7, 0.6, 0.4, 0.5, 0.2, 0.1], [0.3] + [0.0] * 7]).T
    pooled = (6 * 0.25 + 3 * 0.5) / 9
    assert choose_thresholds(truth, scores) == pytest.approx(
        [(5 * 0.3 + 10 * pooled) / 15, (0.15 + 10 * pooled) / 11]
    )
