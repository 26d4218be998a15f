"""How much a window is like a few examples.

An example holds other sounds than the one meant. So each of its sounds counts by how well it is
matched in the other examples, and a window scores by its best match to each sound that counts.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import softmax

from mlsp._numeric.scaling import unit_rows
from mlsp._numeric.simd import LANES
from mlsp.inference.descriptions import vectors_of
from mlsp.survey.likeness_kernel import best_products

_SOUNDS_TO_TRUST = 150
_MOST_DIRECTIONS = 64  # Of a network's many. Whitened, the rest would drown them.
_SHARPNESS = 1.3
_MOST_PROBES = 16
_WRONG_FOR_HALF_WEIGHT = 3


class Space(NamedTuple):
    """What is usual in the audio searched counts for little, and faint sounds stay short."""

    centre: np.ndarray
    whitening: np.ndarray
    soft_length: float

    @classmethod
    def of(cls, sample: np.ndarray, *, power: float = 0.25, floor: float = 0.5) -> Space:
        """Directions are divided by a ``power`` of their variance plus ``floor`` times the mean."""
        vectors = vectors_of(sample)
        centre = vectors.mean(axis=0)
        centred = vectors - centre
        variances, directions = np.linalg.eigh(centred.T @ centred / len(centred))
        # A small sample shows only its own few directions, and those must not be flattened.
        floor += (_SOUNDS_TO_TRUST / len(sample)) ** 2
        floored = np.maximum(variances, 0) + floor * variances.mean() + 1e-12
        gains = floored**-power
        # On the whole, lengths stay as they were, so that they can be taken before whitening.
        whitening = directions * gains / np.sqrt(np.average(np.square(gains), weights=floored))
        whitening = whitening[:, -_MOST_DIRECTIONS:]
        length = np.median(np.linalg.norm(centred, axis=1))
        return cls(centre, whitening.astype(np.float32), float(length) + 1e-6)

    def points(self, records: np.ndarray) -> np.ndarray:
        """Rows whose products are the likeness of two sounds."""
        centred = vectors_of(records) - self.centre
        lengths = np.hypot(np.linalg.norm(centred, axis=1, keepdims=True), self.soft_length)
        return np.asarray(centred / lengths @ self.whitening)


class Query(NamedTuple):
    """The ``probes`` are points, and ``shares`` what each one's best match adds to a score."""

    probes: np.ndarray
    shares: np.ndarray


class Example(NamedTuple):
    """One window's sounds. The windows of one recording have the same ``origin``."""

    records: np.ndarray
    origin: int


def make_query(
    space: Space, usual: np.ndarray, right: Sequence[Example], wrong: Sequence[Example]
) -> Query:
    """``usual`` are the points of a sample of the audio, which show what matches by chance."""
    records, sizes = _stacked(right)
    points = space.points(records)
    if max(sizes) == 1:  # As a network hears them. There is nothing to choose between.
        return _fewer(points, np.full(len(points), 1 / len(points)))
    as_windows = range(0, len(usual), round(np.mean(sizes)))
    by_chance = np.maximum.reduceat(points @ usual.T, as_windows, axis=1).mean(axis=1)
    if len(right) == 1:
        support = np.linalg.norm(points, axis=1) * np.sqrt(records["prominence"])
    else:
        support = _match_in_others(points, sizes, [each.origin for each in right]) - by_chance
    if wrong:
        theirs, their_sizes = _stacked(wrong)
        misleading = _best_matches(points, space.points(theirs), their_sizes).mean(axis=1)
        weight = len(wrong) / (len(wrong) + _WRONG_FOR_HALF_WEIGHT)
        support = support - weight * np.maximum(misleading - by_chance, 0)
    return _fewer(points, softmax(_SHARPNESS * support / (support.std() + 1e-9)))


def _stacked(examples: Sequence[Example]) -> tuple[np.ndarray, list[int]]:
    records = [example.records for example in examples]
    return np.concatenate(records), [len(own) for own in records]


def _match_in_others(points: np.ndarray, sizes: list[int], origins: list[int]) -> np.ndarray:
    """Each sound's mean best match in the other recordings, or with just one, its other windows."""
    units = np.array(origins) if len(set(origins)) > 1 else np.arange(len(origins))
    matches, distinct = _best_matches(points, points, sizes), np.unique(units)
    by_unit = np.column_stack([matches[:, units == unit].max(axis=1) for unit in distinct])
    return np.asarray(by_unit.mean(axis=1, where=np.repeat(units, sizes)[:, None] != distinct))


def _best_matches(points: np.ndarray, others: np.ndarray, sizes: list[int]) -> np.ndarray:
    return np.asarray(np.maximum.reduceat(points @ others.T, np.cumsum(sizes) - sizes, axis=1))


def _fewer(points: np.ndarray, shares: np.ndarray) -> Query:
    """The sounds that count most, each averaged with the lesser ones that are nearest to it."""
    directions, leading = unit_rows(points), np.argsort(-shares, kind="stable")[:_MOST_PROBES]
    nearest = (directions @ directions[leading].T).argmax(axis=1)
    members = (nearest == np.unique(nearest)[:, None]) * (shares + 1e-12)
    totals = members.sum(axis=1)
    return Query((members @ points / totals[:, None]).astype(np.float32), totals)


class Matcher:
    """Scores the windows of stored sounds for several queries at once."""

    def __init__(self, space: Space, queries: Sequence[Query]) -> None:
        # The few probes are whitened twice, so that the many sounds need not be.
        probes = space.whitening @ np.vstack([query.probes for query in queries]).T
        shares = block_diag(*(query.shares for query in queries)).T
        padding = -len(shares) % (2 * LANES)
        self.space, self.probes = space, np.pad(probes, [(0, 0), (0, padding)])
        self.shares = np.pad(shares, [(0, padding), (0, 0)]).astype(np.float32)

    def likeness(self, records: np.ndarray, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The windows that have sounds, and how like each query they are, from about -1 to 1."""
        raw = records.view(np.int8).reshape(len(records), -1)
        edges = np.append(np.flatnonzero(np.diff(windows, prepend=-1)), len(windows))
        raw.flags.writeable = False  # As the index's are, so that one compiled form serves all.
        centre, _, soft_length = self.space
        scales = records["scale"].copy()
        best = best_products(raw, scales, edges, centre, soft_length, self.probes)
        return windows[edges[:-1]], best @ self.shares
