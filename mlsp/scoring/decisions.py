"""Thresholds that suit a metric, for when scores must become decisions.

Scores of NaN mark unknown labels, as for the metrics.
"""

from __future__ import annotations

import numpy as np
from scipy.special import expit, logit

from mlsp.scoring.curves import THRESHOLD
from mlsp.scoring.metrics.base import Metric, chosen_metric
from mlsp.scoring.splits import held_out

_LEVELS_TRIED = 24
_MOST_CELLS = 500_000
_EDGE = 1e-9


def deciding_metric(*choices: str | Metric | None) -> Metric:
    """The first that is given, or else row F1. Decisions that suit an AUC report far too much."""
    return chosen_metric(*choices, "row_f1")


def tuned_thresholds(metric: Metric, truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Each species' threshold, so that the decisions do best by the metric.

    A free one for each species would fit noise. So either all share one, or its odds are in
    proportion to each species' frequency, which suits a mean over species.
    """
    rows = sampled_rows(truth)
    scores = scores[rows]
    truth, unknown = truth[rows] & ~np.isnan(scores), np.where(np.isnan(scores), np.nan, 0)
    options = [np.full(truth.shape[1], THRESHOLD)]
    if not truth.any():
        return options[0]
    counts, values = truth.sum(axis=0), log_odds(scores)
    usual = counts[counts > 0].mean()
    for offsets in (np.zeros(len(counts)), np.log(np.where(counts, counts, usual) / usual)):
        options += [expit(level + offsets) for level in _levels(truth, values - offsets)]
    results = [metric.of(truth, (scores > thresholds) + unknown) for thresholds in options]
    return np.clip(options[int(metric.merit(results).argmax())], _EDGE, 1 - _EDGE)


def sampled_rows(truth: np.ndarray) -> np.ndarray:
    """All the rows, or of very many, enough to tune a few numbers on."""
    return np.random.default_rng(0).permutation(len(truth))[: _MOST_CELLS // truth.shape[1]]


def log_odds(scores: np.ndarray) -> np.ndarray:
    """Finite also at 0 and 1."""
    return np.asarray(logit(np.clip(scores, _EDGE, 1 - _EDGE)))


def centred(scores: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Scores with their odds scaled, so that each species' threshold falls on 0.5."""
    thresholds = np.clip(thresholds, _EDGE, 1 - _EDGE)
    above = scores * (1 - thresholds)
    return np.asarray(above / (above + (1 - scores) * thresholds))


def as_judged(
    metric: Metric, truth: np.ndarray, scores: np.ndarray, folds: np.ndarray
) -> np.ndarray:
    """Out-of-fold scores for a metric. Any thresholds for a fold are tuned on the other folds."""
    if not metric.needs_decisions:
        return scores
    judged = np.empty(scores.shape)
    for held in held_out(folds):
        judged[held] = centred(scores[held], tuned_thresholds(metric, truth[~held], scores[~held]))
    return judged


def _levels(truth: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For some quantiles of the positives' values, the point midway to the next value down."""
    reached = np.unique(
        np.quantile(values[truth], np.linspace(0, 1, _LEVELS_TRIED), method="lower")
    )
    distinct = np.unique(values[~np.isnan(values)])
    below = np.append(distinct[0] - 1, distinct)[np.searchsorted(distinct, reached)]
    return np.asarray((reached + below) / 2)
