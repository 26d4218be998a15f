"""What a model must do."""

from __future__ import annotations

import functools
import logging
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from mlsp._plumbing.component import Component
from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.plugin_files import FEATURES_ENTRY_POINT, blaming
from mlsp.plugin.inputs import Inputs, is_named
from mlsp.scoring.splits import held_out, make_folds

log = logging.getLogger("mlsp")

LOG_FLOOR = 0.003  # Added before a logarithm, so that one score of 0 cannot overrule the rest.
_INNER_FOLDS = 5
_ROUNDING = 1e-4


class Model(Component):
    """Scores each species in each recording from 0 to 1. A subclass with a ``name`` is registered.

    It writes ``learn`` and ``infer``, and keeps what it learned in attributes ending in ``_``. With
    nothing to learn from, neither is called, and each species scores its frequency.

    Parameters
    ----------
    features : tuple of str, optional
        The feature sets that the model sees. By default, all.
    **parameters
        Values for the annotated attributes of the subclass.

    Examples
    --------
    >>> class Centroids(mlsp.Model):
    ...     name = "centroids"
    ...     def learn(self, inputs, labels):
    ...         self.centres_ = labels.T @ inputs.matrix() / (labels.sum(axis=0)[:, None] + 1e-9)
    ...     def infer(self, inputs):
    ...         distances = np.linalg.norm(inputs.matrix()[:, None] - self.centres_, axis=2)
    ...         return 1 / (1 + distances)
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> mlsp.cross_validate(data, model=Centroids(), features="texture").predictions.shape
    (8, 19)
    """

    family = "model"
    entry_point = FEATURES_ENTRY_POINT
    # What the model reads from recordings itself, in place of features: "audio" or "bags".
    reads: ClassVar[str | None] = None
    # Whether a fit is long and uses one core, so that folds are better fitted side by side.
    fits_on_one_thread: ClassVar[bool] = False

    features: tuple[str, ...] | None = None

    @classmethod
    def build(cls, spec: Any) -> Self:
        """Also takes a scikit-learn classifier."""
        is_ours = isinstance(spec, Model) or (isinstance(spec, type) and issubclass(spec, Model))
        if not (is_ours or isinstance(spec, str | Mapping)):
            spec = {"name": "estimator", "estimator": spec}
        return super().build(spec)

    def learn(self, inputs: Inputs, labels: np.ndarray) -> None:
        """Learn from boolean labels (recordings, species)."""
        raise NotImplementedError(f"{type(self).__name__} has no learn method")

    def infer(self, inputs: Inputs) -> np.ndarray:
        """Scores (recordings, species), where above 0.5 means present."""
        raise NotImplementedError(f"{type(self).__name__} has no infer method")

    def fit(self, inputs: Inputs, labels: np.ndarray) -> Self:
        """``learn``, from as much of the inputs as the model can use."""
        # Never 0 or 1, even for a species that was not seen.
        self.prior_ = (inputs.count(labels) + 0.5) / (inputs.count(inputs.known_cells(labels)) + 1)
        if inputs.known is not None and not self.handles_unknown():
            complete = inputs.complete_rows()
            if not complete.any():
                raise MlspError(
                    f"The model {self.name!r} learns only from recordings whose labels are all "
                    "known, and there are none. Use the default recipe."
                )
            inputs, labels = inputs.take(complete), labels[complete]
        self.trained_ = self.can_learn_from(inputs) and len(inputs) > 1 and bool(labels.any())
        if self.trained_:
            if inputs.sample_weight is not None and not self.handles_sample_weight():
                _warn_of_ignored_sample_weight(repr(self))
            with blaming(self):
                self.learn(inputs.only(self.features), labels)
        return self

    def predict(self, inputs: Inputs) -> np.ndarray:
        """``infer``, checked and held between 0 and 1."""
        if not (self.trained_ and len(inputs)):
            return np.tile(self.prior_, (len(inputs), 1))
        with blaming(self):
            scores = np.asarray(self.infer(inputs.only(self.features)), float)
        if scores.shape != (len(inputs), len(self.prior_)):
            raise MlspError(
                f"The model {self.name!r} gives scores of the shape {scores.shape}, for "
                f"{len(inputs)} recordings and {len(self.prior_)} species."
            )
        if not self.is_own_code() and (np.abs(scores - 0.5) > 0.5 + _ROUNDING).any():
            raise MlspError(
                f"The model {self.name!r} gives scores from {scores.min():g} to {scores.max():g}. "
                "They must lie from 0 to 1, as after scipy.special.expit."
            )
        return np.clip(scores, 0, 1)

    def handles_unknown(self) -> bool:
        """Whether ``learn`` heeds ``Inputs.known``. If not, it gets only wholly known rows."""
        return bool(self.parts())

    def handles_sample_weight(self) -> bool:
        """Whether ``learn`` heeds ``Inputs.sample_weight``."""
        return bool(self.parts())

    def why_unsaveable(self) -> str | None:
        kept = (name for name in vars(self) if name not in self.parameter_types())
        if strays := [name for name in kept if "_" not in (name[0], name[-1])]:
            return (
                f"The model {self.name!r} keeps {some(strays)}, which would not be saved. End the "
                "names of what it learns in _."
            )
        return super().why_unsaveable()

    def check_runnable(self) -> None:
        """Refuse, before any work, a model that cannot be fitted as it stands."""

    def can_learn_from(self, inputs: Inputs) -> bool:
        """Whether any of what the model uses is there."""
        inputs = inputs.only(self.features)
        if self.parts():
            return any(part.can_learn_from(inputs) for part in self.parts())
        return bool(self.reads or inputs.width)

    def sees(self, name: str) -> bool:
        """Whether a feature set of this name would reach a classifier."""
        if self.features is not None and not is_named(name, self.features):
            return False
        return any(part.sees(name) for part in self.parts()) if self.parts() else not self.reads

    def fit_for_stack(self, inputs: Inputs, labels: np.ndarray) -> np.ndarray:
        """Fit, and return the ``evidence`` that each recording gets when it is held out."""
        folds = make_folds(labels, _INNER_FOLDS, groups=inputs.units(), seed=inputs.seed)
        parts = [
            self.clone().fit(inputs.take(~held), labels[~held]).evidence(inputs.take(held))
            for held in held_out(folds)
        ]
        self.fit(inputs, labels)
        evidence = np.empty((*labels.shape, parts[0].shape[2]))
        evidence[np.argsort(folds, kind="stable")] = np.concatenate(parts)
        return evidence

    def evidence(self, inputs: Inputs) -> np.ndarray:
        """What a stack learns from, on any scale: (recordings, species, kinds)."""
        return np.log(self.predict(inputs) + LOG_FLOOR)[..., None]

    def parts(self) -> list[Model]:
        """The models that this one combines."""
        return [part for part in self._parts() if isinstance(part, Model)]

    def walk(self) -> Iterator[Model]:
        """This model and all those inside it."""
        yield self
        for part in self.parts():
            yield from part.walk()


@functools.cache
def _warn_of_ignored_sample_weight(model: str) -> None:
    log.warning("%s cannot use sample_weight, so to it every row counts alike.", model)
