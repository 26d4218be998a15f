"""Average precision, without interpolation. A species with no positive is left out."""

from __future__ import annotations

import numpy as np
import pandas as pd
import scipy.sparse

from mlsp.scoring.curves import counts_by_threshold, known_cells
from mlsp.scoring.metrics.base import Metric, mean_of_defined

_PADDING_ROWS = 5


class MeanAveragePrecision(Metric):
    """The mean of the species' average precisions."""

    name = "mean_average_precision"
    title = "Mean average precision"

    def score(self, truth: np.ndarray, scores: np.ndarray) -> float:
        return mean_average_precision(truth, scores)

    def resampled(self, truth: np.ndarray, scores: np.ndarray, draws: np.ndarray) -> np.ndarray:
        draws = np.asfortranarray(draws, float)  # Or each species' product would copy them.
        by_species = [_resampled(y, s, draws) for y, s in zip(truth.T, scores.T, strict=True)]
        return pd.DataFrame(by_species).mean().to_numpy()


class PaddedCmap(Metric):
    """Mean average precision, after five rows of all ones are added to the truth and the scores.

    As in BirdCLEF 2023. Every species then has positives, and a rare one matters less.
    """

    name = "padded_cmap"
    title = "Padded cmAP"

    def score(self, truth: np.ndarray, scores: np.ndarray) -> float:
        return mean_average_precision(_padded(truth), _padded(scores))

    def resampled(self, truth: np.ndarray, scores: np.ndarray, draws: np.ndarray) -> np.ndarray:
        return MeanAveragePrecision().resampled(_padded(truth), _padded(scores), _padded(draws.T).T)

    def interval(self, value: float, resampled: np.ndarray) -> tuple[float, float]:
        """Moved onto the value, as a rare species that a resample loses scores 1 there."""
        return super().interval(value, resampled + value - resampled.mean())


def _padded(rows: np.ndarray) -> np.ndarray:
    return np.pad(rows, ((0, _PADDING_ROWS), (0, 0)), constant_values=1)


def average_precision(truth: np.ndarray, scores: np.ndarray) -> float:
    """Precision averaged over the positives, without interpolation."""
    if not known_cells(truth, scores)[0].any():
        return np.nan
    _, hits, misses = counts_by_threshold(truth, scores)
    return float(np.diff(hits, prepend=0) @ (hits / (hits + misses)) / hits[-1])


def mean_average_precision(truth: np.ndarray, scores: np.ndarray) -> float:
    """The mean of the species' average precisions."""
    return mean_of_defined(list(map(average_precision, truth.T, scores.T)))


def _resampled(truth: np.ndarray, scores: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """One species' average precision in each resample, from one sort."""
    rows = np.flatnonzero(~np.isnan(scores))
    levels = np.unique(scores[rows][truth[rows]])[::-1]
    # A row counts as found at the highest of the positives' levels that it reaches.
    level_of = np.searchsorted(-levels, -scores[rows])

    def totals(wanted: np.ndarray) -> np.ndarray:
        entries = np.ones(wanted.sum()), (level_of[wanted], rows[wanted])
        return np.asarray(scipy.sparse.csr_array(entries, (len(levels), len(truth))) @ draws.T)

    new_hits, new_finds = totals(truth[rows]), totals(level_of < len(levels))
    precision = new_hits.cumsum(axis=0) / np.maximum(new_finds.cumsum(axis=0), 1)
    with np.errstate(invalid="ignore"):
        return np.asarray((new_hits * precision).sum(axis=0) / new_hits.sum(axis=0))
