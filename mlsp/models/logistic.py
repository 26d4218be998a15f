"""Logistic regression on standardised columns."""

import contextlib
import threading
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import BeforeValidator, PositiveFloat
from scipy.special import expit

from mlsp._numeric.scaling import Scaler
from mlsp.models.binary_relevance import BinaryRelevance, SpeciesTask
from mlsp.models.native import PassesThrough, names_of
from mlsp.plugin.inputs import Inputs

# liblinear keeps one random generator for the whole process.
_LIBLINEAR = threading.Lock()
# scikit-learn's own defaults, as get_params gives them, include None and "deprecated".
_Penalty = Annotated[
    Literal["l1", "l2", "elasticnet", "none"],
    BeforeValidator(lambda value: {None: "none", "deprecated": "l2"}.get(value, value)),
]
_L1_RATIOS = {"l2": 0, "none": 0, "elasticnet": 0.5, "l1": 1}
# liblinear penalises the intercept too; scaling it up all but frees it.
_SOLVERS: dict[float, dict[str, Any]] = {0: {}, 1: {"solver": "liblinear", "intercept_scaling": 10}}


class Logistic(BinaryRelevance, PassesThrough):
    """Logistic regression for each species. A smaller ``c`` is a stronger penalty."""

    name = "logistic"
    own_names: ClassVar = {"C": "c"}

    c: PositiveFloat = 0.1
    penalty: _Penalty = "l2"

    @classmethod
    def library_names(cls) -> Mapping[str, str]:
        from sklearn.linear_model import LogisticRegression

        return names_of(LogisticRegression())

    @classmethod
    def in_own_terms(
        cls, changes: Mapping[str, Any], current: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        parameters = super().in_own_terms(changes, current)
        if parameters.get("c") == np.inf:  # No file could hold it.
            parameters |= {"c": cls.c, "penalty": "none"}
        return parameters

    def learn(self, inputs: Inputs, labels: np.ndarray) -> None:
        self.scaler_ = Scaler().fit(inputs.matrix())
        super().learn(inputs, labels)

    def _rows(self, inputs: Inputs) -> np.ndarray:
        return self.scaler_.transform(inputs.matrix())

    def _fit_one(self, task: SpeciesTask) -> np.ndarray:
        native = {key: value for key, value in self.library_settings().items() if value is not None}
        ratio = native.pop("l1_ratio", 0) or _L1_RATIOS[self.penalty]
        settings: dict[str, Any] = {"C": np.inf if self.penalty == "none" else self.c}
        if ratio:
            settings["l1_ratio"] = ratio
        settings |= _SOLVERS.get(ratio, {"solver": "saga"}) | native
        with self.blaming_library_settings():
            return logistic_coefficients(task.rows, task.present, task.sample_weight, **settings)

    def _predict_one(self, fitted: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return logistic_scores(rows, fitted)


def logistic_coefficients(
    rows: np.ndarray, present: np.ndarray, sample_weight: np.ndarray | None, **settings: Any
) -> np.ndarray:
    """The coefficients, then the intercept. ``settings`` are scikit-learn's."""
    from sklearn.linear_model import LogisticRegression

    fitted = LogisticRegression(max_iter=500, random_state=0).set_params(**settings)
    # Before scikit-learn 1.8, l1_ratio is ignored unless a penalty is named as well.
    if getattr(fitted, "penalty", None) == "l2" and fitted.l1_ratio:
        fitted.set_params(penalty="l1" if fitted.l1_ratio == 1 else "elasticnet")
    with _LIBLINEAR if fitted.solver == "liblinear" else contextlib.nullcontext():
        fitted.fit(rows, present.astype(int), sample_weight)
    return np.append(fitted.coef_, fitted.intercept_).astype(float)


def logistic_scores(rows: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """The probabilities under ``logistic_coefficients``."""
    scores: np.ndarray = expit(rows @ coefficients[:-1] + coefficients[-1])
    return scores
