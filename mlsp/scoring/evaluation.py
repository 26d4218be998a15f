"""Predictions beside the truth, scored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit

from mlsp._plumbing.display import Shown
from mlsp.scoring.curves import roc_curve
from mlsp.scoring.decisions import as_judged, log_odds, tuned_thresholds
from mlsp.scoring.intervals import RESAMPLES, bootstrap_draws
from mlsp.scoring.metrics.auc import micro_auc
from mlsp.scoring.metrics.average_precision import average_precision
from mlsp.scoring.metrics.base import Metric, chosen_metric


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Shown):
    """``truth`` and ``predictions`` share rows and columns. Intervals resample ``groups`` whole.

    ``truth`` holds ``pd.NA`` where a label is unknown, and no metric counts those cells.
    """

    truth: pd.DataFrame
    predictions: pd.DataFrame
    groups: np.ndarray | None
    metric: Metric = field(default_factory=chosen_metric, kw_only=True)

    @cached_property
    def scores(self) -> dict[str, float]:
        """Every built-in metric, and the chosen one, by name."""
        metrics = {name: kind() for name, kind in Metric.registry.items() if kind.is_own_code()}
        metrics[self.metric.name] = self.metric
        return {name: metric.of(*self.arrays_for(metric)) for name, metric in metrics.items()}

    @cached_property
    def value(self) -> float:
        """The chosen metric alone."""
        return self.metric.of(*self.arrays_for(self.metric))

    @cached_property
    def per_species(self) -> pd.DataFrame:
        """Each species' count of positives, AUC and average precision."""
        truth, scores = self.arrays
        columns = zip(self.truth.columns, truth.T, scores.T, strict=True)
        rows = [(name, y.sum(), micro_auc(y, s), average_precision(y, s)) for name, y, s in columns]
        return pd.DataFrame(rows, columns=["species", "positives", "auc", "average_precision"])

    @cached_property
    def interval(self) -> tuple[float, float]:
        """A 95% bootstrap interval of the chosen metric."""
        draws = bootstrap_draws(len(self.truth), self.groups, RESAMPLES, seed=0)
        resampled = self.metric.resampled(*self.arrays_for(self.metric), draws)
        return self.metric.interval(self.value, resampled)

    def arrays_for(self, metric: Metric) -> tuple[np.ndarray, np.ndarray]:
        """The truth and the scores, as a metric is given them."""
        return self.arrays

    def roc_curve(self) -> pd.DataFrame:
        """The pooled ROC curve."""
        return roc_curve(*self.arrays)

    def headline(self) -> str:
        """The chosen metric and its interval, in a sentence."""
        low, high = self.interval
        return f"{self.metric} {self.value:.4f}, with a 95% interval of {low:.4f} to {high:.4f}."

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        return self.headline(), [pd.DataFrame([self.scores], ["score"]), self.per_species]

    @cached_property
    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """The truth, and the scores with NaN where it is unknown."""
        present, scores = judged(self.truth, self.predictions)
        return present.to_numpy(bool), scores.to_numpy(float)


@dataclass(frozen=True, eq=False, repr=False)
class OutOfFold(Evaluation):
    """Each row was predicted by a model that was fitted without its fold.

    ``is_soundscape`` marks the labelled windows that are like those of a contest's test. Where the
    rows are whole recordings and the test's are not, ``window_shift`` is how much lower a window's
    log-odds usually are than those of its recording, which gets the best of many.
    """

    folds: pd.Series
    is_soundscape: np.ndarray
    window_shift: float = field(default=0.0, kw_only=True)

    def arrays_for(self, metric: Metric) -> tuple[np.ndarray, np.ndarray]:
        truth, scores = self.arrays
        return truth, as_judged(metric, truth, scores, self.folds.to_numpy())

    def on_soundscapes(self) -> OutOfFold:
        """Just the labelled soundscapes' rows, or if there are none, all the rows."""
        rows = self.is_soundscape if self.is_soundscape.any() else slice(None)
        return OutOfFold(
            self.truth[rows],
            self.predictions[rows],
            None if self.groups is None else self.groups[rows],
            self.folds[rows],
            self.is_soundscape[rows],
            metric=self.metric,
        )

    def thresholds(self) -> pd.Series:
        """Each species' threshold that is best for the metric, on the rows most like the test."""
        tuned = tuned_thresholds(self.metric, *self.on_soundscapes().arrays)
        if self.window_shift and not self.is_soundscape.any():
            tuned = expit(log_odds(tuned) - self.window_shift)
        return pd.Series(tuned, self.truth.columns)


def paired_table(results: Sequence[Evaluation], against: int = 0) -> pd.DataFrame:
    """Each result's score, and its change from one of them, on the same resamples of their rows."""
    first = results[0]
    draws = bootstrap_draws(len(first.truth), first.groups, RESAMPLES, seed=0)
    resampled = [first.metric.resampled(*each.arrays_for(first.metric), draws) for each in results]
    rows = []
    for each, values in zip(results, resampled, strict=True):
        change = each.value - results[against].value
        rows.append(
            (each.value, change, *first.metric.interval(change, values - resampled[against]))
        )
    return pd.DataFrame(rows, columns=["score", "change", "change_low", "change_high"])


def judged(truth: pd.DataFrame, predictions: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The pair as the metrics take it: booleans, and scores that are NaN where truth is unknown."""
    return truth.fillna(False).astype(bool), predictions.mask(truth.isna().to_numpy())
