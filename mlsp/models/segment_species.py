"""Which species each stored segment is, learnt from the labels of whole bags."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.linalg

from mlsp._numeric.scaling import squared_distances
from mlsp.models.instance_shares import Bags, fit_instances
from mlsp.models.instance_space import InstanceSpace
from mlsp.scoring.splits import within_budget

_GAMMA, _PENALTY, _JITTER = 0.8, 1.0, 1e-3
_LANDMARKS, _MOST_INSTANCES, _INSTANCES_AT_ONCE = 1_500, 60_000, 8_192


class SegmentEstimates(NamedTuple):
    """(segments, species and then none), for the labelled bags and for the others."""

    labelled: np.ndarray
    others: np.ndarray


def segment_estimates(
    bags: list[np.ndarray],
    present: np.ndarray,
    possible: np.ndarray,
    others: list[np.ndarray],
    seed: int,
) -> SegmentEstimates:
    """By a kernel on each segment together with the mean of its bag, in which others sing too.

    ``present`` and ``possible`` are (bags, species). No estimate comes from its own bag's labels.
    """
    space, random = InstanceSpace.learnt(bags, present, seed), np.random.default_rng(seed)
    sizes = [len(bag) for bag in bags]
    owners = np.repeat(np.arange(len(bags)), sizes)
    placed = [bag for bag in space.placed([*bags, *others]) if len(bag)]
    points = np.vstack(
        [np.hstack([bag, np.tile(bag.mean(axis=0), (len(bag), 1))]) for bag in placed]
    )
    turns = random.permutation(len(bags))
    budget = max(int(_MOST_INSTANCES / np.mean(sizes)), 1)
    learnt = np.flatnonzero(np.isin(owners, within_budget(present, turns, budget)))

    landmarks = points[random.permutation(learnt)[:_LANDMARKS]]
    between = _kernel(landmarks.astype(float), landmarks.astype(float))
    root = scipy.linalg.cholesky(between + _JITTER * np.eye(len(between)), lower=True)
    mixing = scipy.linalg.solve_triangular(root, np.eye(len(root)), lower=True).T.astype("f")
    features = _kernel(points[learnt], landmarks) @ mixing
    fit = fit_instances(features, Bags(owners[learnt], present, possible[owners[learnt]]), _PENALTY)

    coefficients = mixing @ fit.coefficients
    parts = np.split(points, range(0, len(points), _INSTANCES_AT_ONCE)[1:])
    estimates = np.vstack([_kernel(part, landmarks) @ coefficients for part in parts])
    estimates[learnt] = fit.held_out
    return SegmentEstimates(estimates[: len(owners)], estimates[len(owners) :])


def _kernel(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(-_GAMMA * squared_distances(points, landmarks)))
