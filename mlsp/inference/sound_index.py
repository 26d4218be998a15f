"""The sounds of whole files, laid end to end so that a search can read them at memory's speed.

The index is a copy of what the window store holds, in shards that are never changed. A shard is a
checksum, a count, a catalogue of files, and their records. Any may be deleted or damaged, which
costs only the time to copy it again.
"""

from __future__ import annotations

import contextlib
import mmap
import os
import struct
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import xxhash

from mlsp._plumbing import cache
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import atomic, inode, sampled_digest, stamp
from mlsp.audio.windows import Tiling
from mlsp.inference.plan import AudioFile, Listening
from mlsp.inference.store import WindowStore

_HEADER = struct.Struct("<QQ")
_ENTRY = np.dtype([("name", "S32"), ("sounds", "<u8"), ("frames", "<u8"), ("rate", "<u8")])
_SHARD_BYTES = 2**26


class IndexedFile(NamedTuple):
    """A file's sounds, in the order of their windows. They are read from disk as they are used."""

    path: Path
    tiling: Tiling
    records: np.ndarray
    damaged: Sequence[tuple[float, float]] = ()  # The seconds that could not be decoded.

    def window_seconds(self) -> np.ndarray:
        """Each window's start and end: (2, windows)."""
        return self.tiling.times(0, self.tiling.windows)


class SoundIndex:
    """One scorer's shards, for one way of cutting files."""

    def __init__(self, store: WindowStore, listening: Listening, record: np.dtype) -> None:
        self.store, self.listening, self.record = store, listening, record
        self.folder = store.path.with_suffix("") / cache.digest(*listening)

    def find(self, paths: Sequence[Path]) -> dict[Path, IndexedFile]:
        """Those of the files that are here, untouched since."""
        wanted: dict[bytes, list[Path]] = {}
        shards = sorted(self.folder.glob("*.sounds"))
        for path in paths if shards else ():
            with contextlib.suppress(MlspError, OSError):  # It is reported when it is opened.
                name = _name(sampled_digest(path), inode(path)[1], stamp(path))
                wanted.setdefault(name, []).append(path)
        found: dict[Path, IndexedFile] = {}
        for shard in shards:
            with contextlib.suppress(OSError, ValueError, struct.error):
                found |= {file.path: file for file in self._read(shard, wanted)}
        return found

    def add(self, files: Iterable[AudioFile]) -> dict[Path, IndexedFile]:
        """Copy files from the store. One that lacks a piece gives the rest, and is not kept."""
        added: dict[Path, IndexedFile] = {}
        waiting: list[tuple[AudioFile, np.ndarray]] = []
        size = 0
        for file in files:
            records, damaged, is_whole = self._stored(file)
            added[file.typed] = IndexedFile(file.typed, file.tiling, records, damaged)
            if is_whole and not damaged:
                waiting.append((file, records))
                size += records.nbytes
            if size > _SHARD_BYTES:
                added |= self._write(waiting)
                waiting, size = [], 0
        return added | self._write(waiting) if waiting else added

    def _stored(self, file: AudioFile) -> tuple[np.ndarray, list[tuple[float, float]], bool]:
        """The file's records, its damaged spans, and whether the store has all its pieces."""
        parts, damaged, is_whole = [np.zeros(0, self.record)], [], True
        for piece in file.pieces():
            if (stored := self.store.read(piece)) is None:
                is_whole = False
                continue
            parts.append(stored.values.reshape(-1).view(self.record).copy())
            parts[-1]["window"] += piece.first
            damaged += stored.damaged()
        return np.concatenate(parts), damaged, is_whole

    def _write(self, files: list[tuple[AudioFile, np.ndarray]]) -> dict[Path, IndexedFile]:
        """Returns the same files on disk, so that memory does not grow with them."""
        names = {file.typed: _name(file.sample, file.inode, file.stamp) for file, _ in files}
        entries = [
            (names[f.typed], len(own), f.info.frames, f.info.sample_rate) for f, own in files
        ]
        content = b"".join([np.array(entries, _ENTRY).data, *(own.data for _, own in files)])
        shard = self.folder / f"{uuid.uuid4().hex}.sounds"
        with atomic(shard, durable=False) as partial, partial.open("wb") as written:
            written.writelines(
                [_HEADER.pack(xxhash.xxh3_64_intdigest(content), len(files)), content]
            )
        wanted = {name: [path] for path, name in names.items()}
        return {file.path: file for file in self._read(shard, wanted)}

    def _read(self, shard: Path, wanted: dict[bytes, list[Path]]) -> list[IndexedFile]:
        with shard.open("rb") as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        checksum, count = _HEADER.unpack_from(content)
        entries = np.frombuffer(content, _ENTRY, min(count, len(content)), _HEADER.size)
        if wanted.keys().isdisjoint(entries["name"].tolist()):
            return []
        if xxhash.xxh3_64_intdigest(memoryview(content)[_HEADER.size :]) != checksum:
            os.unlink(shard)
            return []
        records = np.frombuffer(content, self.record, offset=_HEADER.size + entries.nbytes)
        files, end = [], 0
        for name, sounds, frames, rate in cast(list[tuple[bytes, int, int, int]], entries.tolist()):
            tiling = Tiling(frames, rate, self.listening.window, self.listening.hop)
            end += sounds
            own = records[end - sounds : end]
            files += [IndexedFile(path, tiling, own) for path in wanted.get(name, ())]
        return files


def _name(sample: str, inode_number: int, times: tuple[int, int, int]) -> bytes:
    """Equal only while the file is untouched, as a piece's sure name is."""
    return cache.digest(sample, inode_number, times).encode()
