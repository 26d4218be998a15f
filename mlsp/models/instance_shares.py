"""Learning which instance is which species, from the labels of whole bags.

A ridge regression and a guess at each instance's species take turns. Each guess comes from a fit
without its own bag, so a mistake cannot confirm itself. It is held to the bag's labels, each of
which must get its share of the instances, or else the commonest species would take them all.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from mlsp._numeric.units import rows_by_unit

_ROUNDS, _BALANCING_STEPS = 5, 5
_SHARPNESS = 12.0
_BACKGROUND = 0.3  # The share that is due to no species, where each of a bag's labels is due 1.
_LEAST_PRIOR = 1e-4


class Bags(NamedTuple):
    """What is known of the instances. ``owners`` are the numbers of their bags, in rising order.

    ``present`` is (bags, species). ``possible`` is (instances, species), and rules out the rest.
    """

    owners: np.ndarray
    present: np.ndarray
    possible: np.ndarray


class InstanceFit(NamedTuple):
    """The last column of each is for instances of no species.

    Features times ``coefficients`` estimate an instance's share of each species. ``held_out`` is
    that estimate for the training instances, from a fit without their bags.
    """

    coefficients: np.ndarray
    held_out: np.ndarray


def fit_instances(features: np.ndarray, bags: Bags, penalty: float) -> InstanceFit:
    """Estimates are divided by the root of each species' prior, so that rare ones can compete."""
    ridge = _BagRidge(features, bags.owners, penalty)
    possible = np.column_stack([bags.possible, np.ones(len(features), bool)])
    due = np.column_stack([bags.present, np.full(len(bags.present), _BACKGROUND)])[bags.owners]
    due = (due * possible).astype(np.float32)
    shares = due = due / due.sum(axis=1, keepdims=True)
    for _ in range(_ROUNDS):
        priors = shares.mean(axis=0) + _LEAST_PRIOR
        fit = ridge.fit(shares / np.sqrt(priors / priors.mean()))
        shares = _balanced(_chances(fit.held_out, possible), due, bags.owners)
    return fit


def _chances(estimates: np.ndarray, possible: np.ndarray) -> np.ndarray:
    """Each row's estimates as probabilities, among what is possible."""
    return np.asarray(softmax(np.where(possible, _SHARPNESS * estimates, -np.inf), axis=1))


def _balanced(shares: np.ndarray, due: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Raise each species that has less than its due in a bag, as Sinkhorn's scaling does."""
    is_first = np.diff(owners, prepend=-1) > 0
    firsts, bag_of = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    wanted = np.add.reduceat(due, firsts)
    for _ in range(_BALANCING_STEPS):
        shares *= np.maximum(wanted / (np.add.reduceat(shares, firsts) + 1e-9), 1)[bag_of]
        shares /= shares.sum(axis=1, keepdims=True)
    return shares


class _BagRidge:
    """A ridge on fixed features, for one set of targets after another."""

    def __init__(self, features: np.ndarray, owners: np.ndarray, penalty: float) -> None:
        self.features, self.bags = features, rows_by_unit(owners)
        gram = features.T @ features + np.float32(penalty) * np.eye(features.shape[1], dtype="f")
        self.solved = features @ np.linalg.inv(gram)
        self.corrections = [
            np.linalg.inv(np.eye(len(rows), dtype="f") - features[rows] @ self.solved[rows].T)
            for rows in self.bags
        ]

    def fit(self, targets: np.ndarray) -> InstanceFit:
        coefficients = self.solved.T @ targets
        errors = targets - self.features @ coefficients
        for rows, correction in zip(self.bags, self.corrections, strict=True):
            errors[rows] = correction @ errors[rows]
        return InstanceFit(coefficients, targets - errors)
