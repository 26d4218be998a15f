"""What a scan will read: files, and their windows in runs that are scored together."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlsp.audio.info import AudioInfo
from mlsp.audio.windows import Tiling, stretches_to_score
from mlsp.survey.deployments import Deployment

_WINDOWS_AT_ONCE, _SAMPLES_AT_ONCE = 32, 12_000_000
_SHORTEST_SHARE_OF_TRAINED, _ALWAYS_LONG_ENOUGH_SECONDS = 0.1, 0.5


class Listening(NamedTuple):
    """How every file is cut: the seconds of a window, of a hop, and of the model's own window."""

    window: float
    hop: float
    trained: float
    channel: int | None = None


@dataclass(frozen=True)
class Source:
    """One audio file. ``typed`` is its path as it was found, and ``path`` has links followed.

    ``clock`` is its start, and ``zone`` that of its local days. ``not_effort`` says why it must be
    left out of the totals, if it must.
    """

    name: str
    typed: Path
    path: Path
    stamp: tuple[int, int, int]
    info: AudioInfo
    listening: Listening
    site: str | None = None
    clock: datetime | None = None
    zone: tzinfo | None = None
    deployment: Deployment | None = None
    not_effort: str = ""

    @property
    def tiling(self) -> Tiling:
        window, hop, _, _ = self.listening
        return Tiling(self.info.frames, self.info.sample_rate, window, hop)

    @property
    def is_too_short(self) -> bool:
        """Whether the whole file is a sliver, in which a model would find what is not there."""
        shortest = _SHORTEST_SHARE_OF_TRAINED * self.listening.trained
        return self.info.seconds < min(shortest, _ALWAYS_LONG_ENOUGH_SECONDS)

    def local_times(self, starts: np.ndarray) -> list[datetime]:
        """The times of these samples. Empty for a file with no clock."""
        if self.clock is None:
            return []
        times = [self.clock + timedelta(seconds=start) for start in starts / self.info.sample_rate]
        return [time.astimezone(self.zone) for time in times] if self.zone else times

    def stretches(self, start: int, end: int) -> list[tuple[int, int]]:
        """The audio that the model hears for a window."""
        trained = max(round(self.listening.trained * self.info.sample_rate), 1)
        return stretches_to_score(
            start, end, frames=self.info.frames, window=self.tiling.length, trained=trained
        )

    def pieces(self) -> Iterator["Piece"]:
        """Runs of windows that are small enough to decode and score at once."""
        window, hop, trained, _ = self.listening
        samples = max(window, hop) * self.info.sample_rate * self.info.channels
        stretches = len(self.stretches(0, self.tiling.length))
        heard = trained * self.info.sample_rate * stretches
        fitting = min(_SAMPLES_AT_ONCE // max(samples, heard), _WINDOWS_AT_ONCE // stretches)
        size, count = max(int(fitting), 1), self.tiling.windows
        return (Piece(self, first, min(first + size, count)) for first in range(0, count, size))


class Piece(NamedTuple):
    """Windows ``first`` up to ``last`` of a file: the unit that is scored, saved and resumed."""

    source: Source
    first: int
    last: int

    def spans(self) -> tuple[np.ndarray, np.ndarray]:
        """Start and end samples."""
        return self.source.tiling.spans(self.first, self.last)

    def seconds(self) -> tuple[float, float]:
        """Where the piece starts and ends."""
        starts, ends = self.spans()
        return starts[0] / self.source.info.sample_rate, ends[-1] / self.source.info.sample_rate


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
