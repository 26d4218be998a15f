"""Hamming loss. A species is predicted present when its score is above 0.5."""

from __future__ import annotations

import numpy as np

from mlsp.scoring.curves import THRESHOLD, known_cells
from mlsp.scoring.metrics.base import Metric, mean_of_defined


class HammingLoss(Metric):
    """The share of wrong decisions."""

    name = "hamming_loss"
    title = "Hamming loss"
    greater_is_better = False

    def score(self, truth: np.ndarray, scores: np.ndarray) -> float:
        return hamming_loss(truth, scores)


def hamming_loss(truth: np.ndarray, scores: np.ndarray) -> float:
    """The share of wrong decisions."""
    truth, scores = known_cells(truth, scores)
    return mean_of_defined((scores > THRESHOLD) != truth)
