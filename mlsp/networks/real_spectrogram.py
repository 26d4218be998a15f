"""BirdNET's spectrogram: squared sums, in bands, of the real part of a Fourier transform.

That part is a cosine transform of the frame folded in two, which takes an FFT of half the length.
It is done in 64 bits: the network magnifies whatever is left in an empty band, and with 32 its
scores would move by 0.002.
"""

from __future__ import annotations

import cv2
import numpy as np

from mlsp._numeric.jit import compiled
from mlsp._numeric.simd import LANES, load, splat, store, total
from mlsp.audio.filter_bank import used_spans

_FRAMES_AT_ONCE = 32  # So that they stay in the cache.
_LEAST_SQUARE = 1e-37  # It has a logarithm.


class RealSpectrogram:
    """``gains`` are (bands, rows of the transform)."""

    def __init__(self, hop: int, taper: np.ndarray, gains: np.ndarray) -> None:
        self.hop, self.taper, self.gains = hop, taper, np.ascontiguousarray(gains)
        self.spans = used_spans(gains)
        self.pairs = int(self.spans[:, 1].max()) // 2 + 1
        angles = np.pi * np.arange(len(taper) // 2) / (len(taper) // 2)
        self.sines, self.cosines = np.sin(angles), np.cos(angles)

    def squares(self, samples: np.ndarray, frames: int) -> np.ndarray:
        """(bands, frames), from float32 samples."""
        if len(samples) < (frames - 1) * self.hop + len(self.taper):
            raise ValueError(f"{len(samples)} samples are too few for {frames} frames")
        folded, second_rows = (
            np.empty((_FRAMES_AT_ONCE, len(self.sines))),
            np.empty(_FRAMES_AT_ONCE),
        )
        squares = np.empty((len(self.gains), frames + -frames % _FRAMES_AT_ONCE), np.float32)
        for first in range(0, frames, _FRAMES_AT_ONCE):
            piece, rest = folded[: frames - first], samples[first * self.hop :]
            _fold(rest, self.hop, self.taper, self.sines, self.cosines, piece, second_rows)
            cv2.dft(piece, piece, cv2.DFT_ROWS)
            _band_squares(piece, second_rows, self.gains, self.spans, self.pairs, squares, first)
        return squares[:, :frames]


@compiled
def _fold(
    samples: np.ndarray,
    hop: int,
    taper: np.ndarray,
    sines: np.ndarray,
    cosines: np.ndarray,
    folded: np.ndarray,
    second_rows: np.ndarray,
) -> None:
    """What the half-length FFT takes, and row 1 of each transform, which it does not give."""
    half = np.uint64(len(sines))
    one, whole = np.uint64(1), half + half
    tapered, terms = np.empty(whole, np.float32), np.empty(half)
    for frame in range(len(folded)):
        own, made = samples[frame * hop :], folded[frame]
        for at in range(whole):
            tapered[at] = own[at] * taper[at]
        made[0] = np.float64(tapered[0]) + tapered[half]
        terms[0] = np.float64(tapered[0]) - tapered[half]
        for at in range(one, half):
            outer = np.float64(tapered[at]) + tapered[whole - at]
            inner = np.float64(tapered[half - at]) + tapered[half + at]
            made[at] = 0.5 * (outer + inner) - sines[at] * (outer - inner)
            terms[at] = outer * cosines[at]
        running = splat(0.0)
        for at in range(0, len(terms), LANES):
            running = running + load(terms, at)
        second_rows[frame] = total(running)


@compiled
def _band_squares(
    spectra: np.ndarray,
    second_rows: np.ndarray,
    gains: np.ndarray,
    spans: np.ndarray,
    pairs: int,
    squares: np.ndarray,
    first: int,
) -> None:
    """The FFT's real parts are the even rows, and its imaginary parts steps between odd ones."""
    rows = np.zeros((pairs, 2, _FRAMES_AT_ONCE), np.float32)
    frames, one = np.uint64(len(spectra)), np.uint64(1)
    for frame in range(frames):
        spectrum, odd = spectra[frame], second_rows[frame]
        rows[0, 0, frame], rows[0, 1, frame] = spectrum[0], odd
        for pair in range(one, np.uint64(pairs)):
            odd -= spectrum[pair + pair]
            rows[pair, 0, frame], rows[pair, 1, frame] = spectrum[pair + pair - one], odd
    least = splat(np.float32(_LEAST_SQUARE))
    for band in range(len(gains)):
        for lane in range(0, _FRAMES_AT_ONCE, LANES):
            running = splat(np.float32(0))
            for row in range(spans[band, 0], spans[band, 1]):
                running = running + splat(gains[band, row]) * load(
                    rows, row * _FRAMES_AT_ONCE + lane
                )
            store(squares, band * squares.shape[1] + first + lane, running * running + least)
