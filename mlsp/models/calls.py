"""Which species made each sound in a clip."""

from __future__ import annotations

from typing import Self

import numpy as np
from pydantic import PositiveInt

from mlsp._numeric.scaling import unit_rows
from mlsp._plumbing.component import Component
from mlsp.audio.encoder import LATEST_VERSION
from mlsp.models.instance_shares import Bags, fit_instances

_PENALTY = 4.0
_LEAST_SPREAD = 0.1  # Of all the features' spread, so that those that seldom fire stay small.
# The encoder's steps span all bands, so only a sound's own box tells it from one above or below.
_PITCH_KNEE_HZ = 2_000
_PITCHES, _PITCH_WIDTH = np.linspace(np.log(2_100), np.log(22_600), 23), 0.09
_LENGTHS, _LENGTH_WIDTH = np.arange(-4.0, 1.0), 0.7
_BOX_SCALE = 0.5


class CallLabeller(Component):
    """A linear model on each sound's features, learnt from the labels of whole clips."""

    family = "call labeller"
    name = "call-labeller"

    encoder_version: PositiveInt = LATEST_VERSION

    def fit(self, boxes: np.ndarray, features: np.ndarray, bags: Bags) -> Self:
        """``boxes`` and ``features`` are those of ``Sounds``, for all the clips together."""
        self.centre_ = features.mean(axis=0, dtype=np.float32)
        spreads = features.std(axis=0, dtype=np.float32)
        overall = np.sqrt(np.square(spreads).mean() + self.centre_.var())
        self.spread_ = spreads + np.float32(_LEAST_SPREAD * overall + 1e-9)
        self.coefficients_ = fit_instances(
            self._points(boxes, features), bags, _PENALTY
        ).coefficients
        return self

    def estimates(self, boxes: np.ndarray, features: np.ndarray) -> np.ndarray:
        """How much each sound is like each species, and in a last column, like none."""
        return np.asarray(self._points(boxes, features) @ self.coefficients_)

    def _points(self, boxes: np.ndarray, features: np.ndarray) -> np.ndarray:
        start, end, low_hz, high_hz = boxes.T
        pitch = np.log((low_hz + _PITCH_KNEE_HZ) * (high_hz + _PITCH_KNEE_HZ)) / 2
        by_pitch = _nearness(pitch, _PITCHES, _PITCH_WIDTH)
        by_length = _nearness(np.log(end - start + 1e-6), _LENGTHS, _LENGTH_WIDTH)
        cells = np.repeat(by_pitch, len(_LENGTHS), axis=1) * np.tile(by_length, len(_PITCHES))
        heard = unit_rows((features - self.centre_) / self.spread_)
        return np.hstack([heard, _BOX_SCALE * unit_rows(cells)], dtype=np.float32)


def _nearness(values: np.ndarray, centres: np.ndarray, width: float) -> np.ndarray:
    # Far smaller numbers than this cut would be denormal, and slow every product.
    return np.asarray(np.exp(-np.minimum(np.square((values[:, None] - centres) / width) / 2, 15)))
