"""Whether a recording's background sounds like one that a model was trained on."""

from typing import Self

import numpy as np

from mlsp._numeric.scaling import damped, damping, squared_distances
from mlsp._plumbing.component import Component

_MOST_KEPT = 2_000
# A place is known if it is as near to training as this share of held-out recordings were. At so
# many times that distance it is wholly new.
_KNOWN_SHARE, _NEW_DISTANCE = 0.8, 1.75


class Places(Component):
    """Some training backgrounds, whitened so that fine detail counts as much as overall tilt."""

    family = "places"
    name = "places"

    def fit(self, backgrounds: np.ndarray, units: np.ndarray) -> Self:
        """Recordings of one unit do not vouch for each other."""
        kept = np.unique(np.linspace(0, len(units) - 1, _MOST_KEPT).astype(int))
        backgrounds, units = backgrounds[kept].astype(float), units[kept]
        self.mean_ = backgrounds.mean(axis=0)
        _, sizes, directions = np.linalg.svd(backgrounds - self.mean_, full_matrices=False)
        # Past the rank of a few recordings, every direction is as rare as the ridge says.
        ridge = np.square(sizes).sum() / backgrounds.shape[1] + 1e-12
        self.directions_ = directions.astype(np.float32)
        self.damping_ = damping(np.square(sizes), ridge)
        self.points_ = self._whitened(backgrounds).astype(np.float32)
        squares = squared_distances(self.points_.astype(float), self.points_.astype(float))
        squares[units[:, None] == units] = np.inf
        nearest = np.sqrt(squares.min(axis=1))
        self.reach_ = float(np.quantile(nearest, _KNOWN_SHARE, method="higher")) + 1e-6
        return self

    def familiarity(self, backgrounds: np.ndarray) -> np.ndarray:
        """From 1 at a known place to 0 at a new one."""
        squares = squared_distances(self._whitened(backgrounds), self.points_.astype(float))
        distances = np.sqrt(squares.min(axis=1)) / self.reach_
        return np.asarray(np.clip((_NEW_DISTANCE - distances) / (_NEW_DISTANCE - 1), 0, 1))

    def _whitened(self, backgrounds: np.ndarray) -> np.ndarray:
        return damped(backgrounds - self.mean_, self.directions_, self.damping_)
