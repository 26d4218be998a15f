"""Spectrograms. Images are (frequency, time), with 0 Hz in the first row."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Annotated, Literal

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from mlsp._plumbing import limits
from mlsp._plumbing.component import Component
from mlsp.audio import memo
from mlsp.audio.clip import Clip

if TYPE_CHECKING:  # It loads numba.
    from mlsp.audio.filter_bank import FilterBank

SampleRate = Annotated[int, Field(ge=limits.LOWEST_RATE, le=limits.HIGHEST_RATE)]


class Spectrogram(Component):
    """Settings of a magnitude spectrogram. ``of(clip)`` gives the array (rows, frames).

    Frames are not centred: N samples give ``1 + (N - window) // hop`` of them, and a clip shorter
    than one frame is padded with silence. The Nyquist bin is dropped, so 512 samples give 256 rows.

    Parameters
    ----------
    window, hop : float
        A frame's length, and the step to the next, in seconds.
    taper : {"hann", "hamming"}
        The shape of a frame.
    sample_rate : int, optional
        Resample to this rate, in Hz. By default the clip's is used.

    Examples
    --------
    >>> clip = mlsp.Clip.from_samples(np.sin(2 * np.pi * 1000 * np.arange(16_000) / 16_000), 16_000)
    >>> spectrogram = mlsp.Spectrogram(window=0.032, hop=0.016)
    >>> magnitudes = spectrogram.of(clip)
    >>> magnitudes.shape, float(spectrogram.frequencies(clip.rate)[magnitudes[:, 0].argmax()])
    ((256, 61), 1000.0)
    """

    family = "spectrogram"
    name = "stft"

    window: Annotated[float, Field(ge=0.001, le=1)] = 512 / 22050
    hop: Annotated[float, Field(ge=0.0005, le=1)] = 128 / 22050
    taper: Literal["hann", "hamming"] = "hann"
    sample_rate: SampleRate | None = None

    def sizes(self, rate: int) -> tuple[int, int, int]:
        """Window, hop and FFT length in samples."""
        rate = self.sample_rate or rate
        window = max(round(self.window * rate), 8)
        length = 2 * cv2.getOptimalDFTSize((window + 1) // 2)
        return window, max(round(self.hop * rate), 1), length

    def frequencies(self, rate: int) -> np.ndarray:
        """Each row's frequency in Hz."""
        rows, spacing_hz = self.rows_and_spacing(rate)
        return np.arange(rows) * spacing_hz

    def rows_and_spacing(self, rate: int) -> tuple[int, float]:
        """How many rows there are, and the Hz from one to the next."""
        length = self.sizes(rate)[2]
        return length // 2, (self.sample_rate or rate) / length

    def times(self, rate: int, frames: int) -> np.ndarray:
        """The middle of each frame, in seconds from the start of the clip."""
        window, hop, _ = self.sizes(rate)
        return (np.arange(frames) * hop + window / 2) / (self.sample_rate or rate)

    def frame_seconds(self, rate: int) -> float:
        """The hop, as rounded to whole samples."""
        return self.sizes(rate)[1] / (self.sample_rate or rate)

    def of(self, clip: Clip) -> np.ndarray:
        """The clip's magnitudes, as read-only float32."""
        clip = clip.at(self.sample_rate)
        return memo.briefly(clip, self.cache_key(), lambda: self._magnitudes(clip))

    def band_power(self, clip: Clip, bands: FilterBank) -> np.ndarray:
        """Power in each band, without building the whole spectrogram."""
        return bands.power(*self._to_cut(clip.at(self.sample_rate)))

    def _to_cut(self, clip: Clip) -> tuple[np.ndarray, np.ndarray, int]:
        """Samples for at least one frame, the taper, and the hop."""
        samples = np.ascontiguousarray(clip.samples(), np.float32)
        window, hop, _ = self.sizes(clip.rate)
        if len(samples) < window:
            samples = np.pad(samples, (0, window - len(samples)))
        return samples, _taper(self.taper, window), hop

    def _magnitudes(self, clip: Clip) -> np.ndarray:
        """OpenCV's FFT is three times as fast as scipy's.

        It packs a spectrum as the value at 0 Hz, each row's real and imaginary part, and then the
        value at Nyquist.
        """
        (samples, taper, hop), length = self._to_cut(clip), self.sizes(clip.rate)[2]
        frames = sliding_window_view(samples, len(taper))[::hop]
        tapered = np.zeros((min(max(2**16 // length, 1), len(frames)), length), np.float32)
        image = np.empty((length // 2, len(frames)), np.float32)
        for first in range(0, len(frames), len(tapered)):  # Pieces that stay in the cache.
            piece = tapered[: len(frames) - first]
            own = slice(first, first + len(piece))
            np.multiply(frames[own], taper, out=piece[:, : len(taper)])
            packed = cv2.dft(piece, flags=cv2.DFT_ROWS)
            image[0, own] = np.abs(packed[:, 0])
            image[1:, own] = np.abs(packed[:, 1:-1].view(np.complex64)).T
        return image


@functools.lru_cache(maxsize=64)
def _taper(shape: str, window: int) -> np.ndarray:
    """A full-scale sine reads 1."""
    periodic = (np.hanning if shape == "hann" else np.hamming)(window + 1)[:-1]
    return np.asarray(periodic * 2 / periodic.sum(), np.float32)


PAPER_2012 = Spectrogram(window=0.032, hop=0.016, taper="hamming")
CONTEST_2013 = Spectrogram(window=0.032, hop=0.008, taper="hamming")


def decibels(magnitudes: np.ndarray) -> np.ndarray:
    """Magnitudes in dB, floored 90 dB under the level to which every clip is brought."""
    levels: np.ndarray = 20 * np.log10(magnitudes + np.float32(2e-6))
    return levels
