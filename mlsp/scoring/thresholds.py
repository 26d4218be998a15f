"""A threshold for each species, and the precision and recall that thresholds give."""

import numpy as np
import pandas as pd

from mlsp.scoring.curves import THRESHOLD, counts_by_threshold, known_cells
from mlsp.scoring.intervals import FEWEST_GROUPS, RESAMPLES, bootstrap_draws, interval, wilson

_POSITIVES_TO_EQUAL_POOL = 10
_POSITIVES_TO_EQUAL_DEFAULT = 3
_MOST_DETECTIONS_PER_POSITIVE = 3


def choose_thresholds(truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Each species' threshold of best F1, drawn towards the one that is best for all together.

    A few positives set a noisy threshold, and a low one floods a scan with false alarms. Scores of
    NaN are left out.
    """
    positives = (truth & ~np.isnan(scores)).sum(axis=0)
    pooled_trust = positives.sum() / (positives.sum() + _POSITIVES_TO_EQUAL_DEFAULT)
    pooled = pooled_trust * _best_f1(truth, scores) + (1 - pooled_trust) * THRESHOLD
    own = np.array([_best_f1(y, s) for y, s in zip(truth.T, scores.T, strict=True)])
    trust = positives / (positives + _POSITIVES_TO_EQUAL_POOL)
    thresholds: np.ndarray = trust * own + (1 - trust) * pooled
    return np.maximum(thresholds, 1e-6)  # Silence scores 0, and is never a detection.


def precision_and_recall(truth: np.ndarray, detected: np.ndarray) -> pd.DataFrame:
    """One row for each column, with 95% intervals. A ratio of nothing is NaN."""
    hits, table = (truth & detected).sum(axis=0), pd.DataFrame(index=range(truth.shape[1]))
    for name, counts in (("precision", detected.sum(axis=0)), ("recall", truth.sum(axis=0))):
        table[name] = pd.Series(hits) / counts
        table[f"{name}_low"], table[f"{name}_high"] = wilson(hits, counts)
    return table


def pooled_rates(
    truth: np.ndarray, detected: np.ndarray, groups: np.ndarray | None
) -> dict[str, float]:
    """Precision and recall of all species together, with 95% intervals that allow for groups.

    An interval is Wilson's, widened to a bootstrap's. With too few groups to resample, it is
    widened to the best and the worst of them.
    """
    rates = precision_and_recall(truth.reshape(-1, 1), detected.reshape(-1, 1)).iloc[0].to_dict()
    hits, names = (truth & detected).sum(axis=1), np.unique([] if groups is None else groups)
    draws = bootstrap_draws(len(truth), groups, RESAMPLES, seed=0)
    for name, counts in (("precision", detected.sum(axis=1)), ("recall", truth.sum(axis=1))):
        with np.errstate(invalid="ignore"):
            bounds = [*interval(np.array([row @ hits / (row @ counts) for row in draws]))]
            if len(names) < FEWEST_GROUPS:
                bounds += [hits[groups == one].sum() / counts[groups == one].sum() for one in names]
        rates[f"{name}_low"] = np.fmin.reduce([rates[f"{name}_low"], *bounds])
        rates[f"{name}_high"] = np.fmax.reduce([rates[f"{name}_high"], *bounds])
    return {str(name): float(value) for name, value in rates.items()}


def _best_f1(truth: np.ndarray, scores: np.ndarray) -> float:
    if not known_cells(truth, scores)[0].any():
        return THRESHOLD
    levels, hits, misses = counts_by_threshold(truth, scores)
    f1 = hits / (hits + misses + hits[-1])
    # Where scores say little, the best F1 is to report nearly everything.
    is_modest = hits + misses <= _MOST_DETECTIONS_PER_POSITIVE * hits[-1]
    if not f1[is_modest].any():
        return max(float(levels[0]), THRESHOLD)
    best = int(np.argmax(f1 * is_modest))
    return float(levels[best : best + 2].mean())  # Midway to the next score down.
