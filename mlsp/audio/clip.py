"""A reference to a stretch of audio."""

import functools
import math
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np
import soxr

from mlsp._plumbing import cache, limits
from mlsp._plumbing.errors import warn_once
from mlsp._plumbing.files import Stamp, file_digest, stamp
from mlsp.audio import decode, memo
from mlsp.audio.channels import mix_channels
from mlsp.audio.info import Decoded, spans_text
from mlsp.audio.windows import moved_inside

# Every clip is brought to this level, so that no feature depends on the recording gain.
LEVEL_RMS = 0.05
# Recorders' anti-aliasing filters empty the top of the band.
USABLE_SHARE_OF_RATE = 0.45
_SILENCE = 256  # This many zeros in a row are not sound.


@dataclass(frozen=True, eq=False)
class Samples:
    """Mono audio in memory."""

    values: np.ndarray = field(repr=False)
    sample_rate: int

    @functools.cached_property
    def digest(self) -> str:
        return cache.digest(self.values, self.sample_rate)


@dataclass(frozen=True, eq=False)
class Clip:
    """A file, a window in a file, or, through ``from_samples``, samples in memory.

    Parameters
    ----------
    path : str or pathlib.Path, optional
        An audio file.
    start, end : float
        The window, in seconds. By default, all of the file.
    sample_rate : int, optional
        The rate of analysis, in Hz. By default, the audio's own.
    decoded : optional
        Set by ``from_samples``.
    channels : tuple of int, optional
        Which to mix, counted from 1. By default, all.
    cached : bool
        Whether features of the clip go to the cache, which pays if they will be needed again.
    file_stamp : optional
        Set by ``steady``.

    Examples
    --------
    >>> path = mlsp.load_dataset(mlsp.make_demo_data("demo", recordings=16)).items[0].clip.path
    >>> clip = mlsp.Clip(path, start=2.0, end=3.5)
    >>> clip.seconds, clip.rate, clip.samples().shape
    (1.5, 16000, (24000,))
    """

    path: Path | None = None
    start: float = 0.0
    end: float | None = None
    sample_rate: int | None = None
    decoded: Samples | None = None
    channels: tuple[int, ...] | None = None
    cached: bool = True
    file_stamp: Stamp | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if isinstance(self.path, str):
            object.__setattr__(self, "path", Path(self.path))
        if isinstance(self.channels, list):
            object.__setattr__(self, "channels", tuple(self.channels))

    @classmethod
    def from_samples(cls, samples: np.ndarray, sample_rate: int, *, cached: bool = False) -> "Clip":
        """A clip of mono samples, at a rate in Hz."""
        # A cached clip is known by a digest of its samples, so the caller's array is copied.
        values = np.array(samples, np.float32) if cached else np.asarray(samples, np.float32)
        return cls(decoded=Samples(values, sample_rate), cached=cached)

    def at(self, sample_rate: int | None) -> "Clip":
        """The same audio, analysed at another rate. None changes nothing."""
        unchanged = sample_rate in (None, self.sample_rate)
        return self if unchanged else replace(self, sample_rate=sample_rate)

    def steady(self) -> "Clip":
        """For one pass, which would otherwise ask the disk dozens of times if the file changed."""
        if self.decoded or not (self.path and self.cached):
            return self
        return replace(self, file_stamp=stamp(self.path))

    def at_usual_rate(self) -> "Clip":
        """At its own rate, unless that is above any that a recipe would choose."""
        return self.at(min(self.native_rate, limits.ANALYSIS_RATE))

    @property
    def native_rate(self) -> int:
        return self.decoded.sample_rate if self.decoded else self.info().sample_rate

    @property
    def rate(self) -> int:
        """The rate of analysis."""
        return self.sample_rate or self.native_rate

    @property
    def seconds(self) -> float:
        first, last = self.span()
        return (last - first) / self.native_rate

    @property
    def highest_hz(self) -> float:
        """Where the audio's own band ends, if that is short of the analysis. Otherwise infinity."""
        return USABLE_SHARE_OF_RATE * self.native_rate if self.native_rate < self.rate else np.inf

    def is_silent(self) -> bool:
        """Whether the audio is digital silence."""

        def compute() -> np.ndarray:
            samples = self.samples()
            return np.array(
                not (samples[:_SILENCE].any() or samples.any())
            )  # Most start with sound.

        return bool(memo.remember(self, "silent", compute))

    def identity(self) -> str:
        """A digest of the audio's content."""
        if self.decoded:
            return self.decoded.digest
        assert self.path is not None
        file_stamp = self.file_stamp or stamp(self.path)
        return _identity(self.path, file_stamp, self.start, self.end, self.channels)

    def excerpt(self, first: int, last: int) -> "Clip":
        """The samples from ``first`` up to ``last``, counted as ``span`` counts them."""
        if self.decoded:
            return replace(self, decoded=Samples(self.decoded.values[first:last], self.native_rate))
        return replace(self, start=first / self.native_rate, end=last / self.native_rate)

    def at_most(self, seconds: float) -> "Clip":
        """Its first seconds, or all of it if it is no longer."""
        if self.seconds <= seconds:
            return self
        first = self.span()[0]
        return self.excerpt(first, first + round(seconds * self.native_rate))

    def around(self, middle: float, seconds: float) -> "Clip":
        """So many seconds of its file, centred on a time as far as the file's ends allow."""
        length = round(seconds * self.native_rate)
        first = round(middle * self.native_rate) - length // 2
        return self.excerpt(*moved_inside(first, length, self.info().frames))

    def read(self) -> Decoded:
        """The chosen channels, and the samples of the file that were lost."""
        if self.decoded:
            return Decoded(self.decoded.values[None], [])
        assert self.path is not None
        samples, lost = decode.read(self.path, *self.span())
        return Decoded(samples[np.subtract(self.channels, 1)] if self.channels else samples, lost)

    def damage(self, decoded: Decoded) -> str:
        """A line that says what ``read`` lost, if anything."""
        seconds = [
            (start / self.native_rate, end / self.native_rate) for start, end in decoded.lost
        ]
        if not seconds:
            return ""
        return f"{self.path}: damaged from {spans_text(seconds)}, which is read as silence."

    def raw(self) -> np.ndarray:
        """The samples at their stored level, with channels mixed, at the native rate."""
        if self.decoded:
            return self.decoded.values
        return mix_channels(self.channel_samples(), self.native_rate)

    def channel_samples(self) -> np.ndarray:
        """The samples of ``read``, after a warning of any damage."""
        decoded = self.read()
        if decoded.lost:
            warn_once(self.damage(decoded))
        return decoded.samples

    def samples(self) -> np.ndarray:
        """Mono float32 at ``rate``, with NaN as silence, no offset and a fixed RMS level."""
        return memo.briefly(self, "samples", self._prepare)

    def info(self) -> decode.AudioInfo:
        """The rate, length and format of the whole file, or of the samples."""
        if self.decoded:
            return decode.AudioInfo(self.decoded.sample_rate, len(self.decoded.values), 1, "FLOAT")
        assert self.path is not None
        return decode.probe(self.path, self.file_stamp)

    def span(self) -> tuple[int, int]:
        """The first sample, and the one after the last."""
        if self.decoded:
            return 0, len(self.decoded.values)
        info = self.info()
        last = info.frames if self.end is None else round(self.end * info.sample_rate)
        last = min(max(last, 1), info.frames)
        return min(round(self.start * info.sample_rate), last - 1), last

    def _prepare(self) -> np.ndarray:
        samples = self.raw()
        low, high = float(samples.min()), float(samples.max())
        if not np.isfinite(high - low):
            samples = np.nan_to_num(samples, nan=0, posinf=0, neginf=0)
            low, high = float(samples.min()), float(samples.max())
        # Scaled first, so that float files of any magnitude neither overflow nor vanish.
        samples = samples * np.float32(1 / max(high, -low, 1e-30) if high > low else 0)
        _remove_offset(samples)
        if self.rate != self.native_rate:
            samples = soxr.resample(samples, self.native_rate, self.rate)
        if not len(samples):
            return np.zeros(1, np.float32)
        level = cv2.norm(samples) / math.sqrt(len(samples))
        if level > 0:
            samples *= LEVEL_RMS / level
        return samples


@functools.lru_cache(maxsize=2**17)
def _identity(
    path: Path, _stamp: object, start: float, end: float | None, channels: tuple[int, ...] | None
) -> str:
    """Every use of the cache asks for this."""
    return cache.digest(file_digest(path), Clip(path, start, end).span(), *channels or ())


def _remove_offset(samples: np.ndarray) -> None:
    """Subtract the mean, but leave stretches of digital silence silent."""
    blocks = samples[: len(samples) // _SILENCE * _SILENCE].reshape(-1, _SILENCE)
    silent = np.flatnonzero(blocks[:, 0] == 0)
    silent = silent[~blocks[silent].any(axis=1)]
    samples -= samples.sum() / max(len(samples) - _SILENCE * len(silent), 1)
    blocks[silent] = 0
