"""Logistic regression on standardised columns."""

import contextlib
import threading
from collections.abc import Mapping
from numbers import Real
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import BeforeValidator, PositiveFloat
from scipy.special import expit

from mlsp._numeric.scaling import Scaler
from mlsp._plumbing.errors import MlspError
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
_SOLVERS: dict[float, dict[str, Any]] = {0: {}, 1: {"solver": "liblinear"}}
_LIBLINEAR_SCALE = 10  # It penalises the intercept too. Shrinking the columns all but frees that.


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
        # scikit-learn 1.10 has alpha, which is 1 / C, and leaves C as "deprecated".
        changes = {k: v for k, v in changes.items() if (k, v) != ("C", "deprecated")}
        if isinstance(changes.get("alpha"), Real):
            alpha = changes.pop("alpha")
            if "c" in changes:
                raise MlspError("model 'logistic': alpha is 1 / c. Give one of them.")
            changes.setdefault("C", 1 / alpha if alpha else np.inf)  # There too, a given C wins.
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
        given = self.library_settings().items()
        native = {key: value for key, value in given if value not in (None, "deprecated")}
        ratio = native.pop("l1_ratio", 0) or _L1_RATIOS[self.penalty]
        if native.get("solver") == "auto":
            del native["solver"]
        settings = _SOLVERS.get(ratio, {"solver": "saga"}) | native
        is_scaled = ratio == 1 and settings["solver"] == "liblinear"
        scale = _LIBLINEAR_SCALE if is_scaled and "intercept_scaling" not in native else 1
        settings["C"] = np.inf if self.penalty == "none" else self.c * scale
        if ratio:
            settings["l1_ratio"] = ratio
        with self.blaming_library_settings():
            rows = task.rows if scale == 1 else task.rows / scale
            fitted = logistic_coefficients(rows, task.present, task.sample_weight, **settings)
        return np.append(fitted[:-1] / scale, fitted[-1])

    def _predict_one(self, fitted: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return logistic_scores(rows, fitted)


def logistic_coefficients(
    rows: np.ndarray, present: np.ndarray, sample_weight: np.ndarray | None, **settings: Any
) -> np.ndarray:
    """The coefficients, then the intercept. ``settings`` are scikit-learn's."""
    from sklearn.linear_model import LogisticRegression

    fitted = LogisticRegression(max_iter=500, random_state=0)
    if hasattr(fitted, "alpha"):  # From scikit-learn 1.10.
        settings["alpha"] = 1 / settings.pop("C")
    fitted.set_params(**settings)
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
