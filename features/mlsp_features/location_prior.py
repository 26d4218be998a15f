"""How common each species is near the recording's position, at its time of year."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat

from mlsp._numeric.scaling import squared_distances
from mlsp.plugin.base import Plugin
from mlsp.plugin.recording import Recording

_EARTH_RADIUS_KM, _CELL_DEGREES = 6371, 0.25
_VISITS_AT_ONCE = 512


class LocationPrior(Plugin):
    """The logarithm of each species' frequency nearby, over its frequency anywhere.

    Training recordings of one quarter-degree cell and month are one visit, so that a busy
    recordist counts once. Visits count by Gaussians of ``km`` and, where both dates are known, of
    ``months``. ``smoothing`` is how many visits' worth of the overall frequency are mixed in. With
    no position, every column is 0. No training row sees its own label, as for ``site-prior``.
    """

    name = "location-prior"
    needs = ("position",)
    source = "Common practice in BirdCLEF; the kernel is ours"
    learns_from_absence = False

    km: PositiveFloat = 500.0
    months: PositiveFloat = 2.0
    smoothing: PositiveFloat = 10.0
    folds: Annotated[int, Field(ge=2, le=100)] = 5

    def inner_folds(self) -> int:
        return self.folds

    def fit(self, recordings: Sequence[Recording], labels: pd.DataFrame) -> Self:
        self.species_ = list(labels.columns)
        placed, self.visits_, visit_of = _visits(recordings)
        self.heard_ = np.zeros((len(self.visits_), len(self.species_)), bool)
        rows, species = np.nonzero(labels.to_numpy()[placed])
        self.heard_[visit_of[rows], species] = True
        return self

    def columns(self) -> list[str]:
        return self.species_

    def transform(self, recordings: Sequence[Recording]) -> np.ndarray:
        placed, visits, visit_of = _visits(recordings)
        ratios = np.zeros((len(recordings), len(self.species_)), np.float32)
        if len(visits) and len(self.visits_):
            firsts = range(0, len(visits), _VISITS_AT_ONCE)
            parts = [self._log_ratios(visits[at : at + _VISITS_AT_ONCE]) for at in firsts]
            ratios[placed] = np.vstack(parts)[visit_of]
        return ratios

    def _log_ratios(self, visits: np.ndarray) -> np.ndarray:
        squares = squared_distances(_in_space(visits), _in_space(self.visits_)) / self.km**2
        apart = (visits[:, 2:] - self.visits_[:, 2] + 6) % 12 - 6
        squares += np.square(apart / self.months) * ((visits[:, 2:] > 0) & (self.visits_[:, 2] > 0))
        nearness, overall = np.exp(-squares / 2), self.heard_.mean(axis=0)
        nearby = nearness @ self.heard_ + self.smoothing * overall
        expected = (nearness.sum(axis=1, keepdims=True) + self.smoothing) * overall
        # Rounded, as the last digits of a matrix product depend on how many rows it has.
        return np.asarray(np.log((nearby + 1e-12) / (expected + 1e-12)).round(6))


def _visits(recordings: Sequence[Recording]) -> tuple[list[int], np.ndarray, np.ndarray]:
    """The rows with a position, the distinct (latitude, longitude, month or 0), and each row's."""
    placed = {row: (*r.position, r.month or 0) for row, r in enumerate(recordings) if r.position}
    cells = np.reshape(list(placed.values()), (-1, 3)) / _CELL_DEGREES
    visits, visit_of = np.unique(cells.round() * _CELL_DEGREES, axis=0, return_inverse=True)
    return list(placed), visits, visit_of.ravel()


def _in_space(visits: np.ndarray) -> np.ndarray:
    """Points in km, between which a short chord is as long as the way over the ground."""
    latitude, longitude = np.radians(visits[:, :2]).T
    across = np.cos(latitude)
    axes = across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)
    return _EARTH_RADIUS_KM * np.column_stack(axes)
