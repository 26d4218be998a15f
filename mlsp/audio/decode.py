"""Reading and writing audio files.

libsndfile reads what it reads exactly and fast. The rest goes to FFmpeg.
"""

import functools
import io
import os
import re
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import BinaryIO

import numpy as np
import soundfile

from mlsp._plumbing.errors import MlspError, counted, some
from mlsp._plumbing.files import Stamp, stamp, visible_files, write_bytes
from mlsp.audio import triggered, wav
from mlsp.audio.info import CONVERTED_TRIGGER, CUT_SHORT, JOINED_WAV, STALE_AIFF, AudioInfo, Decoded

AUDIO_SUFFIXES = (
    ".wav",
    ".flac",
    ".mp3",
    ".ogg",
    ".m4a",
    ".oga",
    ".opus",
    ".aif",
    ".aiff",
    ".aifc",
    ".w64",
    ".rf64",
    ".bwf",
    ".wave",
    ".caf",
    ".au",
    ".aac",
    ".mp2",
    ".wv",
    ".wma",
    ".amr",
    ".3gp",
    ".ape",
    ".mka",
    ".spx",
)
# Recorders' closed formats, and video, whose sound is read only if the file is named.
PASSED_OVER_SUFFIXES = (
    ".w4v",
    ".wac",
    ".sud",
    ".zc",
    ".dss",
    ".ds2",
    ".raw",
    ".pcm",
    ".mp4",
    ".mov",
    ".avi",
    ".mkv",
    ".webm",
)
_OGG_PAGE = re.compile(rb"OggS\0.{9}(.{4})(.{4})", re.DOTALL)  # A serial, and a page number.
_OGG_PAGE_BYTES, _OGG_PLACES_TRIED = 65_307, 8
_OGG_END_FLAG = 4
_UNKNOWN_LENGTH = 2**62
_METADATA_BYTES = 2**16
_SKIPPED_AT_ONCE = 2**20
_COMPARED_FRAMES = 2048
_may_decode = ContextVar("may_decode", default=True)


class NeedsDecoding(BaseException):
    """No fault, so no plugin's handler of faults must catch it."""


@contextmanager
def without_decoding() -> Iterator[None]:
    """Raise ``NeedsDecoding`` in place of reading samples, to learn whether the cache is enough."""
    token = _may_decode.set(False)
    try:
        yield
    finally:
        _may_decode.reset(token)


_LAST_OGG_PAGE_SECONDS = 6


def find_audio(folder: Path, *, dead_links: bool = False) -> tuple[list[Path], str]:
    """The audio files below a folder, and a warning of any in other formats."""
    found = visible_files(folder, AUDIO_SUFFIXES + PASSED_OVER_SUFFIXES, dead_links=dead_links)
    others = [path for path in found if path.suffix.lower() in PASSED_OVER_SUFFIXES]
    audio = [path for path in found if path.suffix.lower() not in PASSED_OVER_SUFFIXES]
    if not others:
        return audio, ""
    return audio, (
        f"Passed over {counted(len(others), 'file')} in other formats: {some(others, 4)}. "
        "Convert them to WAV or FLAC."
    )


def probe(path: Path, file_stamp: Stamp | None = None) -> AudioInfo:
    """Describe an audio file without decoding it all."""
    return _probe(path, file_stamp or stamp(path))


def read(path: Path, first: int, last: int, info: AudioInfo | None = None) -> Decoded:
    """Samples ``first`` up to ``last`` of every channel. NaN and infinity are left as they are."""
    if not _may_decode.get():
        raise NeedsDecoding
    info = info or probe(path)
    if info.pauses:
        samples = np.zeros((1, last - first), np.float32)
        with _open(path) as file:
            for start, end, stored in triggered.stored_runs(info.pauses, first, last):
                run = _read_frames(file, stored, end - start)
                samples[:, start - first : start - first + run.shape[1]] = run
        return Decoded(samples, [])
    if not info.needs_ffmpeg:
        try:
            with _open(path) as file:
                if file.format == "OGG":
                    samples = _read_ogg(file, first, last)
                else:
                    samples = _read_frames(file, first, last - first)
            if samples.shape[1] == last - first:
                return Decoded(samples, [])
        except soundfile.LibsndfileError:
            pass  # FFmpeg can step over the damage.
    return _ffmpeg().read(path, info, first, last)  # type: ignore[no-any-return]


