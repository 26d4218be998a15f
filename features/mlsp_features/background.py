"""The shape of the noise floor."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt

from mlsp._numeric.scaling import Scaler, squared_distances
from mlsp.audio.clip import Clip
from mlsp.audio.front_ends.bands import Bands
from mlsp.audio.front_ends.base import FrontEnd
from mlsp.audio.image import blur
from mlsp.plugin.recording import Recording
from mlsp_features._banded import Banded, by_band

_MOST_DONORS, _JOINING_ROWS = 2_000, 4


class Background(Banded):
    """The fine shape of the steady spectrum: insects, streams and the recorder itself.

    It tells where and when a clip was made more than what sang, so it helps most at known places.
    Bands that a codec or a low rate took from a clip come from its nearest ``neighbours`` in
    training. With none, they get the training median.
    """

    name = "background"
    source = "Ours"

    front_end: FrontEnd = Bands()
    neighbours: NonNegativeInt = 0

    def layout(self, sample_rate: int) -> list[tuple[str, float]]:
        return by_band(self.front_end.frequencies(sample_rate), "floor")

    def measure(self, clip: Clip) -> np.ndarray:
        return np.log(self.front_end.noise(clip)[:, 0])

    def prepare(self, recording: Recording, *, training: bool) -> None:
        super().prepare(recording, training=training)
        self.front_end.highest_hz(recording.audio)

    def heard_up_to(self, clip: Clip) -> float:
        return np.inf if self.neighbours else super().heard_up_to(clip)

    def fit(self, recordings: Sequence[Recording], labels: pd.DataFrame) -> Self:
        super().fit(recordings, labels)
        if self.neighbours:
            heard = self._heard_rows(recordings)
            self.rows_ = int(np.quantile(heard, 0.75, method="lower"))
            whole = np.flatnonzero(heard >= self.rows_)
            kept = whole[:: -(-len(whole) // _MOST_DONORS)]
            self.donors_ = super().transform([recordings[row] for row in kept])
            self.donors_[:, self.rows_ :] = self.donors_[:, self.rows_ - 1, None]
        return self

    def transform(self, recordings: Sequence[Recording]) -> np.ndarray:
        floors = super().transform(recordings)
        if self.neighbours:
            heard = np.minimum(self._heard_rows(recordings), self.rows_)
            for rows in np.unique(heard[heard < floors.shape[1]]):
                floors[heard == rows, rows:] = self._missing(floors[heard == rows, :rows])
        return _fine_shape(floors)

    def _heard_rows(self, recordings: Sequence[Recording]) -> np.ndarray:
        tops = [self.front_end.highest_hz(recording.audio) for recording in recordings]
        rows = np.searchsorted(self.column_hz(self.sample_rate_), tops, side="right")
        return np.asarray(np.maximum(rows, 1))

    def _missing(self, floors: np.ndarray) -> np.ndarray:
        """The rows above these, from the donors that are most alike below."""
        rows = floors.shape[1]
        donors = _fine_shape(self.donors_[:, :rows])
        scaler = Scaler().fit(donors)
        own, donors = (scaler.transform(x).astype(float) for x in (_fine_shape(floors), donors))
        nearest = np.argsort(squared_distances(own, donors), axis=1, kind="stable")
        borrowed = self.donors_[nearest[:, : self.neighbours]].mean(axis=1)
        step = (floors - borrowed[:, :rows])[:, -_JOINING_ROWS:].mean(axis=1, keepdims=True)
        return np.asarray(borrowed[:, rows:] + step)


def _fine_shape(floors: np.ndarray) -> np.ndarray:
    """Each clip's floor, without its level and most of its broad slope."""
    centred = floors - floors.mean(axis=1, keepdims=True, dtype=float)
    # Not by BLAS, whose rounding depends on how many clips there are.
    broad = np.einsum("cr,sr->cs", centred, blur(np.eye(floors.shape[1]), 8, 0.01))
    return np.asarray(centred - 0.8 * broad)
