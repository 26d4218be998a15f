"""A stretch of audio, and what has been computed from it."""

import functools
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import soxr

from mlsp import cache
from mlsp.audio import decode
from mlsp.audio.channels import mix_channels
from mlsp.audio.info import Decoded, spans_text
from mlsp.files import file_digest

log = logging.getLogger("mlsp")

# Every clip is brought to this level, so that no feature depends on the recording gain.
LEVEL_RMS = 0.05
# Recorders' anti-aliasing filters empty the top of the band.
USABLE_SHARE_OF_RATE = 0.45
_SILENCE = 256  # This many zeros in a row are not sound.

_recent = threading.local()


@dataclass(frozen=True, eq=False)
class Clip:
    """A file, a window in a file (in seconds), or samples in memory.

    ``sample_rate`` is the rate of analysis; None means the audio's own. Results for a file go to
    the shared cache. Results for samples in memory live only as long as the clip. ``channels``
    count from 1, and None means all.
    """

    path: Path | None = None
    start: float = 0.0
    end: float | None = None
    sample_rate: int | None = None
    decoded: tuple[np.ndarray, int] | None = None
    channels: tuple[int, ...] | None = None
    _results: dict[str, np.ndarray] = field(default_factory=dict, repr=False)

    @classmethod
    def from_samples(cls, samples: np.ndarray, sample_rate: int) -> "Clip":
        """A clip of mono samples."""
        return cls(decoded=(np.asarray(samples, np.float32), sample_rate))

    def at(self, sample_rate: int | None) -> "Clip":
        """The same audio, analysed at another rate. None changes nothing."""
        unchanged = sample_rate in (None, self.sample_rate)
        return self if unchanged else replace(self, sample_rate=sample_rate)

    @property
    def native_rate(self) -> int:
        return self.decoded[1] if self.decoded else self._info().sample_rate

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
        return bool(self.remember("silent", lambda: np.array(not self.samples().any())))

    def identity(self) -> str:
        """A digest of the audio's content."""
        if self.path is None:
            return cache.digest(*self.decoded or ())
        return cache.digest(file_digest(self.path), self.span(), *self.channels or ())

    def sound_digest(self) -> str:
        """A digest of the samples, equal for copies under any tags and lossless format.

        It is empty for digital silence, which is no copy of anything.
        """
        samples = np.nan_to_num(self.raw())
        return cache.digest(samples) if np.ptp(samples) else ""

    def read(self) -> Decoded:
        """The chosen channels of a file's clip, and the samples of the file that were lost."""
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
            return self.decoded[0]
        decoded = self.read()
        if decoded.lost:
            _warn_once(self.damage(decoded))
        return mix_channels(decoded.samples, self.native_rate)

    def samples(self) -> np.ndarray:
        """Mono float32 at ``rate``, with NaN as silence, no offset and a fixed RMS level."""
        return self.briefly("samples", self._prepare)

    def briefly(self, what: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """Keep a large result only until this thread turns to another clip."""
        if getattr(_recent, "owner", None) is not self._results:
            _recent.owner, _recent.values = self._results, {}
        values: dict[str, np.ndarray] = _recent.values
        key = self._key(what)
        if key not in values:
            values[key] = compute()
            values[key].flags.writeable = False
        return values[key]

    def remember(
        self, what: str, compute: Callable[[], np.ndarray], *, disk: bool = True
    ) -> np.ndarray:
        """A result that depends only on this audio and on what ``what`` describes."""
        value = self.recall(what, disk=disk)
        if value is None:
            value = compute()
            self.keep(what, value, disk=disk)
        return value

    def recall(self, what: str, *, disk: bool = True) -> np.ndarray | None:
        """A result kept earlier, or None."""
        key = self._key(what)
        return self._results.get(key) if self.decoded else cache.get(key, disk=disk)

    def keep(self, what: str, value: np.ndarray, *, disk: bool = True) -> None:
        """Keep a result for ``recall``."""
        if self.decoded:
            self._results[self._key(what)] = value
        else:
            cache.put(self._key(what), value, disk=disk)

    def _key(self, what: str) -> str:
        if self.decoded:
            return f"{self.rate} {what}"
        return cache.digest(self.identity(), self.rate, what)

    def _info(self) -> decode.AudioInfo:
        assert self.path is not None
        return decode.probe(self.path)

    def span(self) -> tuple[int, int]:
        """The first sample, and the one after the last."""
        if self.decoded:
            return 0, len(self.decoded[0])
        info = self._info()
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
        level = np.sqrt(np.square(samples).mean())
        if level > 0:
            samples *= LEVEL_RMS / level
        return samples


@functools.lru_cache(maxsize=1024)
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def _remove_offset(samples: np.ndarray) -> None:
    """Subtract the mean, but leave stretches of digital silence silent."""
    blocks = samples[: len(samples) // _SILENCE * _SILENCE].reshape(-1, _SILENCE)
    silent = np.flatnonzero(blocks[:, 0] == 0)
    silent = silent[~blocks[silent].any(axis=1)]
    samples -= samples.sum() / max(len(samples) - _SILENCE * len(silent), 1)
    blocks[silent] = 0
