"""What will be read: files, and their windows in runs that are scored together."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from mlsp._plumbing import cache, limits
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import Stamp, as_named, inode, path_text, real_path, sampled_digest, stamp
from mlsp.audio.decode import probe
from mlsp.audio.info import AudioInfo
from mlsp.audio.windows import Tiling, is_too_short, stretches_to_score

_WINDOWS_AT_ONCE, _SAMPLES_AT_ONCE = 32, 12_000_000
_SHORTEST_SECONDS = 0.01


class Listening(NamedTuple):
    """How every file is cut: the seconds of a window, of a hop, and of the scorer's own window."""

    window: float
    hop: float
    trained: float
    channel: int | None = None

    @classmethod
    def of(
        cls,
        window: float | None,
        hop: float | None,
        channel: int | None,
        trained: float | None,
        default_window: float = 0,
    ) -> Listening:
        """From a caller's options, checked. A scorer that was not trained hears any length."""
        window = (trained or default_window) if window is None else window
        hop = window if hop is None else hop
        if not _SHORTEST_SECONDS <= window <= limits.TRAINING_CLIP_SECONDS:
            raise MlspError(
                f"window must be from {_SHORTEST_SECONDS} to {limits.TRAINING_CLIP_SECONDS} s."
            )
        if not _SHORTEST_SECONDS <= hop < np.inf:
            raise MlspError(f"hop must be at least {_SHORTEST_SECONDS} s.")
        if channel is not None and channel < 1:
            raise MlspError("Channels count from 1.")
        return cls(float(window), float(hop), float(trained or window), channel and int(channel))


@dataclass(frozen=True)
class AudioFile:
    """One file. ``typed`` is its path as found, ``named`` is absolute, and ``path`` follows links.

    ``sample`` is a digest of a few of its bytes. ``heard_site`` is its site, if the scorer heeds
    it.
    """

    name: str
    typed: Path
    named: Path
    path: Path
    stamp: Stamp
    inode: int
    sample: str
    info: AudioInfo
    listening: Listening
    heard_site: str | None = None

    @classmethod
    def open(cls, path: Path, listening: Listening) -> Self:
        before, info = stamp(path), probe(path)
        if listening.channel is not None and listening.channel > info.channels:
            raise MlspError(
                f"{path}: there is no channel {listening.channel}; it has {info.channels}."
            )
        sample, number = sampled_digest(path), inode(path)[1]
        paths = path, as_named(path), real_path(path)
        return cls(path_text(path), *paths, before, number, sample, info, listening)

    def heard_at(self, site: str | None, is_heeded: bool) -> Self:
        return replace(self, heard_site=site) if site and is_heeded else self

    @property
    def tiling(self) -> Tiling:
        window, hop, _, _ = self.listening
        return Tiling(self.info.frames, self.info.sample_rate, window, hop)

    @property
    def is_too_short(self) -> bool:
        """Whether the whole file is a sliver, in which a model would find what is not there."""
        return is_too_short(self.info.seconds, self.listening.trained)

    def stretches(self, start: int, end: int) -> list[tuple[int, int]]:
        """The audio that the model hears for a window."""
        trained = max(round(self.listening.trained * self.info.sample_rate), 1)
        return stretches_to_score(
            start, end, frames=self.info.frames, window=self.tiling.length, trained=trained
        )

    def pieces(self) -> Iterator[Piece]:
        """Runs of windows that are small enough to decode and score at once."""
        window, hop, trained, _ = self.listening
        samples = max(window, hop) * self.info.sample_rate * self.info.channels
        stretches = len(self.stretches(0, self.tiling.length))
        heard = trained * self.info.sample_rate * stretches
        fitting = min(_SAMPLES_AT_ONCE // max(samples, heard), _WINDOWS_AT_ONCE // stretches)
        size, count = max(int(fitting), 1), self.tiling.windows
        return (Piece(self, first, min(first + size, count)) for first in range(0, count, size))


class Piece(NamedTuple):
    """Windows ``first`` up to ``last`` of a file: the unit that is scored, stored and resumed.

    ``likely_content`` is the digest of stored audio that it may be a copy of, and ``store`` the
    folder that may hold a network's embeddings of it.
    """

    file: AudioFile
    first: int
    last: int
    likely_content: str | None = None
    store: Path | None = None

    def cut(self) -> tuple[object, ...]:
        """All that shapes its results, besides the scorer and the audio."""
        return *self.file.listening, self.first, self.last, self.file.heard_site

    def guessed_name(self) -> str:
        """Equal for the same piece of a copy of the file, and seldom for another."""
        return cache.digest(self.file.sample, self.cut())

    def sure_name(self) -> str:
        """Equal only while the file is untouched."""
        return cache.digest(self.file.sample, self.cut(), self.file.inode, self.file.stamp)

    def spans(self) -> tuple[np.ndarray, np.ndarray]:
        """Start and end samples."""
        return self.file.tiling.spans(self.first, self.last)

    def times(self) -> np.ndarray:
        """``spans`` in seconds."""
        return self.file.tiling.times(self.first, self.last)

    def seconds(self) -> tuple[float, float]:
        """Where the piece starts and ends."""
        starts, ends = self.spans()
        return starts[0] / self.file.info.sample_rate, ends[-1] / self.file.info.sample_rate


def batches(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    """Pieces of short files joined up, so that each task is worth its overhead."""
    batch: list[Piece] = []
    load = 0.0
    for piece in pieces:
        starts, ends = piece.spans()
        size = max(len(starts) / _WINDOWS_AT_ONCE, (ends[-1] - starts[0]) / _SAMPLES_AT_ONCE)
        if batch and load + size > 1:
            yield batch
            batch, load = [], 0
        batch.append(piece)
        load += size
    if batch:
        yield batch
