"""What a scan will read: files, their sites and clocks, and their windows in samples."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from mlsp.audio.clock import start_time
from mlsp.audio.decode import AUDIO_SUFFIXES, AudioInfo, probe
from mlsp.data.names import fold
from mlsp.errors import MlspError
from mlsp.files import PathLike, stamp, visible_files

SiteFrom = Literal["auto", "folder", "name"]
_WINDOWS_AT_ONCE, _SAMPLES_AT_ONCE = 32, 12_000_000
_BEFORE_CLOCK = re.compile(r"(.+?)(?:_+\d(?:\+\d)?_)?[_$-]\d{8}[_T$-]\d{6}")
_NOT_A_SITE = re.compile(r"data\d?|audio|wavs?|src_wavs|essential_data|recordings|[\d_-]{8,}|\d{4}")


@dataclass(frozen=True)
class Source:
    """One audio file. ``name`` is its path as typed. ``window`` and ``hop`` are seconds."""

    name: str
    path: Path
    stamp: tuple[int, int, int]
    info: AudioInfo
    site: str | None
    clock: datetime | None
    window: float
    hop: float
    channel: int | None

    @property
    def windows(self) -> int:
        """Windows go on until one reaches the end of the file. That one may be shorter."""
        length, step = self._samples()
        count = max(math.floor((self.info.frames - length) / step), 0) + 1
        uncovered = round((count - 1) * step) + length < self.info.frames
        return count + (uncovered and round(count * step) < self.info.frames)

    def spans(self, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
        """Start and end samples. Each is rounded on its own, so that errors never add up."""
        length, step = self._samples()
        starts = np.rint(np.arange(first, last) * step).astype(np.int64)
        return starts, np.minimum(starts + length, self.info.frames)

    def pieces(self) -> Iterator["Piece"]:
        """Runs of windows that are small enough to decode at once."""
        fitting = _SAMPLES_AT_ONCE // (max(self._samples()) * self.info.channels)
        size = int(min(max(fitting, 1), _WINDOWS_AT_ONCE))
        count = self.windows
        return (Piece(self, first, min(first + size, count)) for first in range(0, count, size))

    def _samples(self) -> tuple[int, float]:
        return max(round(self.window * self.info.sample_rate), 1), self.hop * self.info.sample_rate


class Piece(NamedTuple):
    """Windows ``first`` up to ``last`` of a file: the unit that is scored, saved and resumed."""

    source: Source
    first: int
    last: int

    def spans(self) -> tuple[np.ndarray, np.ndarray]:
        """Start and end samples."""
        return self.source.spans(self.first, self.last)


def find_audio(paths: Iterable[PathLike]) -> dict[Path, Path | None]:
    """Each audio file once, with the folder that it was found under, if any."""
    found: dict[Path, tuple[Path, Path | None]] = {}
    for path in map(Path, paths):
        files = visible_files(path, AUDIO_SUFFIXES) if path.is_dir() else [path]
        if not files:
            raise MlspError(f"{path} holds no audio files ({', '.join(AUDIO_SUFFIXES)}).")
        for file in files:
            found.setdefault(file.resolve(), (file, path if path.is_dir() else None))
    return dict(found.values())


def open_source(
    file: Path, site: str | None, *, window: float, hop: float, channel: int | None
) -> Source:
    """Read a file's header."""
    info = probe(file)
    if channel is not None and channel > info.channels:
        raise MlspError(f"{file}: there is no channel {channel}; it has {info.channels}.")
    clock = start_time(file)
    return Source(
        file.as_posix(), file.resolve(), stamp(file), info, site, clock, window, hop, channel
    )


def find_site(file: Path, root: Path | None, rule: SiteFrom, known: Sequence[str]) -> str | None:
    """A file's site, from its nearest folder or from the start of its name.

    ``auto`` takes whichever is a site that the model knows. Failing that it takes a folder below
    the one being scanned, then what stands before the date in the name, then that folder itself.
    """
    folders = [p.name for p in file.absolute().parents if not _NOT_A_SITE.fullmatch(fold(p.name))]
    folder = next((name for name in folders if name not in ("", "..")), None)
    dated = _BEFORE_CLOCK.match(file.stem)
    prefix = dated[1] if dated else file.stem.split("_")[0]
    sites = {fold(site): site for site in known}
    if rule == "auto":
        below = root is not None and folder in file.relative_to(root).parts[:-1]
        is_root = root is not None and folder == root.absolute().name
        options = [name for name in (folder, prefix) if name and fold(name) in sites]
        options += [folder or ""] * below + [prefix] * bool(dated) + [folder or ""] * is_root
        chosen = options[0] if options else None
    else:
        chosen = folder if rule == "folder" else prefix
    return sites.get(fold(chosen), chosen) if chosen else None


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
