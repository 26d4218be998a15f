"""The F1 of each recording, averaged. A species is predicted present above 0.5.

A recording with no species scores 1 if none is predicted, and otherwise 0. That is what treating
"nocall" as a label gives.
"""

from __future__ import annotations

import numpy as np

from mlsp.scoring.curves import THRESHOLD
from mlsp.scoring.metrics.by_row import MeanOverRows


class RowF1(MeanOverRows):
    """The mean of the recordings' F1, as in BirdCLEF 2021."""

    name = "row_f1"
    title = "Row F1"
    needs_decisions = True

    def by_row(self, truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        predicted, is_judged = scores > THRESHOLD, ~np.isnan(scores).all(axis=1)
        hits, sizes = (truth & predicted).sum(axis=1), truth.sum(axis=1) + predicted.sum(axis=1)
        return np.where(sizes, 2 * hits / np.maximum(sizes, 1), is_judged), is_judged
