"""What a metric is.

Conventions
-----------
``truth`` is boolean and ``scores`` is float, both (recordings, species).

- A score of NaN marks a cell whose truth is unknown. Every metric leaves it out.
- Means over species leave out those for which the metric is undefined.
- A metric with nothing to measure is NaN.
"""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Real
from typing import ClassVar

import numpy as np

from mlsp._plumbing.component import Component
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.plugin_files import blaming
from mlsp.scoring import intervals

DEFAULT_METRIC = "micro_auc"


class Metric(Component):
    """One number for a table of scores. A subclass with a ``name`` can be ranked by.

    It writes ``score``, and sets ``greater_is_better = False`` if it is a loss. A score of NaN
    marks a label that is unknown, which it must leave out. One that reads a score only as above
    0.5 or not may set ``needs_decisions = True``, to have thresholds tuned for it out of fold.

    Parameters
    ----------
    **parameters
        Values for the annotated attributes of the subclass.

    Examples
    --------
    >>> class Brier(mlsp.Metric):
    ...     name = "brier"
    ...     greater_is_better = False
    ...     def score(self, truth, scores):
    ...         return np.nanmean((scores - truth) ** 2)
    >>> float(Brier().score(np.array([[True, False]]), np.array([[0.5, np.nan]])))
    0.25
    """

    family = "metric"
    entry_point = "mlsp.metrics"
    title: ClassVar[str] = ""  # For people to read. By default, the name.
    greater_is_better: ClassVar[bool] = True
    needs_decisions: ClassVar[bool] = False

    def score(self, truth: np.ndarray, scores: np.ndarray) -> float:
        """The metric, for boolean truth and float scores of shape (recordings, species)."""
        raise NotImplementedError(f"{type(self).__name__} has no score method")

    def resampled(self, truth: np.ndarray, scores: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """The metric in each resample. ``draws`` (resamples, recordings) counts each row."""
        drawn = (np.repeat(np.arange(len(truth)), counts.astype(int)) for counts in draws)
        return np.array([self.of(truth[rows], scores[rows]) for rows in drawn])

    def interval(self, value: float, resampled: np.ndarray) -> tuple[float, float]:
        """A 95% interval for a value, or for a change in it, from its resamples."""
        return intervals.interval(resampled)

    def of(self, truth: np.ndarray, scores: np.ndarray) -> float:
        """``score``, with any failure traced to its file."""
        with blaming(self):
            value = self.score(truth, scores)
        if not isinstance(value, Real):
            raise MlspError(f"The metric {self.name!r} must give one number, not {value!r}.")
        return float(value)

    def merit(self, values: np.ndarray | Sequence[float]) -> np.ndarray:
        """Values turned so that the best is the greatest, and an undefined one the least."""
        signed = np.asarray(values, float) * (1 if self.greater_is_better else -1)
        return np.where(np.isnan(signed), -np.inf, signed)

    def __str__(self) -> str:
        return self.title or self.name


def chosen_metric(*choices: str | Metric | None) -> Metric:
    """The first that is given, such as the caller's and then a layout's, or else the default."""
    return Metric.build(next(filter(None, choices), DEFAULT_METRIC))


def mean_of_defined(values: np.ndarray | Sequence[float | np.floating]) -> float:
    """The mean of the values that are not NaN, or NaN if there are none."""
    array = np.asarray(values, float)
    defined = array[~np.isnan(array)]
    return float(defined.mean()) if len(defined) else np.nan
