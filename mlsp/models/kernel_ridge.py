"""Kernel ridge regression for all species at once."""

import math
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
_LARGEST_EXPONENT = 50


class KernelRidge(Model):
    """Ridge regression with the kernel exp(-gamma d² / 2), or a linear one if ``gamma`` is 0.

    Each feature set is scaled to a mean squared length of 1, so that all count equally. With the
    ``cosine`` metric, columns are standardised and then each row is centred and made unit length;
    a set of under 8 columns is only standardised. With ``angle``, rows are only made unit length,
    which suits an embedding. With ``rank``, columns become their ranks.

    Unit length makes pure noise as strong as a call. With ``softness``, a row that is shorter than
    so many median rows stays short, the kernel is exp(gamma x·y) - 1, and a row of zeros scores 0.

    ``within`` names a one-hot set, such as the site: recordings that differ in it are half as
    alike. ``balance`` divides each species' targets by the root of its count, and fits no
    intercept, which suits a stack. Scores are not calibrated until a stack combines them.
    """

    name = "kernel-ridge"

    metric: Literal["cosine", "angle", "rank"] = "cosine"
    gamma: NonNegativeFloat = 2.0
    penalty: Annotated[float, Field(ge=1e-3)] = 0.3
    softness: Annotated[float, Field(ge=0, le=3)] = 0.0
    balance: bool = False
    within: FeatureSetName = None

    def idle_settings(self) -> str | None:
        return (
            "softness does not apply to ranks" if self.softness and self.metric == "rank" else None
        )

    def handles_unknown(self) -> bool:
        return True

    def handles_sample_weight(self) -> bool:
        return True

    def fit_for_stack(self, inputs: Inputs, labels: np.ndarray) -> np.ndarray:
        self.prior_, self.trained_ = labels.mean(axis=0), True
        inputs = inputs.only(self.features)
        solution = self._solve(inputs, labels)
        # A recording matches its own templates perfectly, which no new recording will.
        queries = solution.kernel
        if any(features.origins for features in inputs.sets.values()):
            queries = self._kernel(inputs, self._points(inputs, hide_own=True))
        return solution.held_out(queries, inputs.units())[..., None]

    def evidence(self, inputs: Inputs) -> np.ndarray:
        inputs = inputs.only(self.features)
        scores: np.ndarray = self._kernel(inputs, self._points(inputs)) @ self.coefficients_
        return scores[..., None]

    def learn(self, inputs: Inputs, labels: np.ndarray) -> None:
        self._solve(inputs, labels)

    def infer(self, inputs: Inputs) -> np.ndarray:
        # Squeezed, not clipped, so that the order of scores outside [0, 1] is kept.
        return (1 + np.tanh(_SQUEEZE * (self.as_labels(self.evidence(inputs)) - 0.5))) / 2

    def as_labels(self, evidence: np.ndarray) -> np.ndarray:
        """Evidence on the scale of the labels, where 0 is absent and 1 is present."""
        return np.asarray(evidence[..., 0] * self.target_scale_)

    def _solve(self, inputs: Inputs, labels: np.ndarray) -> RidgeSolution:
        self.scalers_, self.lengths_ = {}, {}
        for name, (values, _) in inputs.sets.items():
            if values.shape[1]:
                scaler = Scaler(kind="rank" if self.metric == "rank" else "standard").fit(values)
                spread = scaler.transform(values).var(axis=0).sum()
                self.scalers_[name], self.lengths_[name] = scaler, float(np.sqrt(spread) or 1)
        if self.softness:
            self.median_lengths_ = {
                name: float(np.median(np.linalg.norm(self._rows(inputs, name, True), axis=1)))
                for name in self.scalers_
            }
        points, landmarks = self._points(inputs), choose_landmarks(labels, inputs.seed)
        self.points_ = points[landmarks]
        self.categories_ = self._categories(inputs)[landmarks]
        counts = np.maximum(inputs.count(labels), 1)
        self.target_scale_ = np.sqrt(counts) if self.balance else np.ones(len(counts))
        targets = labels / self.target_scale_
        if self.balance and not self.softness:
            targets -= inputs.count(targets).sum() / inputs.count(inputs.known_cells(labels)).sum()
        kernel = self._kernel(inputs, points)
        del points  # Solving is when memory peaks.
        solution = RidgeSolution(
            kernel, landmarks, targets, self.penalty, inputs.known, inputs.sample_weight
        )
        self.coefficients_ = solution.coefficients
        return solution

    def _points(self, inputs: Inputs, hide_own: bool = False) -> np.ndarray:
        names = [name for name in self.scalers_ if name != self.within] or list(self.scalers_)
        blocks = []
        for name in names:
            seen = ~inputs.own_columns(name) if hide_own else True
            block = self._rows(inputs, name, seen)
            if self._has_directions(block):
                block /= self._divisors(name, np.linalg.norm(block, axis=1, keepdims=True)) + 1e-9
            blocks.append(block * seen)
        points: np.ndarray = np.hstack(blocks) / np.float32(np.sqrt(len(blocks)))
        return points

    def _rows(self, inputs: Inputs, name: str, seen: np.ndarray | bool) -> np.ndarray:
        """One set's rows, before any are brought to unit length."""
        values = inputs.sets[name].values
        if self.metric == "angle":
            return np.asarray(values * seen, np.float32)
        rows = self.scalers_[name].transform(values)
        if not self._has_directions(rows):
            return (rows - (0.5 if self.metric == "rank" else 0)) / self.lengths_[name]
        rows *= seen
        rows -= rows.mean(axis=1, keepdims=True)
        return rows

    def _has_directions(self, rows: np.ndarray) -> bool:
        is_wide = rows.shape[1] >= _FEWEST_COLUMNS_FOR_COSINE
        return self.metric == "angle" or (self.metric == "cosine" and is_wide)

    def _divisors(self, name: str, lengths: np.ndarray) -> np.ndarray:
        """What brings a median row to unit length."""
        if not self.softness:
            return lengths
        soft = np.hypot(lengths, self.softness * self.median_lengths_[name])
        return np.asarray(soft / math.hypot(1, self.softness))

    def _categories(self, inputs: Inputs) -> np.ndarray:
        return inputs.only([self.within] if self.within else []).matrix()

    def _kernel(self, inputs: Inputs, points: np.ndarray) -> np.ndarray:
        points, landmarks = points.astype(float), self.points_.astype(float)
        kernel: np.ndarray
        if self.gamma and self.softness:
            kernel = self.gamma * points @ landmarks.T
            np.expm1(np.minimum(kernel, _LARGEST_EXPONENT, out=kernel), out=kernel)
            kernel /= math.expm1(min(self.gamma, _LARGEST_EXPONENT))
        elif self.gamma:
            kernel = squared_distances(points, landmarks)
            kernel *= -self.gamma / 2
            np.exp(kernel, out=kernel)
        else:
            kernel = points @ landmarks.T
        if self.categories_.size:
            kernel *= (1 + self._categories(inputs) @ self.categories_.T) / 2
        if not self.balance:
            kernel += 1  # The intercept.
        return kernel
