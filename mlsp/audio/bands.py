"""The default front end: a small band spectrogram, measured against its own noise.

Bands are even in ln(Hz + 2000), from 100 Hz up to 20 kHz or what the sample rate allows: 64 of
them at 44.1 kHz. Frames come 172 to the second, and levels 86.
"""

import functools

import cv2
import numpy as np

from mlsp.audio.clip import Clip
from mlsp.audio.filter_bank import FilterBank, triangular_bands
from mlsp.audio.spectrogram import Spectrogram

SPECTROGRAM = Spectrogram(window=1024 / 44100, hop=256 / 44100)
LOW_HZ, _HIGH_HZ, _KNEE_HZ, _STEP = 100, 20_000, 2_000, 0.036
_FLOOR = 1e-9  # Of a clip's mean power.
_FEWEST_FRAMES = 8


def centres(rate: int) -> np.ndarray:
    """Each band's frequency in Hz."""
    return _edges(rate)[1:-1]


def power(clip: Clip) -> np.ndarray:
    """Power (bands, frames), without frames of digital silence, which would pass for the noise.

    Bands above what the audio was recorded with are held at the noise of the last one below.
    """

    def compute() -> np.ndarray:
        bands = SPECTROGRAM.band_power(clip, _filters(clip.rate))
        frames = bands.mean(axis=0)
        if (sounding := frames > _FLOOR * frames.mean()).any() and not sounding.all():
            bands = np.ascontiguousarray(bands[:, sounding])
        if 0 < (heard := int((centres(clip.rate) <= clip.highest_hz).sum())) < len(bands):
            bands[heard:] = np.quantile(bands[heard - 1], 0.25)
        if bands.shape[1] < _FEWEST_FRAMES:
            bands = np.take(bands, range(_FEWEST_FRAMES), axis=1, mode="wrap")
        bands += _FLOOR * frames.mean() + 1e-30
        return bands

    return clip.briefly("band power", compute)


def noise(clip: Clip) -> np.ndarray:
    """Each band's 20th and 50th percentile of power: (bands, 2)."""
    return clip.briefly("band noise", lambda: row_quantiles(_paired(clip), (0.2, 0.5)))


def level(clip: Clip) -> np.ndarray:
    """ln(1 + power / the band's median), at half the frame rate."""
    return clip.briefly("band level", lambda: np.log1p(_paired(clip) / noise(clip)[:, 1:]))


def blur(image: np.ndarray, rows: float, frames: float) -> np.ndarray:
    """A Gaussian blur, with a sigma for each axis."""
    return cv2.GaussianBlur(image, (0, 0), sigmaX=frames, sigmaY=rows)


def row_quantiles(image: np.ndarray, quantiles: tuple[float, ...]) -> np.ndarray:
    """The value at rank ⌊q (frames - 1)⌋ in each row: (rows, quantiles)."""
    return np.sort(image, axis=1)[:, (np.array(quantiles) * (image.shape[1] - 1)).astype(int)]


def _paired(clip: Clip) -> np.ndarray:
    bands = power(clip)
    return clip.briefly("paired power", lambda: (bands[:, :-1:2] + bands[:, 1::2]) / 2)


@functools.cache
def _edges(rate: int) -> np.ndarray:
    top = min(_HIGH_HZ, 0.475 * rate)
    return np.exp(np.arange(np.log(LOW_HZ + _KNEE_HZ), np.log(top + _KNEE_HZ), _STEP)) - _KNEE_HZ


@functools.cache
def _filters(rate: int) -> FilterBank:
    return FilterBank(triangular_bands(_edges(rate), SPECTROGRAM.frequencies(rate)))
