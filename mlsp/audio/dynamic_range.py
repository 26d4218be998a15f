"""Capping an image's dynamic range.

In a close, clean recording, echoes, codec noise and far birds stand as tall as the call itself does
in a distant one. A floor that follows the loudest sound hides them, as real noise would.
"""

import cv2
import numpy as np

from mlsp.audio.image import Image

_PEAK_SECONDS = 8.0
_RUMBLE_HZ = 500.0  # Wind and handling are loud below this, and must not hide the birds above.
_NOISE_PEAK = 3  # In medians: what steady noise reaches by itself.


def _rumble_gains(hz: np.ndarray) -> np.ndarray:
    """How much of the power at each frequency counts towards the peak."""
    squares = np.square(np.maximum(hz, 1), dtype=np.float32)
    return np.asarray(np.square(squares / (squares + np.float32(_RUMBLE_HZ**2))))


def _running_peak(heights: np.ndarray, reach: int) -> np.ndarray:
    """The highest within ``reach`` on each side, by doubling the width that each value covers."""
    peaks, covered = np.pad(heights, reach), 1
    while step := min(covered, 2 * reach + 1 - covered):
        peaks, covered = np.maximum(peaks[:-step], peaks[step:]), covered + step
    return peaks


def capping_floor(power: Image, median: np.ndarray, range_db: float) -> np.ndarray:
    """The power to add to each pixel: ``range_db`` below a running, smoothed peak."""
    gains = _rumble_gains(power.hz)[:, None]
    heights = power.values - _NOISE_PEAK * median
    heights *= gains
    peaks = heights.max(axis=0, keepdims=True, initial=0)
    seconds = power.seconds[-1] - power.seconds[0]
    if seconds <= _PEAK_SECONDS / 2:
        peaks = peaks.max(keepdims=True)
    else:
        reach = round(_PEAK_SECONDS / 2 * peaks.size / seconds)
        peaks = _running_peak(peaks[0], reach)[None]
        peaks = cv2.blur(peaks, (reach | 1, 1))
    return np.asarray(peaks * (np.float32(10 ** (-range_db / 10)) / gains))
