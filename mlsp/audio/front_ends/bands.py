"""The default front end: a small band spectrogram."""

from __future__ import annotations

import functools
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from mlsp._plumbing.errors import MlspError
from mlsp.audio.clip import Clip
from mlsp.audio.filter_bank import FilterBank, triangular_bands
from mlsp.audio.front_ends.base import FrontEnd
from mlsp.audio.image import Image
from mlsp.audio.spectrogram import Spectrogram

_TOP_SHARE_OF_RATE = 0.475
_FEWEST_BANDS = 4


class Bands(FrontEnd):
    """Bands that are ``step`` apart in ln(Hz + ``knee_hz``), from ``low_hz`` up to ``high_hz``.

    They stop short where the sample rate does. By default there are 64 at 44.1 kHz, and frames come
    172 to the second.
    """

    name = "bands"

    spectrogram: Spectrogram = Spectrogram(window=1024 / 44100, hop=256 / 44100)
    low_hz: NonNegativeFloat = 100.0
    high_hz: PositiveFloat = 20_000.0
    knee_hz: PositiveFloat = 2_000.0
    step: Annotated[float, Field(ge=0.002, le=1)] = 0.036

    def validate(self) -> str | None:
        return None if self.low_hz < self.high_hz else "low_hz must be below high_hz"

    def frequencies(self, sample_rate: int) -> np.ndarray:
        return self._edges(sample_rate)[1:-1]

    def frame_seconds(self) -> float:
        return self.spectrogram.hop

    def measure(self, clip: Clip) -> Image:
        bank = _filter_bank(
            tuple(self._edges(clip.rate).tolist()), *self.spectrogram.rows_and_spacing(clip.rate)
        )
        power = self.spectrogram.band_power(clip, bank)
        seconds = self.spectrogram.times(clip.rate, power.shape[1])
        return Image(power, self.frequencies(clip.rate), seconds)

    def _edges(self, sample_rate: int) -> np.ndarray:
        rate = self.spectrogram.sample_rate or sample_rate
        top_hz = min(self.high_hz, _TOP_SHARE_OF_RATE * rate)
        return _edges(self.low_hz, top_hz, self.knee_hz, self.step)


@functools.lru_cache(maxsize=64)
def _filter_bank(edges: tuple[float, ...], rows: int, spacing_hz: float) -> FilterBank:
    return FilterBank(triangular_bands(np.array(edges), np.arange(rows) * spacing_hz))


@functools.lru_cache(maxsize=64)
def _edges(low_hz: float, high_hz: float, knee_hz: float, step: float) -> np.ndarray:
    edges = np.exp(np.arange(np.log(low_hz + knee_hz), np.log(high_hz + knee_hz), step)) - knee_hz
    if len(edges) - 2 < _FEWEST_BANDS:
        raise MlspError(
            f"front end 'bands': from {low_hz:g} to {high_hz:g} Hz there is room for fewer than "
            f"{_FEWEST_BANDS} bands. Widen the range, or lower step."
        )
    return np.asarray(edges)
