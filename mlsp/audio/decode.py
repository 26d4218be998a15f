"""Reading and writing audio files through libsndfile."""

import functools
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from mlsp.errors import MlspError
from mlsp.files import stamp, write_bytes

AUDIO_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".aif", ".aiff", ".w64")
# An MP3 frame borrows bits from those before it, so decoding starts this much early.
_MP3_RUN_UP = 16 * 1152


@dataclass(frozen=True)
class AudioInfo:
    """What a file holds. ``frames`` counts the samples that can really be decoded."""

    sample_rate: int
    frames: int
    channels: int
    subtype: str
    comment: str
    truncated: bool

    @property
    def seconds(self) -> float:
        return self.frames / self.sample_rate


def probe(path: Path) -> AudioInfo:
    """Describe an audio file without decoding it all."""
    return _probe(path, stamp(path))


@functools.lru_cache(maxsize=2**16)
def _probe(path: Path, file_stamp: tuple[int, int, int]) -> AudioInfo:
    if file_stamp[0] == 0:
        raise MlspError(f"{path}: the file is empty.")
    with _open(path) as file:
        frames = file.frames
        if frames and not _can_read(path, frames - 1):
            low, high = 0, frames - 1
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if _can_read(path, middle) else (low, middle)
            frames = low
        if frames == 0:
            raise MlspError(f"{path}: the file has a header but no samples.")
        # libsndfile mends a WAV header that promises too much, and says so only in its log.
        mended = any(
            line.startswith("data") and "should be" in line for line in file.extra_info.splitlines()
        )
        truncated = mended or (frames < file.frames and file.format != "MP3")
        return AudioInfo(
            file.samplerate, frames, file.channels, file.subtype, file.comment, truncated
        )


def read(path: Path, first: int, last: int, *, channel: int | None = None) -> np.ndarray:
    """Samples ``first`` up to ``last`` as mono float32: one channel (from 1), or their mean.

    NaN and infinite samples are returned as they are.
    """
    with _open(path) as file:
        if channel is not None and not 1 <= channel <= file.channels:
            raise MlspError(f"{path}: there is no channel {channel}; it has {file.channels}.")
        run_up = min(first, _MP3_RUN_UP) if file.format == "MP3" else 0
        if first > run_up:
            file.seek(first - run_up)
        # numpy converts the usual 16-bit samples several times faster than libsndfile does.
        stored = "int16" if file.subtype == "PCM_16" else "float32"
        samples = file.read(last - first + run_up, dtype=stored, always_2d=True)[run_up:]
    if len(samples) < last - first:
        raise MlspError(f"{path}: the audio is damaged after sample {first + len(samples):,}.")
    chosen = samples.T if channel is None else samples.T[channel - 1 : channel]
    scale = np.float32((2**-15 if stored == "int16" else 1) / len(chosen))
    return functools.reduce(np.add, (np.multiply(one, scale) for one in chosen))


def encode(samples: np.ndarray, sample_rate: int, container: str, subtype: str) -> bytes:
    """The bytes of an audio file."""
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, sample_rate, subtype, format=container)
    return buffer.getvalue()


def write_audio(path: Path, samples: np.ndarray, sample_rate: int, subtype: str) -> None:
    """Write a clip, in the format that the path's suffix names."""
    write_bytes(path, encode(samples, sample_rate, path.suffix[1:], subtype), durable=False)


@contextmanager
def _open(path: Path) -> Iterator[soundfile.SoundFile]:
    try:
        with soundfile.SoundFile(path) as file:
            yield file
    except soundfile.LibsndfileError as error:
        cause = error.error_string.rstrip(".") or "it is damaged"
        raise MlspError(f"{path}: cannot be read as audio ({cause}).") from error


def _can_read(path: Path, frame: int) -> bool:
    try:
        return len(read(path, frame, frame + 1)) == 1
    except MlspError:
        return False
