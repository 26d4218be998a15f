"""WAV files whose header is wrong about their length.

A recorder that loses power leaves a size that is stale or zero, and sizes wrap at 4 GiB.
libsndfile still does all the decoding, through a view of the file with those sizes mended.
"""

import io
import os
import re
import struct
from typing import Any, BinaryIO, NamedTuple

_WRAP = 2**32
_CHUNK_ID = re.compile(rb"[A-Za-z_][A-Za-z0-9_ -]{3}")
_MOST_CHUNKS = 100
_PADDING_BYTES = 512  # Too little after the samples to be lost audio.
_MPEG_CODECS = (0x50, 0x55)


class Layout(NamedTuple):
    """Where the samples lie, in bytes. ``stated_end`` is where the header says that they stop."""

    start: int
    stated_end: int
    end: int
    is_mpeg: bool
    is_joined: bool


def read_layout(file: BinaryIO) -> Layout | None:
    """The layout of a WAV or RF64 file, or None for any other."""
    length = file.seek(0, os.SEEK_END)
    head = _bytes_at(file, 0, 12)
    if head[:4] not in (b"RIFF", b"RF64") or head[8:] != b"WAVE":
        return None
    position, codec, long_size = 12, 0, None
    for _ in range(_MOST_CHUNKS):
        chunk = _bytes_at(file, position, 24).ljust(24, b"\0")
        name, size = struct.unpack_from("<4sI", chunk)
        position += 8
        if name == b"fmt ":
            (codec,) = struct.unpack_from("<H", chunk, 8)
        elif name == b"ds64":
            (long_size,) = struct.unpack_from("<Q", chunk, 16)
        elif name == b"data" and position <= length:
            stated_end = position + (size if long_size is None else long_size)
            end = stated_end + max(length - stated_end, 0) // _WRAP * _WRAP
            after = end + (end - position) % 2
            is_joined = _bytes_at(file, after, 4) == b"RIFF"
            if not any(_ends_the_samples(file, at, length) for at in (end, after)):
                end = length
            return Layout(position, stated_end, end, codec in _MPEG_CODECS, is_joined)
        position += size + size % 2
    return None


def _ends_the_samples(file: BinaryIO, position: int, length: int) -> bool:
    """Whether only metadata follows."""
    if length - position < _PADDING_BYTES:
        return True
    name, size = struct.unpack("<4sI", _bytes_at(file, position, 8))
    is_chunk = _CHUNK_ID.fullmatch(name) and position + size <= length
    return bool(is_chunk) or name.startswith(b"ID3")


def _bytes_at(file: BinaryIO, position: int, count: int) -> bytes:
    file.seek(position)
    return file.read(count)


class Mended(io.RawIOBase):
    """The file up to its last sample, with the sizes that make libsndfile read to the end.

    Those are the sizes that libsndfile itself leaves in a file that it never closed.
    """

    def __init__(self, file: BinaryIO, layout: Layout) -> None:
        header = _bytes_at(file, 0, layout.start)
        self._header = b"RIFF" + struct.pack("<I", 8) + header[8:-4] + struct.pack("<I", 0)
        self._file, self._length, self._position = file, layout.end, 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._length}
        self._position = origins[whence] + offset
        return self._position

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = max(min(len(buffer), self._length - self._position), 0)
        content = self._header[self._position : self._position + count]
        content += _bytes_at(self._file, self._position + len(content), count - len(content))
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)
