"""The statistical spectrum descriptor."""

import numpy as np

from mlsp.audio.clip import Clip
from mlsp.audio.filter_bank import FilterBank
from mlsp.audio.spectrogram import Spectrogram, decibels
from mlsp_features._banded import Banded, by_band

# Zwicker's critical bands.
BARK_EDGES_HZ = np.array(
    [
        0,
        100,
        200,
        300,
        400,
        510,
        630,
        770,
        920,
        1080,
        1270,
        1480,
        1720,
        2000,
        2320,
        2700,
        3150,
        3700,
        4400,
        5300,
        6400,
        7700,
        9500,
        12000,
        15500,
    ]
)
STATISTICS = ("mean", "variance", "skewness", "kurtosis", "min", "max", "median")
_SPECTROGRAM = Spectrogram(window=1024 / 44100, hop=512 / 44100)


class StatisticalSpectrum(Banded):
    """Seven statistics of the level in dB in each of 24 Bark bands.

    There are always 168 columns. Those of a band wholly above Nyquist are 0, and a band that
    Nyquist cuts uses the part below it.
    """

    name = "ssd"
    source = "Lidy and Rauber 2005, used by team default; we leave out its loudness scaling"

    def layout(self, sample_rate: int) -> list[tuple[str, float]]:
        return by_band((BARK_EDGES_HZ[:-1] + BARK_EDGES_HZ[1:]) / 2, *STATISTICS)

    def measure(self, clip: Clip) -> np.ndarray:
        hz = _SPECTROGRAM.frequencies(clip.rate)
        members = (hz >= BARK_EDGES_HZ[:-1, None]) & (hz < BARK_EDGES_HZ[1:, None])
        levels = decibels(np.sqrt(_SPECTROGRAM.band_power(clip, FilterBank(members))))
        return (row_statistics(levels.astype(float)) * members.any(axis=1, keepdims=True)).ravel()


def row_statistics(rows: np.ndarray) -> np.ndarray:
    """``STATISTICS`` of each row. A constant row has no skewness or excess kurtosis."""
    mean, variance = rows.mean(axis=1), rows.var(axis=1)
    varies = variance > 1e-12
    z = (rows - mean[:, None]) / np.sqrt(np.where(varies, variance, np.inf))[:, None]
    shape = (z * z * z).mean(axis=1), np.square(z * z).mean(axis=1) - 3 * varies
    return np.column_stack([mean, variance, *shape, *np.quantile(rows, [0, 1, 0.5], axis=1)])
