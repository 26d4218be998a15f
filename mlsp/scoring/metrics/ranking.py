"""How well each recording's species are ranked. The losses are Briggs et al. 2012's (IV B 2).

A tie counts against the scores. A recording with no species has no ranking to get right, and is
left out. Rank loss also leaves out a recording with every species.
"""

from __future__ import annotations

import numpy as np

from mlsp.scoring.metrics.by_row import MeanOverRows

_CELLS_AT_ONCE = 2**22


class RankLoss(MeanOverRows):
    """The share of a recording's (present, absent) pairs where present does not score higher."""

    name = "rank_loss"
    title = "Rank loss"
    greater_is_better = False

    def by_row(self, truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows, present_above, all_above = _standings(truth, scores)
        pairs = truth.sum(axis=1) * (~truth & ~np.isnan(scores)).sum(axis=1)
        wrong = np.bincount(rows, all_above - present_above, len(truth))
        return wrong / np.maximum(pairs, 1), pairs > 0


class OneError(MeanOverRows):
    """How often a recording's top species is absent."""

    name = "one_error"
    title = "One-error"
    greater_is_better = False

    def by_row(self, truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        is_top = scores == np.fmax.reduce(scores, axis=1, keepdims=True)
        return (is_top & ~truth).any(axis=1) & truth.any(axis=1), truth.any(axis=1)


class Coverage(MeanOverRows):
    """How many steps down a recording's ranking it takes to reach all its species."""

    name = "coverage"
    title = "Coverage"
    greater_is_better = False

    def by_row(self, truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lowest = np.where(truth, scores, np.inf).min(axis=1, keepdims=True)
        return np.maximum((scores >= lowest).sum(axis=1) - 1, 0), truth.any(axis=1)


class LabelWeightedPrecision(MeanOverRows):
    """Label-weighted label-ranking average precision, in which every present label counts alike.

    A label's precision is the share that are present among the species ranked at or above it.
    """

    name = "lwlrap"
    title = "LWLRAP"

    def by_row(self, truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows, present_above, all_above = _standings(truth, scores)
        return np.bincount(rows, present_above / all_above, len(truth)), truth.sum(axis=1)


def _standings(truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each present label: its row, and how many present and all species score at least it."""
    rows, columns = np.nonzero(truth)
    present_above, all_above = np.zeros((2, len(rows)))
    step = max(_CELLS_AT_ONCE // truth.shape[1], 1)
    for first in range(0, len(rows), step):
        part = slice(first, first + step)
        is_above = scores[rows[part]] >= scores[rows[part], columns[part], None]
        present_above[part] = (is_above & truth[rows[part]]).sum(axis=1)
        all_above[part] = is_above.sum(axis=1)
    return rows, present_above, all_above
