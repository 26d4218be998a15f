"""The window store's embeddings: each window that a network has heard, under its samples' digest.

So any model, and training too, finds what another has embedded. A scan's workers only read, as they
may be many and on other machines. What they embed goes back with their results.
"""

from __future__ import annotations

import contextlib
import logging
import sqlite3
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlsp._plumbing import cache

log = logging.getLogger("mlsp")

_SECONDS_TO_WAIT_FOR_A_LOCK = 30
_TABLE = "CREATE TABLE IF NOT EXISTS embeddings (samples TEXT PRIMARY KEY, vector BLOB NOT NULL)"

# For each version of a network, a sealed vector for each digest of samples.
Embedded = dict[str, dict[str, bytes]]


class _Task(NamedTuple):
    folder: Path | None
    unsaved: Embedded


_task: ContextVar[_Task | None] = ContextVar("task", default=None)
_warned: set[Path] = set()


@contextlib.contextmanager
def gathering(folder: Path | None) -> Iterator[Embedded]:
    """Read from this folder, if any, and gather what is new for someone else to ``save``."""
    task = _Task(folder, {})
    token = _task.set(task)
    try:
        yield task.unsaved
    finally:
        _task.reset(token)


def find(version: str, keys: list[str]) -> dict[str, np.ndarray]:
    """The embeddings that are stored. Whatever cannot be read is embedded again."""
    folder = task.folder if (task := _task.get()) else cache.window_folder()
    if folder is None:
        return {}
    query, found = "SELECT vector FROM embeddings WHERE samples = ?", {}
    with contextlib.suppress(sqlite3.Error), _opened(_path(folder, version), "ro") as database:
        for key in keys:
            for (sealed,) in database.execute(query, (key,)).fetchall():
                if vector := cache.unsealed(key, sealed):
                    found[key] = np.frombuffer(vector, "<f4")
    return found


def add(version: str, vectors: dict[str, np.ndarray], *, is_lasting: bool) -> None:
    """Keep new embeddings, if they are a scan's or of audio that ``is_lasting``."""
    rows = {key: cache.sealed(key, row.astype("<f4").tobytes()) for key, row in vectors.items()}
    if rows and (task := _task.get()):
        task.unsaved.setdefault(version, {}).update(rows)
    elif rows and is_lasting:
        save(cache.window_folder(), {version: rows})


def save(folder: Path, embedded: Embedded) -> None:
    """A failure costs only time, later."""
    for version, rows in embedded.items():
        path = _path(folder, version)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with _opened(path, "rwc") as database, database:
                # Not waiting for the disk is safe from all but a power cut, and rows are sealed.
                database.execute("PRAGMA synchronous = OFF")
                database.execute(_TABLE)
                database.executemany("REPLACE INTO embeddings VALUES (?, ?)", rows.items())
        except (sqlite3.Error, OSError) as error:
            if is_damage(error):
                with contextlib.suppress(OSError):
                    path.unlink()
            if path not in _warned:
                _warned.add(path)
                log.warning("Some embeddings are not kept for later, in %s: %s.", path, error)


def is_damage(error: Exception) -> bool:
    """Whether SQLite found a file of the store to be corrupt, or no database."""
    codes = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB
    return getattr(error, "sqlite_errorcode", None) in codes


def _path(folder: Path, version: str) -> Path:
    return folder / f"embeddings-{version}.sqlite"


def _opened(path: Path, mode: str) -> contextlib.closing[sqlite3.Connection]:
    address = f"{path.absolute().as_uri()}?mode={mode}"
    return contextlib.closing(
        sqlite3.connect(address, timeout=_SECONDS_TO_WAIT_FOR_A_LOCK, uri=True)
    )
