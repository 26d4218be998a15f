"""Metrics that are a mean over recordings, and so are quick to resample."""

from __future__ import annotations

import numpy as np

from mlsp.scoring.metrics.base import Metric


class MeanOverRows(Metric):
    """The sum of each recording's total, over the sum of what each one counts for."""

    def by_row(self, truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each recording's total and its count. One that is left out has 0 for both."""
        raise NotImplementedError

    def score(self, truth: np.ndarray, scores: np.ndarray) -> float:
        return float(self.resampled(truth, scores, np.ones((1, len(truth))))[0])

    def resampled(self, truth: np.ndarray, scores: np.ndarray, draws: np.ndarray) -> np.ndarray:
        parts = np.column_stack(self.by_row(truth & ~np.isnan(scores), scores)).astype(float)
        totals, counts = (draws @ parts).T
        with np.errstate(invalid="ignore"):
            return np.asarray(totals / counts)
