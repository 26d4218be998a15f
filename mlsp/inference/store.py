"""The window store: all that a scorer has made of any audio, kept for any later use.

Each version of a scorer has one SQLite file. In it, a piece is stored under a digest of its decoded
samples, so a move, a copy or a chmod loses nothing. Two kinds of name lead to that digest without
decoding: a sure one, from the file's times, and a guess, which a worker checks against the samples.
"""

from __future__ import annotations

import contextlib
import os
import sqlite3
import struct
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlsp._plumbing import cache
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import write_bytes
from mlsp.inference.plan import Piece
from mlsp.networks.embedding_store import is_damage

# A commit waits for the disk, so there are few. Between them, pieces wait in the journal.
_SECONDS_BETWEEN_COMMITS, _MOST_WAITING, _MOST_BYTES_WAITING = 30, 1_000, 2**25
_SECONDS_NOT_WORTH_A_JOURNAL = 3  # A large cluster brings commits as close as this.
_SECONDS_TO_WAIT_FOR_A_LOCK = 120
_TABLES = """
CREATE TABLE IF NOT EXISTS pieces (content TEXT PRIMARY KEY, arrays BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS names (name TEXT PRIMARY KEY, content TEXT NOT NULL) WITHOUT ROWID;
"""
_FIND = "SELECT content, arrays FROM names JOIN pieces USING (content) WHERE name = ?"
# What is kept of every window. ``effort`` is the seconds of sound up to the next window. ``lost``
# is the span of seconds that could not be decoded, or zeros. ``checksum`` tells a copy of it.
WINDOW_RECORD = np.dtype([("effort", "<f8"), ("lost", "<f8", (2,)), ("checksum", "<u4")])
# The number of windows, and the values' columns and type. numpy's own header is slow to parse.
_HEADER = struct.Struct("<II3s")


class Stored(NamedTuple):
    """A record of each of a piece's windows, and what the scorer made of them: (rows, columns)."""

    windows: np.ndarray
    values: np.ndarray

    def damaged(self) -> list[tuple[float, float]]:
        """The spans of seconds that could not be decoded."""
        lost = self.windows["lost"]
        return list(map(tuple, lost[lost[:, 1] > 0].tolist()))

    def to_bytes(self) -> bytes:
        header = _HEADER.pack(
            len(self.windows), self.values.shape[1], self.values.dtype.str.encode()
        )
        return header + self.windows.tobytes() + self.values.tobytes()

    @classmethod
    def from_bytes(cls, content: bytes) -> Stored:
        count, columns, dtype = _HEADER.unpack_from(content)
        windows = np.frombuffer(content, WINDOW_RECORD, count, _HEADER.size)
        values = np.frombuffer(content, dtype.decode(), offset=_HEADER.size + windows.nbytes)
        return cls(windows, values.reshape(-1, columns) if columns else np.zeros((count, 0)))


class _Entry(NamedTuple):
    """``arrays`` is empty for a piece whose content the store has already."""

    sure_name: str
    guessed_name: str
    content: str
    arrays: bytes


