"""A few short vectors for the sounds in each window, which search and discovery compare."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from pydantic import PositiveInt

from mlsp._numeric.scaling import unit_rows
from mlsp._plumbing.component import Component
from mlsp._plumbing.files import PathLike
from mlsp.audio.clip import Clip
from mlsp.audio.encoder import LATEST_VERSION, load_encoder
from mlsp.audio.sounds import Sounds, find_sounds
from mlsp.data.dataset import Item
from mlsp.data.layouts.base import WINDOW_SECONDS
from mlsp.inference.scorers import Scorer, Stretch
from mlsp.networks.user import NetworkUser

_WIDTH = 64  # More finds no more, and a search reads every byte.
_WIDEST_VECTOR = 16  # Of any processor's, of which a width must be a multiple.
_SAME_SOUND = 0.85  # The cosine above which two sounds in a window are stored as one.
_LEAST_PROMINENCE = 0.1
_LARGEST_CODE = 127


def record_type(width: int) -> np.dtype:
    """One stored sound. Its vector is ``codes`` times ``scale``, and ``times`` are in its file."""
    fields = [("window", "<u4"), ("times", "<f4", 2), ("band", "<f2", 2), ("animal", "<f2")]
    return np.dtype([*fields, ("prominence", "<f2"), ("scale", "<f4"), ("codes", "i1", width)])


def vectors_of(records: np.ndarray) -> np.ndarray:
    """The vectors of stored sounds: (sounds, width)."""
    vectors = records["codes"].astype(np.float32)
    vectors *= records["scale"][:, None]
    return vectors


def boxes_of(records: np.ndarray) -> np.ndarray:
    """Their start and end in seconds, and low and high Hz: (sounds, 4)."""
    return np.hstack([records["times"], records["band"]], dtype=float)


class NetworkDescriber(NetworkUser):
    """A pretrained network, for its embedding."""

    family = "network describer"
    name = "network-describer"

    def embedding(self, clip: Clip) -> np.ndarray:
        vector = self.network().pooled_embedding(clip)
        return np.pad(vector, (0, -len(vector) % _WIDEST_VECTOR))


class Describer(Component):
    """Describes each kind of sound in a window, or with a network, the window as one sound."""

    family = "describer"
    name = "describer"

    encoder_version: PositiveInt = LATEST_VERSION

    network_: NetworkDescriber | None = None
    width_: int = _WIDTH

    def using(self, weights: PathLike | None) -> Self:
        if weights:
            self.network_ = NetworkDescriber(weights=weights).settled()
            self.network_.remember_network()
            silence = Clip.from_samples(
                np.zeros(1), self.network_.network().description.sample_rate
            )
            self.width_ = len(self.network_.embedding(silence))
        return self

    @property
    def seconds(self) -> float:
        """The window that suits it."""
        return self.network_.network().seconds if self.network_ else WINDOW_SECONDS

    def sounds(self, clip: Clip) -> Sounds:
        return find_sounds(clip.at_usual_rate(), load_encoder(self.encoder_version))

    def records(self, clip: Clip, sounds: Sounds) -> np.ndarray:
        """For some or all of the clip's ``sounds``. Each has the box of its most prominent one."""
        if not len(sounds.boxes):
            return np.zeros(0, record_type(self.width_))
        if self.network_:
            leaders, vectors = [0], self.network_.embedding(clip)[None]
        else:
            is_clear = sounds.prominence >= min(_LEAST_PROMINENCE, sounds.prominence[0])
            leaders, vectors = self._kinds(sounds.features[is_clear])  # They come first.
        records = np.zeros(len(leaders), record_type(self.width_))
        records["times"], records["band"] = np.hsplit(sounds.boxes[leaders], 2)
        records["animal"], records["prominence"] = (
            sounds.animal[leaders],
            sounds.prominence[leaders],
        )
        records["scale"] = abs(vectors).max(axis=1) / _LARGEST_CODE + 1e-12
        records["codes"] = np.rint(vectors / records["scale"][:, None])
        return records

    def _kinds(self, features: np.ndarray) -> tuple[list[int], np.ndarray]:
        """The first sound of each kind, and the kind's mean vector."""
        encoder = load_encoder(self.encoder_version)
        directions = unit_rows(encoder.whitened(features))
        is_alike, is_left = directions @ directions.T > _SAME_SOUND, np.ones(len(features), bool)
        np.fill_diagonal(is_alike, True)
        leaders, means = [], []
        while is_left.any():
            leaders.append(int(is_left.argmax()))
            means.append(features[is_left & is_alike[leaders[-1]]].mean(axis=0))
            is_left &= ~is_alike[leaders[-1]]
        return leaders, np.array(means) @ encoder.main_directions[:, :_WIDTH]


class SoundScorer(Scorer):
    """Stores each piece's records as bytes, with their windows counted from the piece's first."""

    fitted: Describer

    def parts(self) -> list[Component]:
        return [self.fitted, *filter(None, [self.fitted.network_])]

    def run(self, items: list[Item]) -> list[np.ndarray]:
        return [self.fitted.records(item.audio, self.fitted.sounds(item.audio)) for item in items]

    def gather(self, outputs: Any, stretches: list[Stretch], windows: int) -> np.ndarray:
        for records, stretch in zip(outputs, stretches, strict=True):
            records["window"] = stretch.window
            records["times"] += stretch.start
        kind = record_type(self.fitted.width_)
        return (
            np.concatenate([np.zeros(0, kind), *outputs]).view(np.uint8).reshape(-1, kind.itemsize)
        )
