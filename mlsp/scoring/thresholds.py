"""A threshold for each species, and the precision and recall that thresholds give."""

import numpy as np
import pandas as pd

from mlsp.scoring.metrics import THRESHOLD, counts_by_threshold

FEWEST_POSITIVES = 5


def choose_thresholds(truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The thresholds of best F1. Species with few positives share the one that is best overall."""
    pooled = _best_f1(truth, scores) if truth.any() else THRESHOLD
    columns = zip(truth.T, scores.T, strict=True)
    return np.array([_best_f1(y, s) if y.sum() >= FEWEST_POSITIVES else pooled for y, s in columns])


def precision_and_recall(truth: np.ndarray, detected: np.ndarray) -> pd.DataFrame:
    """One row for each column. A ratio of nothing is NaN."""
    hits = pd.Series((truth & detected).sum(axis=0))
    return pd.DataFrame(
        {"precision": hits / detected.sum(axis=0), "recall": hits / truth.sum(axis=0)}
    )


def _best_f1(truth: np.ndarray, scores: np.ndarray) -> float:
    levels, hits, misses = counts_by_threshold(truth, scores)
    best = int(np.argmax(hits / (hits + misses + hits[-1])))
    return float(levels[best : best + 2].mean())  # Midway to the next score down.
