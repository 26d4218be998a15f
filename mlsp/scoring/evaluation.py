"""Predictions beside the truth, scored."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mlsp.scoring import metrics
from mlsp.scoring.intervals import RESAMPLES, bootstrap_weights, interval


@dataclass(frozen=True, eq=False)
class Evaluation:
    """``truth`` and ``predictions`` share rows and columns. Intervals resample ``groups`` whole."""

    truth: pd.DataFrame
    predictions: pd.DataFrame
    groups: np.ndarray | None

    @cached_property
    def scores(self) -> dict[str, float]:
        """Every metric, by name."""
        return metrics.all_scores(self.truth, self.predictions)

    @cached_property
    def per_species(self) -> pd.DataFrame:
        """Each species' count of positives, AUC and average precision."""
        return metrics.per_species(self.truth, self.predictions)

    @cached_property
    def interval(self) -> tuple[float, float]:
        """A 95% bootstrap interval of the micro-AUC."""
        weights = bootstrap_weights(len(self.truth), self.groups, RESAMPLES, seed=0)
        return interval(metrics.weighted_auc(*self._arrays(), weights))

    def roc_curve(self) -> pd.DataFrame:
        """The pooled ROC curve."""
        return metrics.roc_curve(*self._arrays())

    def _arrays(self) -> tuple[np.ndarray, np.ndarray]:
        return self.truth.to_numpy(bool), self.predictions.to_numpy(float)
