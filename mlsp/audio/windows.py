"""Cutting a recording into windows, for training and scanning alike."""

import math
from typing import NamedTuple

import numpy as np

# Less than this share of a window is too little to judge, and joins the window before it.
SLIVER = 0.25
# A model is trusted on windows from half to one and a half times the length that it trained on.
_SHORTEST_SHARE, LONGEST_SHARE = 0.5, 1.5
_SHORTEST_SHARE_TO_JUDGE, _ALWAYS_LONG_ENOUGH_SECONDS = 0.1, 0.5


class Tiling(NamedTuple):
    """Windows of ``window`` seconds, one every ``hop``, until one reaches the recording's end."""

    frames: int
    sample_rate: int
    window: float
    hop: float

    @property
    def length(self) -> int:
        """A window's samples."""
        return max(round(self.window * self.sample_rate), 1)

    @property
    def windows(self) -> int:
        """How many there are."""
        step = self.hop * self.sample_rate
        whole = max(math.floor((self.frames - self.length) / step), 0) + 1
        is_covered = round((whole - 1) * step) + self.length >= self.frames
        is_sliver = self.frames - round(whole * step) < SLIVER * self.length
        return whole if is_covered or is_sliver else whole + 1

    def spans(self, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
        """Start and end samples. Each is rounded on its own, so that errors never add up."""
        starts = np.rint(np.arange(first, last) * (self.hop * self.sample_rate)).astype(np.int64)
        ends = np.minimum(starts + self.length, self.frames)
        if first < last == self.windows and self.frames - ends[-1] < SLIVER * self.length:
            ends[-1] = self.frames
        return starts, ends

    def edges(self) -> np.ndarray:
        """The seconds at which windows start, and then the recording's end."""
        return np.append(np.arange(self.windows) * self.hop, self.frames / self.sample_rate)

    def times(self, first: int, last: int) -> np.ndarray:
        """``spans`` in seconds, to the microsecond: (2, windows)."""
        return np.round(np.array(self.spans(first, last)) / self.sample_rate, 6)


def tiles(start: int, end: int, sample_rate: int, seconds: float) -> list[tuple[int, int]]:
    """The samples from ``start`` up to ``end``, cut as a scan cuts a file."""
    tiling = Tiling(end - start, sample_rate, seconds, seconds)
    starts, ends = (part + start for part in tiling.spans(0, tiling.windows))
    return list(zip(starts.tolist(), ends.tolist(), strict=True))


def moved_inside(first: int, length: int, frames: int) -> tuple[int, int]:
    """A span of samples, moved no further than it takes to lie in a recording of ``frames``."""
    first = max(min(first, frames - length), 0)
    return first, min(first + length, frames)


def is_too_short(seconds: float, trained_seconds: float) -> bool:
    """Whether a recording is a sliver, in which a model would find what is not there."""
    return seconds < min(_SHORTEST_SHARE_TO_JUDGE * trained_seconds, _ALWAYS_LONG_ENOUGH_SECONDS)


def stretches_to_score(
    start: int, end: int, *, frames: int, window: int, trained: int
) -> list[tuple[int, int]]:
    """Where to listen for a window, in a recording of ``frames``. The best score is the window's.

    ``window`` is the length that was asked for, and ``trained`` the model's own, in samples. A far
    longer window is covered with stretches of that length, and a far shorter one is centred in one.
    """
    if window > LONGEST_SHARE * trained and end - start > trained:
        count = max(math.ceil((end - start) / trained - 0.05), 1)
        starts = np.linspace(start, end - trained, count).round().astype(int).tolist()
        return [(first, first + trained) for first in starts] if count > 1 else [(start, end)]
    if window < _SHORTEST_SHARE * trained:
        return [moved_inside((start + end - trained) // 2, trained, frames)]
    return [(start, end)]