class WindowStore:
    """One scorer's results. A killed run leaves its last pieces in the ``journal`` folder.

    Networks' ``embeddings``, which all scorers share, are in that folder, if they are kept.
    """

    embeddings: Path | None = None

    def __init__(self, folder: Path, version: str, journal: Path | None = None) -> None:
        self.path, self.version, self.journal = folder / f"{version}.sqlite", version, journal
        self._waiting: list[_Entry] = []
        self._bytes_waiting, self._committed_at = 0, time.monotonic()
        self._journalled: list[Path] = []
        self._is_rushed = False
        try:
            self._connect()
        except _DamagedError:
            self._connect()
        if journal:
            self._recover(journal)

    def read(self, piece: Piece) -> Stored | None:
        """A piece's results, if they are surely of its audio, and whole."""
        found = self._find(piece.sure_name())
        return found and Stored.from_bytes(found[1])

    def holds(self, piece: Piece) -> bool:
        """Whether ``read`` would give anything."""
        return self._find(piece.sure_name()) is not None

    def likely_content(self, piece: Piece) -> str | None:
        """The digest of stored audio that this piece may be a copy of."""
        found = self._find(piece.guessed_name())
        return found and found[0]

    def add(self, piece: Piece, content: str, stored: Stored | None) -> None:
        """Keep a piece's results, or with None, note that they are here already."""
        arrays = cache.sealed(content, stored.to_bytes()) if stored else b""
        entry = _Entry(piece.sure_name(), piece.guessed_name(), content, arrays)
        waited = time.monotonic() - self._committed_at
        if self.journal and not (self._is_rushed and waited < _SECONDS_NOT_WORTH_A_JOURNAL):
            names = " ".join(entry[:3]).encode()
            written = cache.sealed(self.version, names + b"\n" + arrays)
            self._journalled.append(self.journal / f"{entry.sure_name}.piece")
            write_bytes(self._journalled[-1], written, durable=False)
        self._waiting.append(entry)
        self._bytes_waiting += len(arrays)
        is_full = len(self._waiting) >= _MOST_WAITING or self._bytes_waiting > _MOST_BYTES_WAITING
        if is_full or waited > _SECONDS_BETWEEN_COMMITS:
            self._is_rushed = waited < _SECONDS_NOT_WORTH_A_JOURNAL
            self.commit()

    def commit(self) -> None:
        """Make what was added readable, and safe from a power cut."""
        entries, self._waiting, self._bytes_waiting = self._waiting, [], 0
        pieces = [(entry.content, entry.arrays) for entry in entries if entry.arrays]
        names = [(name, e.content) for e in entries for name in (e.sure_name, e.guessed_name)]
        with self._guarded(), self._database:
            self._database.executemany("INSERT OR REPLACE INTO pieces VALUES (?, ?)", pieces)
            self._database.executemany("INSERT OR REPLACE INTO names VALUES (?, ?)", names)
        self._committed_at = time.monotonic()
        while self._journalled:
            self._journalled.pop().unlink(missing_ok=True)

    def close(self) -> None:
        self._database.close()

    def _connect(self) -> None:
        with self._guarded():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            places = [place for place in (self.path.parent, self.path) if place.exists()]
            if not all(os.access(place, os.W_OK) for place in places):
                raise PermissionError("it cannot be written")
            self._database = sqlite3.connect(
                self.path, timeout=_SECONDS_TO_WAIT_FOR_A_LOCK, check_same_thread=False
            )
            self._database.executescript(_TABLES)

    def _recover(self, journal: Path) -> None:
        """Commit what an interrupted run left in the journal."""
        for path in journal.glob("*.piece"):
            if payload := cache.unsealed(self.version, path.read_bytes()):
                names, _, arrays = payload.partition(b"\n")
                sure_name, guessed_name, content = names.decode().split()
                self._waiting.append(_Entry(sure_name, guessed_name, content, arrays))
                self._journalled.append(path)
        self.commit()

    def _find(self, name: str) -> tuple[str, bytes] | None:
        with self._guarded():
            rows: list[tuple[str, bytes]] = self._database.execute(_FIND, (name,)).fetchall()
        whole = ((content, cache.unsealed(content, arrays)) for content, arrays in rows)
        return next(((content, arrays) for content, arrays in whole if arrays), None)

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if is_damage(error):
                self.close()
                self.path.unlink(missing_ok=True)
                raise _DamagedError(
                    f"{self.path} was damaged, so it was deleted. Run this again."
                ) from error
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_READONLY_DBMOVED:
                raise MlspError(f"{self.path} was deleted while in use. Run this again.") from error
            cause = getattr(error, "strerror", None) or error
            raise MlspError(
                f"Cannot write or read the window store {self.path.parent}: {cause}. "
                "Name another folder with --store."
            ) from error


class _DamagedError(MlspError):
    """All that a store holds can be computed again, so a damaged one is given up."""
