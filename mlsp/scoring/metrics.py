"""Multi-label metrics, as Briggs et al. 2012 define them in section IV B 2.

Conventions
-----------
``truth`` is boolean and ``scores`` is float, both (recordings, species).

- A score of NaN marks a cell whose truth is unknown. Every metric leaves it out.
- A species is predicted present when its score is above 0.5.
- In an AUC a tie counts half. In rank loss, one-error and coverage it counts against the scores.
- A recording with no species counts in the AUCs, average precision and Hamming loss. It has no
  ranking to get right, so rank loss, one-error and coverage leave it out. Rank loss also leaves
  out a recording with every species.
- Means over species leave out those for which the metric is undefined.
- A metric with nothing to measure is NaN.
"""

import numpy as np
import pandas as pd
import scipy.sparse

THRESHOLD = 0.5
_VALUES_AT_ONCE = 2**22


def weighted_auc(truth: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Pooled AUC under each row of ``weights`` (resamples, recordings).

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
    for first in range(0, len(weights), step):
        columns = np.ascontiguousarray(weights[first : first + step].T, float)
        positive, negative = present @ columns, absent @ columns
        below = np.cumsum(negative, axis=0)
        wins = (positive * (below[:-1:2] + negative[1::2] / 2)).sum(axis=0)
        with np.errstate(invalid="ignore"):
            results.append(wins / (positive.sum(axis=0) * below[-1]))
    return np.concatenate(results)


def micro_auc(truth: np.ndarray, scores: np.ndarray) -> float:
    """The area under one ROC curve of all recordings and species."""
    return float(weighted_auc(truth, scores, np.ones((1, len(truth))))[0])


def known_cells(truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both arrays, flat, without the cells whose truth is unknown."""
    known = ~np.isnan(scores)
    return truth[known], scores[known]


def counts_by_threshold(truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each distinct score, descending, with the true and false positives at or above it."""
    truth, scores = known_cells(truth, scores)
    order = np.argsort(-scores, kind="stable")
    ordered = scores[order]
    last_of_tie = np.flatnonzero(np.diff(ordered, append=-np.inf))
    hits = np.cumsum(truth[order])[last_of_tie]
    return ordered[last_of_tie], hits, last_of_tie + 1 - hits


def roc_curve(truth: np.ndarray, scores: np.ndarray) -> pd.DataFrame:
    """False and true positive rates at each threshold, pooled over whatever is passed."""
    thresholds, hits, misses = counts_by_threshold(truth, scores)
    return pd.DataFrame(
        {
            "threshold": np.append(np.inf, thresholds),
            "false_positive_rate": np.append(0, misses) / max(misses[-1], 1),
            "true_positive_rate": np.append(0, hits) / max(hits[-1], 1),
        }
    )


def average_precision(truth: np.ndarray, scores: np.ndarray) -> float:
    """Precision averaged over the positives, without interpolation."""
    if not known_cells(truth, scores)[0].any():
        return np.nan
    _, hits, misses = counts_by_threshold(truth, scores)
    return float(np.diff(hits, prepend=0) @ (hits / (hits + misses)) / hits[-1])


def hamming_loss(truth: np.ndarray, scores: np.ndarray) -> float:
    """The share of wrong decisions."""
    truth, scores = known_cells(truth, scores)
    return _mean((scores > THRESHOLD) != truth)


def rank_loss(truth: np.ndarray, scores: np.ndarray) -> float:
    """The share of a recording's (present, absent) pairs where present does not score higher."""
    return _mean(
        [
            np.mean(row[present][:, None] <= row[~present])
            for present, row in map(known_cells, truth, scores)
            if present.any() and not present.all()
        ]
    )


def one_error(truth: np.ndarray, scores: np.ndarray) -> float:
    """How often a recording's top species is absent."""
    top = scores == np.fmax.reduce(scores, axis=1, keepdims=True)
    return _mean((top & ~truth).any(axis=1)[truth.any(axis=1)])


def coverage(truth: np.ndarray, scores: np.ndarray) -> float:
    """How many steps down a recording's ranking it takes to reach all its species."""
    lowest = np.where(truth, scores, np.inf).min(axis=1, keepdims=True)
    return _mean(((scores >= lowest).sum(axis=1) - 1)[truth.any(axis=1)])


def macro_auc(truth: np.ndarray, scores: np.ndarray) -> float:
    """The mean of the species' AUCs."""
    return float(pd.Series(list(map(micro_auc, truth.T, scores.T))).mean())


def mean_average_precision(truth: np.ndarray, scores: np.ndarray) -> float:
    """The mean of the species' average precisions."""
    return float(pd.Series(list(map(average_precision, truth.T, scores.T))).mean())


METRICS = {
    metric.__name__: metric
    for metric in (
        micro_auc, macro_auc, mean_average_precision, hamming_loss, rank_loss, one_error, coverage,
    )
}  # fmt: skip


def all_scores(truth: pd.DataFrame, scores: pd.DataFrame) -> dict[str, float]:
    """Every metric, for tables with the same rows and columns."""
    pair = truth.to_numpy(bool), scores.to_numpy(float)
    return {name: metric(*pair) for name, metric in METRICS.items()}


def per_species(truth: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """Each species' count of positives, AUC and average precision."""
    columns = zip(truth.columns, truth.to_numpy(bool).T, scores.to_numpy(float).T, strict=True)
    rows = [(name, y.sum(), micro_auc(y, s), average_precision(y, s)) for name, y, s in columns]
    return pd.DataFrame(rows, columns=["species", "positives", "auc", "average_precision"])


def _mean(values: np.ndarray | list[np.floating]) -> float:
    return float(np.mean(values)) if len(values) else np.nan
