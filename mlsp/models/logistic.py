"""Logistic regression on standardised columns."""

import contextlib
import threading
from typing import Literal

import numpy as np
from pydantic import PositiveFloat
from scipy.special import expit

from mlsp.models.base import Inputs
from mlsp.models.binary_relevance import BinaryRelevance
from mlsp.scaling import Scaler

# liblinear keeps one random generator for the whole process.
_LIBLINEAR = threading.Lock()


class Logistic(BinaryRelevance):
    """Logistic regression for each species. A smaller ``c`` is a stronger penalty."""

    name = "logistic"

    c: PositiveFloat = 0.1
    penalty: Literal["l1", "l2"] = "l2"

    def _fit(self, inputs: Inputs, labels: np.ndarray) -> None:
        self.scaler_ = Scaler().fit(inputs.matrix())
        super()._fit(inputs, labels)

    def _rows(self, inputs: Inputs) -> np.ndarray:
        return self.scaler_.transform(inputs.matrix())

    def _fit_one(self, rows: np.ndarray, present: np.ndarray, seed: tuple[int, int]) -> np.ndarray:
        return logistic_weights(rows, present, self.c, sparse=self.penalty == "l1")

    def _predict_one(self, fitted: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return logistic_scores(rows, fitted)


def logistic_weights(
    rows: np.ndarray, present: np.ndarray, c: float, *, sparse: bool = False
) -> np.ndarray:
    """The coefficients, then the intercept."""
    from sklearn.linear_model import LogisticRegression

    # liblinear penalises the intercept too; scaling it up all but frees it.
    l1 = {"l1_ratio": 1, "solver": "liblinear", "intercept_scaling": 10, "random_state": 0}
    with _LIBLINEAR if sparse else contextlib.nullcontext():
        fitted = LogisticRegression(C=c, max_iter=500, **(l1 if sparse else {})).fit(rows, present)
    return np.append(fitted.coef_, fitted.intercept_).astype(float)


def logistic_scores(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The probabilities under ``logistic_weights``."""
    scores: np.ndarray = expit(rows @ weights[:-1] + weights[-1])
    return scores
