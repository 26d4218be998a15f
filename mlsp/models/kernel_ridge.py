"""Kernel ridge regression for all species at once."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat

from mlsp._numeric.scaling import Scaler, squared_distances
from mlsp._plumbing.roles import FeatureSetName
from mlsp.models.base import Model
from mlsp.models.ridge_solver import RidgeSolution, choose_landmarks
from mlsp.plugin.inputs import Inputs

_FEWEST_COLUMNS_FOR_COSINE = 8
_SQUEEZE = 3


class KernelRidge(Model):
    """Ridge regression with the kernel exp(-gamma d² / 2), or a linear one if ``gamma`` is 0.

    Each feature set is scaled to a mean squared length of 1, so that all count equally. With the
    ``cosine`` metric, columns are standardised and then each row is centred and made unit length;
    a set of under 8 columns is only standardised. With ``rank``, columns become their ranks.

    ``within`` names a one-hot set, such as the site: recordings that differ in it are half as
    alike. ``balance`` divides each species' targets by the root of its count, and fits no
    intercept, which suits a stack. Scores are not calibrated until a stack combines them.
    """

    name = "kernel-ridge"

    metric: Literal["cosine", "rank"] = "cosine"
    gamma: NonNegativeFloat = 2.0
    penalty: Annotated[float, Field(ge=1e-3)] = 0.3
    balance: bool = False
    within: FeatureSetName = None

    def handles_unknown(self) -> bool:
        return True

    def handles_sample_weight(self) -> bool:
        return True

    def fit_for_stack(self, inputs: Inputs, labels: np.ndarray) -> np.ndarray:
        self.prior_, self.trained_ = labels.mean(axis=0), True
        inputs = inputs.only(self.features)
        solution = self._solve(inputs, labels)
        # A recording matches its own templates perfectly, which no new recording will.
        own = any(features.origins for features in inputs.sets.values())
        queries = self._kernel(inputs, hide_own=True) if own else solution.kernel
        return solution.held_out(queries, inputs.units())[..., None]

    def evidence(self, inputs: Inputs) -> np.ndarray:
        scores: np.ndarray = self._kernel(inputs.only(self.features)) @ self.coefficients_
        return scores[..., None]

    def learn(self, inputs: Inputs, labels: np.ndarray) -> None:
        self._solve(inputs, labels)

    def infer(self, inputs: Inputs) -> np.ndarray:
        scores = self.evidence(inputs)[..., 0]
        # Squeezed, not clipped, so that the order of scores outside [0, 1] is kept.
        return (1 + np.tanh(_SQUEEZE * (scores * self.target_scale_ - 0.5))) / 2

    def _solve(self, inputs: Inputs, labels: np.ndarray) -> RidgeSolution:
        self.scalers_, self.lengths_ = {}, {}
        for name, (values, _) in inputs.sets.items():
            if values.shape[1]:
                scaler = Scaler(kind="rank" if self.metric == "rank" else "standard").fit(values)
                spread = scaler.transform(values).var(axis=0).sum()
                self.scalers_[name], self.lengths_[name] = scaler, float(np.sqrt(spread) or 1)
        landmarks = choose_landmarks(labels, inputs.seed)
        self.points_ = self._points(inputs)[landmarks]
        self.categories_ = self._categories(inputs)[landmarks]
        counts = np.maximum(inputs.count(labels), 1)
        self.target_scale_ = np.sqrt(counts) if self.balance else np.ones(len(counts))
        targets = labels / self.target_scale_
        if self.balance:
            targets -= inputs.count(targets).sum() / inputs.count(inputs.known_cells(labels)).sum()
        solution = RidgeSolution(
            self._kernel(inputs),
            landmarks,
            targets,
            self.penalty,
            inputs.known,
            inputs.sample_weight,
        )
        self.coefficients_ = solution.coefficients
        return solution

    def _points(self, inputs: Inputs, hide_own: bool = False) -> np.ndarray:
        names = [name for name in self.scalers_ if name != self.within] or list(self.scalers_)
        blocks = []
        for name in names:
            block = self.scalers_[name].transform(inputs.sets[name].values)
            seen = ~inputs.own_columns(name) if hide_own else True
            if self.metric == "cosine" and block.shape[1] >= _FEWEST_COLUMNS_FOR_COSINE:
                block *= seen
                block -= block.mean(axis=1, keepdims=True)
                block /= np.linalg.norm(block, axis=1, keepdims=True) + 1e-9
            else:
                block = (block - (0.5 if self.metric == "rank" else 0)) / self.lengths_[name]
            blocks.append(block * seen)
        points: np.ndarray = np.hstack(blocks) / np.float32(np.sqrt(len(blocks)))
        return points

    def _categories(self, inputs: Inputs) -> np.ndarray:
        return inputs.only([self.within] if self.within else []).matrix()

    def _kernel(self, inputs: Inputs, hide_own: bool = False) -> np.ndarray:
        points, landmarks = self._points(inputs, hide_own).astype(float), self.points_.astype(float)
        kernel: np.ndarray
        if self.gamma:
            kernel = np.exp(-self.gamma / 2 * squared_distances(points, landmarks))
        else:
            kernel = points @ landmarks.T
        if self.categories_.size:
            kernel *= (1 + self._categories(inputs) @ self.categories_.T) / 2
        if not self.balance:
            kernel += 1  # The intercept.
        return kernel