def encode(samples: np.ndarray, sample_rate: int, container: str, subtype: str) -> bytes:
    """The bytes of an audio file."""
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, sample_rate, subtype, format=container)
    return buffer.getvalue()


def write_audio(path: Path, samples: np.ndarray, sample_rate: int, subtype: str) -> None:
    """Write a clip, in the format that the path's suffix names."""
    write_bytes(path, encode(samples, sample_rate, path.suffix[1:], subtype), durable=False)


def _ffmpeg() -> ModuleType:
    """Imported when needed, as loading FFmpeg would slow the start of every command."""
    from mlsp.audio import ffmpeg

    return ffmpeg


@functools.lru_cache(maxsize=2**17)
def _probe(path: Path, file_stamp: Stamp) -> AudioInfo:
    with _open_bytes(path) as stored:
        if file_stamp[0] == 0:
            raise MlspError(f"{path}: the file is empty.")
        layout = wav.read_layout(stored)
        is_mpeg = layout.is_mpeg if layout else _is_mpeg(path, stored)
        is_stale_aiff = _is_stale_aiff(stored, file_stamp[0])
        is_chained = _is_chained_ogg(stored, file_stamp[0])
        is_cut_ogg = _is_cut_ogg(stored, file_stamp[0])
    info = None if is_mpeg or is_chained else _probe_with_libsndfile(path)
    info = info or _ffmpeg().probe(path, joined=is_chained)
    if info.frames == 0:
        raise MlspError(f"{path}: the file has a header but no samples.")
    if layout is None:
        if triggered.is_triggered(path, ""):
            return replace(info, fault=CONVERTED_TRIGGER)
        if is_cut_ogg:
            return replace(info, fault=CUT_SHORT)
        return replace(info, fault=STALE_AIFF) if is_stale_aiff else info
    if layout.is_joined:
        return replace(info, fault=JOINED_WAV)
    if triggered.is_triggered(path, info.comment) and (info.subtype, info.channels) == (
        "PCM_16",
        1,
    ):
        pauses = triggered.find_pauses(path, layout.start, info.frames)
        frames = info.frames + triggered.added_frames(pauses)
        return replace(info, frames=frames, pauses=pauses, triggered=True)
    return info


def _probe_with_libsndfile(path: Path) -> AudioInfo | None:
    """None unless libsndfile knows the codec, and finds the end where it expects."""
    try:
        with _open(path) as file:
            if file.frames >= _UNKNOWN_LENGTH:
                return None
            if file.format == "FLAC" and not _flac_is_as_stated(file, stamp(path)[0]):
                return None
            # libsndfile mends a header that promises too much, and says so only in its log.
            is_cut = any(
                line.lstrip().startswith(("data", "SSND")) and "should be" in line
                for line in file.extra_info.splitlines()
            )
            fault = CUT_SHORT if is_cut else ""
            return AudioInfo(
                file.samplerate, file.frames, file.channels, file.subtype, file.comment, fault
            )
    except soundfile.LibsndfileError:
        return None


def _flac_is_as_stated(file: soundfile.SoundFile, size: int) -> bool:
    """A file that is larger than its stated samples uncompressed holds more than it says."""
    uncompressed = file.frames * file.channels * (3 if file.subtype == "PCM_24" else 2)
    if not file.frames or size > uncompressed + _METADATA_BYTES:
        return False
    return bool(_read_frames(file, file.frames - 1, 1).size)


def _is_mpeg(path: Path, stored: BinaryIO) -> bool:
    """libsndfile misjudges an MP3's length, and its decoder prints to the terminal."""
    stored.seek(0)
    return stored.read(3).startswith((b"ID3", b"\xff")) or path.suffix.lower() == ".mp3"


