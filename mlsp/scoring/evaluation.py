"""Predictions beside the truth, scored."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mlsp.scoring import metrics
from mlsp.scoring.intervals import RESAMPLES, bootstrap_weights, interval


@dataclass(frozen=True, eq=False)
class Evaluation:
    """``truth`` and ``predictions`` share rows and columns. Intervals resample ``groups`` whole.

    ``truth`` holds ``pd.NA`` where a label is unknown, and no metric counts those cells.
    """

    truth: pd.DataFrame
    predictions: pd.DataFrame
    groups: np.ndarray | None

    @cached_property
    def scores(self) -> dict[str, float]:
        """Every metric, by name."""
        return metrics.all_scores(*judged(self.truth, self.predictions))

    @cached_property
    def per_species(self) -> pd.DataFrame:
        """Each species' count of positives, AUC and average precision."""
        return metrics.per_species(*judged(self.truth, self.predictions))

    @cached_property
    def interval(self) -> tuple[float, float]:
        """A 95% bootstrap interval of the micro-AUC."""
        weights = bootstrap_weights(len(self.truth), self.groups, RESAMPLES, seed=0)
        return interval(metrics.weighted_auc(*self._arrays(), weights))

    def roc_curve(self) -> pd.DataFrame:
        """The pooled ROC curve."""
        return metrics.roc_curve(*self._arrays())

    def _arrays(self) -> tuple[np.ndarray, np.ndarray]:
        present, scores = judged(self.truth, self.predictions)
        return present.to_numpy(), scores.to_numpy(float)


def judged(truth: pd.DataFrame, predictions: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The pair as the metrics take it: booleans, and scores that are NaN where truth is unknown."""
    return truth.fillna(False).astype(bool), predictions.mask(truth.isna().to_numpy())
