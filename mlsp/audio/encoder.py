"""mlsp's own network, which describes each moment of a clip. See docs/encoder.md."""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from mlsp._numeric.convolution import UNIT, Convolution, to_units
from mlsp._numeric.scaling import damped, unit_rows
from mlsp.audio import memo
from mlsp.audio.clip import Clip
from mlsp.audio.front_ends.base import FrontEnd

WEIGHTS_FOLDER = Path(__file__).with_name("encoders")
LATEST_VERSION = 1
ROWS, FRAMES_PER_STEP = 64, 16
# A long clip goes through in parts. The margin is more than a step can hear on each side.
_STEPS_AT_ONCE, _MARGIN_STEPS = 128, 8
_STEPS_PER_WINDOW = 54  # Five seconds.


class Steps(NamedTuple):
    """A clip at about 11 steps to the second. Silence and padding have none.

    ``features`` are (steps, 1024), and never negative. ``animal`` is (steps, 16): the chance that
    an animal sounds in each four bands of the front end. ``seconds`` is the middle of each step.
    """

    features: np.ndarray
    animal: np.ndarray
    seconds: np.ndarray


class Encoder:
    """One version's weights, with the front end that they expect."""

    def __init__(self, stored: Mapping[str, np.ndarray]) -> None:
        about = json.loads(str(stored["about"]))
        self.front_end = FrontEnd.build(about["front_end"])
        self.layers = [
            Convolution(
                stored[f"kernels{number}"],
                stored[f"scales{number}"],
                stored[f"bias{number}"],
                **shape,
            )
            for number, shape in enumerate(about["layers"])
        ]
        self.animal_weights, self.animal_bias = stored["animal_weights"], stored["animal_bias"]
        self.nothing, self.damping = stored["nothing"], stored["damping"]
        last = len(self.layers) - 1
        self._last_layer = stored[f"kernels{last}"], stored[f"scales{last}"]
        self.nuisances = stored["nuisances"].astype(np.float32)

    def steps(self, clip: Clip) -> Steps:
        """The features of each moment."""
        if clip.is_silent():
            features, zones = self.animal_weights.shape
            return Steps(np.zeros((0, features)), np.zeros((0, zones)), np.zeros(0))
        level = self.front_end.fine_level(clip)
        features = self._features(clip)
        seconds = level.seconds if level.is_sound is None else level.seconds[level.is_sound]
        animal = expit(features @ self.animal_weights + self.animal_bias)
        return Steps(features, animal, seconds[::FRAMES_PER_STEP])

    def embedding(self, clip: Clip) -> np.ndarray:
        """One vector, which is short where nothing sings. A long clip gets its windows' mean."""
        if clip.is_silent():
            return np.zeros_like(self.nothing)
        features = self._features(clip)
        windows = np.array_split(features, max(round(len(features) / _STEPS_PER_WINDOW), 1))
        return self.whitened(np.mean([pooled(window) for window in windows], axis=0))

    def whitened(self, vectors: np.ndarray) -> np.ndarray:
        """Pooled features, with less of the ways in which one species' recordings differ."""
        return damped(vectors - self.nothing, self.nuisances.T, self.damping)

    @functools.cached_property
    def main_directions(self) -> np.ndarray:
        """(features, directions): where the last layer's output varies most, the widest first."""
        kernels, scales = self._last_layer
        matrix = kernels.reshape(len(kernels), -1) * scales[:, None].astype(float)
        directions = matrix @ np.linalg.eigh(matrix.T @ matrix)[1][:, ::-1]
        # The solver may give either sign, and stored vectors must suit every machine.
        largest = np.take_along_axis(directions, abs(directions).argmax(axis=0)[None], axis=0)
        return np.asarray(unit_rows((directions * np.sign(largest)).T).T, np.float32)

    def features_of(self, level: np.ndarray) -> np.ndarray:
        """From the front end's level (rows, frames) to (steps, features)."""
        # Bands that the sample rate lacks are as steady noise is, at 0.
        image = np.zeros((level.shape[1], ROWS, 1), np.int16)
        image[:, : len(level), 0] = to_units(level - np.log(2, dtype=np.float32)).T
        parts = []
        for first in range(0, -(-len(image) // FRAMES_PER_STEP), _STEPS_AT_ONCE):
            start, end = max(first - _MARGIN_STEPS, 0), first + _STEPS_AT_ONCE + _MARGIN_STEPS
            part = image[start * FRAMES_PER_STEP : end * FRAMES_PER_STEP]
            for layer in self.layers:
                part = layer(part)
            parts.append(part[first - start :, 0][:_STEPS_AT_ONCE])
        return np.concatenate(parts) * np.float32(UNIT)

    def _features(self, clip: Clip) -> np.ndarray:
        def compute() -> np.ndarray:
            return self.features_of(self.front_end.fine_level(clip).heard)

        return memo.briefly(clip, f"steps {id(self)}", compute)


def pooled(features: np.ndarray) -> np.ndarray:
    """The fourth-power mean over steps, in which a short call counts for much."""
    return np.asarray(np.sqrt(np.sqrt(np.square(np.square(features)).mean(axis=-2))))


def weights_file(version: int) -> Path:
    """Where a version ships."""
    return WEIGHTS_FOLDER / f"encoder-{version}.npz"


@functools.cache
def load_encoder(version: int = LATEST_VERSION) -> Encoder:
    """A version that ships with mlsp."""
    with np.load(weights_file(version)) as stored:
        return Encoder(stored)
