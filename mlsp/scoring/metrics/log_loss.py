"""Log loss, in nats. No score counts as nearer to 0 or 1 than 1e-15."""

from __future__ import annotations

import numpy as np

from mlsp.scoring.metrics.by_row import MeanOverRows

_LEAST_CHANCE = 1e-15


class LogLoss(MeanOverRows):
    """The mean binary cross-entropy of all recordings and species."""

    name = "log_loss"
    title = "Log loss"
    greater_is_better = False

    def by_row(self, truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chances = np.maximum(np.where(truth, scores, 1 - scores), _LEAST_CHANCE)
        return np.nansum(-np.log(chances), axis=1), (~np.isnan(scores)).sum(axis=1)
