"""Distances between bags of instances."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from mlsp._numeric.jit import compiled
from mlsp._numeric.simd import LANES, aligned_zeros, if_greater, load, splat, store
from mlsp._plumbing.parallel import parallel_map

_INSTANCES_PER_TASK = 512
_GROUP = 4 * LANES  # Four vectors at once hide the latency of each sum.


def hausdorff(
    bags: Sequence[np.ndarray],
    others: Sequence[np.ndarray] | None = None,
    *,
    kind: Literal["average", "maximal"] = "average",
) -> np.ndarray:
    """Compute Hausdorff distances between bags (Briggs et al. 2012, III B).

    Parameters
    ----------
    bags : sequence of numpy.ndarray, each of shape (instances, features)
        None may be empty.
    others : sequence of numpy.ndarray, optional
        The bags to measure to. By default, ``bags`` themselves.
    kind : {"average", "maximal"}
        With d(a, B) the Euclidean distance from an instance to the nearest in B, the mean or the
        largest of all d(a, B) and d(b, A).

    Returns
    -------
    numpy.ndarray, shape (bags, others)
        In the units of the features.

    Examples
    --------
    >>> mlsp.hausdorff([np.array([[0.0], [4.0]])], [np.array([[1.0]])], kind="maximal")
    array([[3.]], dtype=float32)
    """
    combine = np.add if kind == "average" else np.maximum
    there = directed(bags, bags if others is None else others, combine)
    back = there if others is None else directed(others, bags, combine)
    distances: np.ndarray = combine(there, back.T)
    if kind == "average":
        sizes = [[len(bag) for bag in side] for side in (bags, bags if others is None else others)]
        distances /= np.add.outer(*sizes, dtype=np.float32)
    return distances


def directed(
    bags: Sequence[np.ndarray], others: Sequence[np.ndarray], combine: np.ufunc
) -> np.ndarray:
    """For each pair, d(a, B) combined over the instances a of the first bag: (bags, others)."""
    if not all(len(bag) for side in (bags, others) for bag in side):
        raise ValueError("there is no distance to an empty bag")
    if len({bag.shape[1] for side in (bags, others) for bag in side}) > 1:
        raise ValueError("the bags' instances have different numbers of features")
    targets = np.concatenate(others, dtype=np.float32)
    ends = np.cumsum([len(bag) for bag in others])
    result = np.empty((len(bags), len(others)), np.float32)

    def fill(members: np.ndarray) -> None:
        instances = np.concatenate([bags[member] for member in members])
        padded = np.pad(instances, ((0, -len(instances) % _GROUP), (0, 0)))
        groups = aligned_zeros((len(padded) // _GROUP, padded.shape[1], _GROUP))
        groups[:] = padded.reshape(len(groups), _GROUP, -1).transpose(0, 2, 1)
        squares = np.empty((len(others), len(padded)), np.float32)
        _nearest(groups, targets, ends, squares)
        starts = np.cumsum([0, *(len(bags[member]) for member in members[:-1])])
        result[members] = combine.reduceat(np.sqrt(squares[:, : len(instances)]), starts, axis=1).T

    tasks = np.cumsum([len(bag) for bag in bags]) // _INSTANCES_PER_TASK
    parallel_map(fill, np.split(np.arange(len(bags)), np.flatnonzero(np.diff(tasks)) + 1))
    return result


@compiled
def _nearest(groups: np.ndarray, targets: np.ndarray, ends: np.ndarray, out: np.ndarray) -> None:
    """Squared distance from each instance to the nearest in each bag of ``targets``."""
    for group in range(len(groups)):
        columns = groups[group]
        first = 0
        for bag, last in enumerate(ends):
            best0 = best1 = best2 = best3 = splat(np.float32(np.inf))
            for target in range(first, last):
                point = targets[target]
                sum0 = sum1 = sum2 = sum3 = splat(np.float32(0))
                for feature in range(len(point)):
                    value, at = splat(point[feature]), feature * _GROUP
                    gap0, gap1 = load(columns, at) - value, load(columns, at + LANES) - value
                    gap2 = load(columns, at + 2 * LANES) - value
                    gap3 = load(columns, at + 3 * LANES) - value
                    sum0, sum1 = sum0 + gap0 * gap0, sum1 + gap1 * gap1
                    sum2, sum3 = sum2 + gap2 * gap2, sum3 + gap3 * gap3
                best0 = if_greater(best0, sum0, sum0, best0)
                best1 = if_greater(best1, sum1, sum1, best1)
                best2 = if_greater(best2, sum2, sum2, best2)
                best3 = if_greater(best3, sum3, sum3, best3)
            at = bag * out.shape[1] + group * _GROUP
            store(out, at, best0)
            store(out, at + LANES, best1)
            store(out, at + 2 * LANES, best2)
            store(out, at + 3 * LANES, best3)
            first = last
