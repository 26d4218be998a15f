"""Kernel ridge on whole bags, with evidence from their best instances."""

import numpy as np
from pydantic import PositiveFloat

from mlsp._numeric.scaling import squared_distances
from mlsp._numeric.units import rows_by_unit
from mlsp._plumbing.parallel import parallel_map
from mlsp.bags.scaled import split_bags
from mlsp.models.base import Model
from mlsp.models.instance_space import InstanceSpace
from mlsp.models.ridge_solver import RidgeSolution, choose_landmarks
from mlsp.plugin.inputs import Inputs

_FARTHEST = 2.0
_BAG_PENALTY, _INSTANCE_PENALTY = 0.03, 0.1
_PAIRS_AT_ONCE = 2**22


class BagKernel(Model):
    """Ridge regression on the set kernel: the normalised sum of exp(-gamma d²) over instance pairs.

    Instance features are ranked, then weighted by their importance to trees that predict each
    instance's bag labels. An empty bag is like other empty bags, and unlike the rest.

    To a stack it also offers the best and the mean instance score, the best and the mean margin
    between the nearest instance in a bag with the species and in one without, and the bag's size.
    """

    name = "bag-kernel"
    reads = "bags"

    gamma: PositiveFloat = 2.5

    def handles_sample_weight(self) -> bool:
        return True

    def fit_for_stack(self, inputs: Inputs, labels: np.ndarray) -> np.ndarray:
        if inputs.known is not None:
            return super().fit_for_stack(inputs, labels)
        self.prior_, self.trained_ = labels.mean(axis=0), True
        raw = [recording.instances() for recording in inputs.recordings]
        space = InstanceSpace.learnt(raw, labels, inputs.seed)
        self.ranks_, self.standard_, self.feature_scales_ = space
        bags, units = self._embed(raw), inputs.units()
        landmarks = choose_landmarks(labels, inputs.seed)
        self.instances_ = np.vstack([bags[row] for row in landmarks])
        self.sizes_ = np.array([len(bags[row]) for row in landmarks])
        self.norms_ = np.array([self._norm(bags[row]) for row in landmarks], np.float32)
        self.labels_ = labels[landmarks]
        compared = parallel_map(
            lambda row: self._compare(bags[row], units[landmarks] == units[row]), range(len(bags))
        )
        kernel = np.array([row for row, _, _ in compared])
        whole, parts = (
            RidgeSolution(
                each, landmarks, labels.astype(float), penalty, None, inputs.sample_weight
            )
            for each, penalty in ((_sharpened(kernel), _BAG_PENALTY), (kernel, _INSTANCE_PENALTY))
        )
        self.bag_coefficients_, self.instance_coefficients_ = whole.coefficients, parts.coefficients
        scores = whole.held_out(_sharpened(kernel), units)
        evidence = {}
        for rows in rows_by_unit(units):
            similar = np.vstack([compared[row][1] for row in rows])
            held_out = similar @ parts.coefficients + parts.without(rows, similar)
            for row, own in zip(
                rows, split_bags(held_out, [len(bags[r]) for r in rows]), strict=True
            ):
                evidence[row] = _pooled(scores[row], own, compared[row][2])
        return np.array([evidence[row] for row in range(len(bags))])

    def evidence(self, inputs: Inputs) -> np.ndarray:
        def of(bag: np.ndarray) -> np.ndarray:
            row, similar, margins = self._compare(bag, np.zeros(len(self.sizes_), bool))
            scores = _sharpened(row) @ self.bag_coefficients_
            return _pooled(scores, similar @ self.instance_coefficients_, margins)

        return np.array(parallel_map(of, self._embed([r.instances() for r in inputs.recordings])))

    def learn(self, inputs: Inputs, labels: np.ndarray) -> None:
        self.fit_for_stack(inputs, labels)

    def infer(self, inputs: Inputs) -> np.ndarray:
        return self.evidence(inputs)[..., 0]

    def _embed(self, bags: list[np.ndarray]) -> list[np.ndarray]:
        return InstanceSpace(self.ranks_, self.standard_, self.feature_scales_).placed(bags)

    def _norm(self, bag: np.ndarray) -> float:
        return float(np.sqrt(np.exp(-self.gamma * squared_distances(bag, bag)).sum()) or 1)

    def _compare(self, bag: np.ndarray, hidden: np.ndarray) -> tuple[np.ndarray, ...]:
        """The bag's kernel with each landmark, each instance's share of it, and their margins.

        The margins ignore the ``hidden`` landmarks.
        """
        filled = self.sizes_ > 0
        starts = (np.cumsum(self.sizes_) - self.sizes_)[filled]
        similar = np.zeros((len(bag), len(filled)), np.float32)
        nearest = np.full(similar.shape, _FARTHEST**2, np.float32)
        step = max(_PAIRS_AT_ONCE // max(len(self.instances_), 1), 1)
        firsts = range(0, len(bag), step) if filled.any() else []
        for first in firsts:
            part = slice(first, first + step)
            squares = squared_distances(bag[part], self.instances_)
            nearest[part, filled] = np.minimum.reduceat(squares, starts, axis=1)
            squares *= -self.gamma
            similar[part, filled] = np.add.reduceat(np.exp(squares, out=squares), starts, axis=1)
        similar /= self.norms_
        nearest = np.sqrt(nearest.T[~hidden])
        margins = [
            nearest[~present].min(axis=0, initial=_FARTHEST)
            - nearest[present].min(axis=0, initial=_FARTHEST)
            for present in self.labels_[~hidden].T
        ]
        if len(bag):
            row = similar.sum(axis=0, dtype=float) / self._norm(bag)
        else:
            row = np.where(filled, 0.0, 1.0)
        return row, similar, np.transpose(margins)


def _sharpened(kernel: np.ndarray) -> np.ndarray:
    sharpened: np.ndarray = np.exp(kernel - 1) + 1
    return sharpened


def _pooled(scores: np.ndarray, instance_scores: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """One bag's evidence: (species, 7)."""
    size = len(instance_scores)
    pools = [
        pool(values, axis=0) if size else 0
        for values in (instance_scores, margins)
        for pool in (np.max, np.mean)
    ]
    return np.stack(np.broadcast_arrays(scores, *pools, np.log1p(size), size == 0), axis=1)
