"""Statistics of mel bands."""

import numpy as np
from pydantic import PositiveInt

from mlsp.audio.clip import Clip
from mlsp.audio.filter_bank import FilterBank, mel_edges, triangular_bands
from mlsp.audio.spectrogram import Spectrogram, decibels
from mlsp_features._banded import Banded, by_band

_SPECTROGRAM = Spectrogram(window=1024 / 44100, hop=512 / 44100)


class MelBands(Banded):
    """Each mel band's median level in dB, its deviation, and how far its peaks stand above it."""

    name = "mel-bands"
    source = "Common practice"

    bands: PositiveInt = 112

    def layout(self, sample_rate: int) -> list[tuple[str, float]]:
        return by_band(self._edges(sample_rate)[1:-1], "median", "std", "q95", "max")

    def measure(self, clip: Clip) -> np.ndarray:
        gains = triangular_bands(self._edges(clip.rate), _SPECTROGRAM.frequencies(clip.rate))
        levels = decibels(np.sqrt(_SPECTROGRAM.band_power(clip, FilterBank(gains))))
        median, high, peak = np.quantile(levels, [0.5, 0.95, 1], axis=1)
        return np.column_stack([median, levels.std(axis=1), high - median, peak - median]).ravel()

    def _edges(self, sample_rate: int) -> np.ndarray:
        return mel_edges(self.bands, 100, 0.475 * sample_rate)
