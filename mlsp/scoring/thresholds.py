"""A threshold for each species, and the precision and recall that thresholds give."""

import numpy as np
import pandas as pd

from mlsp.scoring.metrics import THRESHOLD, counts_by_threshold

_POSITIVES_TO_EQUAL_POOL = 10


def choose_thresholds(truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Each species' threshold of best F1, drawn towards the one that is best for all together.

    A few positives set a noisy threshold, and a low one floods a scan with false alarms.
    """
    pooled = _best_f1(truth, scores) if truth.any() else THRESHOLD
    own = np.array([_best_f1(y, s) for y, s in zip(truth.T, scores.T, strict=True)])
    trust = truth.sum(axis=0) / (truth.sum(axis=0) + _POSITIVES_TO_EQUAL_POOL)
    thresholds: np.ndarray = trust * own + (1 - trust) * pooled
    return np.maximum(thresholds, 1e-6)  # Silence scores 0, and is never a detection.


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
