"""Areas under ROC curves. A tie counts half, and a recording with no species counts too."""

from __future__ import annotations

from typing import Literal

import numpy as np
import pandas as pd
import scipy.sparse

from mlsp.scoring.curves import known_cells
from mlsp.scoring.metrics.base import Metric, mean_of_defined

_VALUES_AT_ONCE = 2**22
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")  # A tie is in only one.


class MicroAuc(Metric):
    """The area under one ROC curve of all recordings and species."""

    name = "micro_auc"
    title = "Micro-AUC"

    def score(self, truth: np.ndarray, scores: np.ndarray) -> float:
        return micro_auc(truth, scores)

    def resampled(self, truth: np.ndarray, scores: np.ndarray, draws: np.ndarray) -> np.ndarray:
        return resampled_auc(truth, scores, draws)


class MacroAuc(Metric):
    """The mean of the AUCs of the species that are both present and absent."""

    name = "macro_auc"
    title = "Macro-AUC"

    def score(self, truth: np.ndarray, scores: np.ndarray) -> float:
        return macro_auc(truth, scores)

    def resampled(self, truth: np.ndarray, scores: np.ndarray, draws: np.ndarray) -> np.ndarray:
        draws = np.asfortranarray(draws)  # Each species' product reads them by recording.
        columns = zip(truth.T, scores.T, strict=True)
        by_species = [resampled_auc(y, s, draws) for y, s in columns if y.any()]
        by_species = by_species or [np.full(len(draws), np.nan)]
        return pd.DataFrame(by_species).mean().to_numpy()


def resampled_auc(truth: np.ndarray, scores: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Pooled AUC under each row of ``draws`` (resamples, recordings).

    Scores are sorted once. Negatives fall into slots between, or on, the positives' levels, and
    a sparse product then weighs every slot for all resamples together.
    """
    known = ~np.isnan(scores)
    is_present, is_absent = truth & known, ~truth & known
    levels, level_of = np.unique(scores[is_present], return_inverse=True)
    negatives = scores[is_absent]
    slot_of = np.searchsorted(levels, negatives) + np.searchsorted(levels, negatives, "right")

    def counts(slots: np.ndarray, cells: np.ndarray, size: int) -> scipy.sparse.csr_array:
        entries = (np.ones(len(slots)), (slots, np.nonzero(cells)[0]))
        return scipy.sparse.csr_array(entries, shape=(size, len(truth)))

    present = counts(level_of, is_present, len(levels))
    absent = counts(slot_of, is_absent, 2 * len(levels) + 1)
    results = []
    step = max(_VALUES_AT_ONCE // max(absent.shape), 1)
    for first in range(0, len(draws), step):
        columns = np.ascontiguousarray(draws[first : first + step].T, float)
        positive, negative = present @ columns, absent @ columns
        below = np.cumsum(negative, axis=0)
        wins = (positive * (below[:-1:2] + negative[1::2] / 2)).sum(axis=0)
        with np.errstate(invalid="ignore"):
            results.append(wins / (positive.sum(axis=0) * below[-1]))
    return np.concatenate(results)


def micro_auc(truth: np.ndarray, scores: np.ndarray) -> float:
    """The area under one ROC curve of all recordings and species."""
    truth, scores = known_cells(truth, scores)
    if truth.all() or not truth.any():
        return np.nan
    positives, negatives = scores[truth], np.sort(scores[~truth])
    beaten = sum(np.searchsorted(negatives, positives, side).sum() for side in _SIDES) / 2
    return float(beaten / (len(positives) * len(negatives)))


def macro_auc(truth: np.ndarray, scores: np.ndarray) -> float:
    """The mean of the species' AUCs."""
    return mean_of_defined(list(map(micro_auc, truth.T, scores.T)))