def _is_stale_aiff(stored: BinaryIO, size: int) -> bool:
    stored.seek(0)
    head = stored.read(8)
    return head.startswith(b"FORM") and size - int.from_bytes(head[4:]) > _METADATA_BYTES


def _is_cut_ogg(stored: BinaryIO, size: int) -> bool:
    """Whether its last page is not flagged as the end of a stream."""
    stored.seek(0)
    if stored.read(4) != b"OggS":
        return False
    stored.seek(max(size - _OGG_PAGE_BYTES, 0))
    flags = stored.read().rpartition(b"OggS\0")[2][:1]
    return not int.from_bytes(flags) & _OGG_END_FLAG


def _is_chained_ogg(stored: BinaryIO, size: int) -> bool:
    """Whether pages from all through the file are of several streams. libsndfile reads one."""
    stored.seek(0)
    if not (head := stored.read(22)).startswith(b"OggS"):
        return False
    serial, reached = head[14:18], 0
    for position in np.linspace(0, max(size - _OGG_PAGE_BYTES, 0), _OGG_PLACES_TRIED).astype(int):
        stored.seek(int(position))
        pages = _OGG_PAGE.findall(stored.read(_OGG_PAGE_BYTES))
        numbers = [reached, *(int.from_bytes(number, "little") for _, number in pages)]
        if any(page[0] != serial for page in pages) or numbers != sorted(numbers):
            return True
        reached = numbers[1] if pages else reached
    return False


@contextmanager
def _open_bytes(path: Path) -> Iterator[BinaryIO]:
    try:
        if not stat.S_ISREG(path.stat().st_mode):  # Opening a pipe would wait for ever.
            raise MlspError(f"{path}: it is not an ordinary file.")
        with path.open("rb") as stored:
            yield stored
    except OSError as error:
        raise MlspError(f"{path}: {error.strerror}.") from error


@contextmanager
def _open(path: Path) -> Iterator[soundfile.SoundFile]:
    with ExitStack() as stack:
        stored = stack.enter_context(_open_bytes(path))
        layout = wav.read_layout(stored)
        opened: object = os.fsencode(path) if os.name == "posix" else path
        if layout and layout.end > layout.stated_end:
            opened = wav.Mended(stored, layout)
        yield stack.enter_context(soundfile.SoundFile(opened))


def _read_frames(file: soundfile.SoundFile, first: int, count: int) -> np.ndarray:
    """Float32 (channels, frames). There are fewer than ``count`` if the file ends."""
    if not file.seekable():  # GSM and some ADPCM can only be read from the start.
        for skipped in range(0, first, _SKIPPED_AT_ONCE):
            file.read(min(first - skipped, _SKIPPED_AT_ONCE), dtype="int16")
    elif first != file.tell():
        file.seek(first)
    # numpy converts the usual 16-bit samples several times faster than libsndfile does.
    if file.subtype == "PCM_16":
        whole_numbers = file.read(count, dtype="int16", always_2d=True)
        return np.multiply(whole_numbers.T, np.float32(2**-15), order="C")
    return np.ascontiguousarray(file.read(count, dtype="float32", always_2d=True).T)


def _read_ogg(file: soundfile.SoundFile, first: int, last: int) -> np.ndarray:
    """Too few frames if there is damage, which libsndfile would close up without a word."""
    # Its seeks into a stream's last page go astray, so that page is only ever read into.
    safe_end = max(file.frames - _LAST_OGG_PAGE_SECONDS * file.samplerate, 0)
    start, stop = min(first, safe_end), last if last <= safe_end else file.frames
    samples = _read_frames(file, start, stop - start)
    is_whole = samples.shape[1] == stop - start
    if is_whole and stop < file.frames:  # After a hole, a fresh seek finds other last samples.
        tail = samples[:, -_COMPARED_FRAMES:]
        again = _read_frames(file, stop - tail.shape[1], tail.shape[1])
        is_whole = again.shape == tail.shape and np.std(again - tail) <= np.std(tail) / 2
    return samples[:, first - start : last - start] if is_whole else samples[:, :0]
