"""Finding groups of like sounds among any number, a sample at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from mlsp._numeric.scaling import unit_rows
from mlsp._numeric.units import rows_by_unit
from mlsp._plumbing.parallel import parallel_map

NO_GROUP = -1
FEWEST_WINDOWS = 3
_SAMPLE, _ROUNDS = 4_000, 4
_WITHIN_GROUP = 0.4  # The least mean cosine between two parts of one group.
_NEAR_CENTRE = 0.65  # The least cosine of a sound with its group's centre.
_SOUNDS_AT_ONCE = 8_192


class Grouping(NamedTuple):
    """Each sound's group, and its cosine with that group's centre."""

    groups: np.ndarray
    cosines: np.ndarray


def group_sounds(
    points_of: Callable[[np.ndarray], np.ndarray],
    windows: np.ndarray,
    interest: np.ndarray,
    seed: int,
) -> Grouping:
    """``points_of`` gives the points of some of the sounds, by their rising numbers.

    Sounds are drawn by their ``interest``. Each round draws from what no group holds yet, so that
    rare sounds get their turn.
    """
    groups, cosines = np.full(len(windows), NO_GROUP), np.zeros(len(windows), np.float32)
    turns = np.random.default_rng(seed).exponential(size=len(windows)) / (interest + 1e-9)
    for _ in range(_ROUNDS):
        left = np.flatnonzero(groups == NO_GROUP)
        if len(left) < FEWEST_WINDOWS:
            break
        drawn = np.sort(left[np.argpartition(turns[left], min(_SAMPLE, len(left) - 1))[:_SAMPLE]])
        centres = _centres(unit_rows(points_of(drawn)), windows[drawn])
        if len(centres):
            nearest, cosine = _nearest(points_of, left, centres)
            is_near = cosine >= _NEAR_CENTRE
            groups[left[is_near]] = groups.max() + 1 + nearest[is_near]
            cosines[left[is_near]] = cosine[is_near]
        if len(drawn) == len(left):
            break
        turns[drawn] = np.inf
    return Grouping(groups, cosines)


def _centres(directions: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """By average linkage. Sounds in one window are alike anyway, so a group needs several."""
    distances = squareform(np.maximum(1 - directions @ directions.T, 0), checks=False)
    clusters = fcluster(linkage(distances, "average"), 1 - _WITHIN_GROUP, "distance")
    members = [rows for rows in rows_by_unit(clusters) if len(set(windows[rows])) >= FEWEST_WINDOWS]
    means = [directions[rows].mean(axis=0) for rows in members]
    return unit_rows(np.reshape(means, (len(means), directions.shape[1])))


def _nearest(
    points_of: Callable[[np.ndarray], np.ndarray], sounds: np.ndarray, centres: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    def nearest(part: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cosines = unit_rows(points_of(part)) @ centres.T
        return cosines.argmax(axis=1), cosines.max(axis=1)

    parts = parallel_map(nearest, np.split(sounds, range(0, len(sounds), _SOUNDS_AT_ONCE)[1:]))
    numbers, cosines = map(np.concatenate, zip(*parts, strict=True))
    return numbers, cosines
