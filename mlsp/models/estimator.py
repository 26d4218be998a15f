"""Any scikit-learn classifier or pipeline as the model."""

from __future__ import annotations

import contextlib
import warnings
from typing import Any

import numpy as np
from scipy.special import expit

from mlsp._plumbing.errors import MlspError
from mlsp.models.binary_relevance import BinaryRelevance, SpeciesTask
from mlsp.plugin.base import Plugin
from mlsp.plugin.inputs import Inputs

_SCORING_METHODS = ("predict_proba", "decision_function", "predict")
_BUILT_IN_TWINS = {
    "RandomForestClassifier": "random-forest",
    "ExtraTreesClassifier": "extra-trees",
    "LGBMClassifier": "lightgbm",
    "LogisticRegression": "logistic",
    "KNeighborsClassifier": "knn",
}


class Estimator(BinaryRelevance):
    """A classifier that takes many labels gets them all. Any other is cloned for each species.

    A record holds only its description, as text.
    """

    name = "estimator"

    estimator: Any

    def validate(self) -> str | None:
        if isinstance(self.estimator, str):
            return None
        if isinstance(self.estimator, type):
            return f"give an object, as in {self.estimator.__name__}(), and not its class"
        final = self._final_step()
        can_predict = any(hasattr(type(final), method) for method in _SCORING_METHODS)
        if not (hasattr(self.estimator, "fit") and hasattr(final, "get_params") and can_predict):
            return f"{type(final).__name__} is not a scikit-learn classifier"
        if any(isinstance(part, Plugin) for part in self.estimator.get_params().values()):
            return (
                "a plugin reads audio, so it can only be the first step of the outermost pipeline. "
                "Give it in features=, or run your search in scikit-learn with cv=mlsp.Folds(data)"
            )
        tags = _tags(final)
        if tags is not None and tags.estimator_type not in (None, "classifier"):
            return f"{type(final).__name__} is a {tags.estimator_type}, not a classifier"
        return None

    def is_built_in(self) -> bool:
        return False

    def why_unsaveable(self) -> str:
        kind = type(self._final_step()).__name__
        twin = _BUILT_IN_TWINS.get(kind)
        advice = (
            f'model={{"name": "{twin}", ...}} takes its parameters, and can be saved.'
            if twin
            else f"These can be saved: {', '.join(_BUILT_IN_TWINS.values())}."
        )
        return (
            f"A {kind} cannot be saved without pickle, which mlsp never uses, since opening a "
            f"pickle runs code. {advice}"
        )

    def check_runnable(self) -> None:
        if isinstance(self.estimator, str):
            raise MlspError(
                f"This record was made with {self.estimator}, which a file cannot hold. Pass the "
                "same again from Python, as model=."
            )

    def handles_sample_weight(self) -> bool:
        from sklearn.utils.validation import has_fit_parameter

        return bool(has_fit_parameter(self._final_step(), "sample_weight"))

    def learn(self, inputs: Inputs, labels: np.ndarray) -> None:
        self.joint_ = None
        self.varying_ = labels.any(axis=0) & ~labels.all(axis=0)
        is_plain = inputs.known is None and self.select is None and self.varying_.sum() > 1
        if is_plain and (self._takes_many_labels() or self._needs_many_labels()):
            present, seed = labels[:, self.varying_], (inputs.seed,)
            task = SpeciesTask(inputs.matrix(), present, inputs.sample_weight, seed, inputs.units())
            # An earlier step of a pipeline, or a search's scorer, may still take only one.
            with contextlib.suppress(MlspError), warnings.catch_warnings(action="ignore"):
                self.joint_ = self._fit_one(task)
                return
        super().learn(inputs, labels)

    def infer(self, inputs: Inputs) -> np.ndarray:
        if self.joint_ is None:
            return super().infer(inputs)
        scores = np.tile(self.prior_, (len(inputs), 1))
        found = self._scores(self.joint_, inputs.matrix())
        scores[:, self.varying_] = found
        return scores

    def _fit_one(self, task: SpeciesTask) -> Any:
        from sklearn.base import clone

        fitted = clone(self.estimator)
        unseeded = [
            key
            for key, value in fitted.get_params().items()
            if key.rpartition("__")[2] == "random_state" and value is None
        ]
        fitted.set_params(**dict.fromkeys(unseeded, task.seed[0] % 2**31))
        extras: dict[str, np.ndarray | None] = {}
        if task.sample_weight is not None and self.handles_sample_weight():
            extras[self._path_to_final_step() + "sample_weight"] = task.sample_weight
        if hasattr(getattr(self._final_step(), "cv", None), "split") and self._is_a_search():
            extras[self._path_to_final_step() + "groups"] = task.units
        present = task.present.astype(int)
        if self._needs_many_labels():
            present = present.reshape(len(present), -1)
        try:
            fitted.fit(task.rows, present, **extras)
        except (ValueError, TypeError, IndexError) as error:
            rows = f"{len(task.rows)} recordings"
            if task.present.ndim == 1:
                rows += f", of which {task.present.sum()} hold the species"
            raise MlspError(f"{self!r} failed on {rows}: {error}") from error
        return fitted

    def _predict_one(self, fitted: Any, rows: np.ndarray) -> np.ndarray:
        found = self._scores(fitted, rows)
        return found[:, -1] if found.ndim == 2 else found

    def _scores(self, fitted: Any, rows: np.ndarray) -> np.ndarray:
        method = next(method for method in _SCORING_METHODS if hasattr(fitted, method))
        with warnings.catch_warnings():
            # LightGBM invents names for the columns as it trains, and then misses them.
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            found = getattr(fitted, method)(rows)
        if isinstance(found, list):  # Each species has both classes' probabilities.
            found = np.column_stack([both[:, -1] for both in found])
        scores = np.asarray(found.toarray() if hasattr(found, "toarray") else found, float)
        return np.asarray(expit(scores)) if method == "decision_function" else scores

    def _is_a_search(self) -> bool:
        from sklearn.model_selection import GridSearchCV, RandomizedSearchCV

        return isinstance(self._final_step(), GridSearchCV | RandomizedSearchCV)

    def _takes_many_labels(self) -> bool:
        tags = _tags(self._final_step())
        return bool(tags and tags.classifier_tags and tags.classifier_tags.multi_label)

    def _needs_many_labels(self) -> bool:
        tags = _tags(self._final_step())
        return bool(tags and not tags.target_tags.single_output)

    def _final_step(self) -> Any:
        final = self.estimator
        while hasattr(final, "steps"):
            final = final.steps[-1][1]
        return final

    def _path_to_final_step(self) -> str:
        path, final = "", self.estimator
        while hasattr(final, "steps"):
            name, final = final.steps[-1]
            path += f"{name}__"
        return path

    def __repr__(self) -> str:
        return " ".join(str(self.estimator).split())


def _tags(estimator: Any) -> Any:
    """scikit-learn's tags, or None for an estimator that has none."""
    try:
        return estimator.__sklearn_tags__()
    except AttributeError:
        return None
