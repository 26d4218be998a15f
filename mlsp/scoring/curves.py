"""Counts at every threshold, which curves, metrics and thresholds are made from."""

from __future__ import annotations

import numpy as np
import pandas as pd

THRESHOLD = 0.5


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
