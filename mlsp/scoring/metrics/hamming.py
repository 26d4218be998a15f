"""Hamming loss. A species is predicted present when its score is above 0.5."""

from __future__ import annotations

import numpy as np

from mlsp.scoring.curves import THRESHOLD
from mlsp.scoring.metrics.by_row import MeanOverRows


class HammingLoss(MeanOverRows):
    """The share of wrong decisions."""

    name = "hamming_loss"
    title = "Hamming loss"
    greater_is_better = False

    def by_row(self, truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return ((scores > THRESHOLD) != truth).sum(axis=1), (~np.isnan(scores)).sum(axis=1)
