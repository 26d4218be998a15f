"""How well each recording's species are ranked, as in Briggs et al. 2012, section IV B 2.

A tie counts against the scores. A recording with no species has no ranking to get right, and is
left out. Rank loss also leaves out a recording with every species.
"""

from __future__ import annotations

import numpy as np

from mlsp.scoring.curves import known_cells
from mlsp.scoring.metrics.base import Metric, mean_of_defined


class RankLoss(Metric):
    """The share of (present, absent) pairs that are in the wrong order."""

    name = "rank_loss"
    title = "Rank loss"
    greater_is_better = False

    def score(self, truth: np.ndarray, scores: np.ndarray) -> float:
        return rank_loss(truth, scores)


class OneError(Metric):
    """How often a recording's top species is absent."""

    name = "one_error"
    title = "One-error"
    greater_is_better = False

    def score(self, truth: np.ndarray, scores: np.ndarray) -> float:
        return one_error(truth, scores)


class Coverage(Metric):
    """How far down a recording's ranking its last species is."""

    name = "coverage"
    title = "Coverage"
    greater_is_better = False

    def score(self, truth: np.ndarray, scores: np.ndarray) -> float:
        return coverage(truth, scores)


def rank_loss(truth: np.ndarray, scores: np.ndarray) -> float:
    """The share of a recording's (present, absent) pairs where present does not score higher."""
    return mean_of_defined(
        [
            np.mean(row[present][:, None] <= row[~present])
            for present, row in map(known_cells, truth, scores)
            if present.any() and not present.all()
        ]
    )


def one_error(truth: np.ndarray, scores: np.ndarray) -> float:
    """How often a recording's top species is absent."""
    top = scores == np.fmax.reduce(scores, axis=1, keepdims=True)
    return mean_of_defined((top & ~truth).any(axis=1)[truth.any(axis=1)])


def coverage(truth: np.ndarray, scores: np.ndarray) -> float:
    """How many steps down a recording's ranking it takes to reach all its species."""
    lowest = np.where(truth, scores, np.inf).min(axis=1, keepdims=True)
    return mean_of_defined(((scores >= lowest).sum(axis=1) - 1)[truth.any(axis=1)])
