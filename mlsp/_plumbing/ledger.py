"""Remembering what mlsp wrote, so that an untouched output can be told from a person's file.

A ledger is a text file with a line for each output: a digest of its kind, name and content. If a
ledger is lost, its outputs count as a person's, and are kept.
"""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

import platformdirs

from mlsp._plumbing import cache

_read_so_far: dict[tuple[Path, bytes], tuple[int, set[bytes]]] = {}


def user_ledgers() -> list[Path]:
    """One that outlives the cache, and one in it for accounts with no home folder to write in."""
    return [platformdirs.user_state_path("mlsp") / "outputs", cache.root() / "outputs"]


def entry(kind: str, path: Path, content_digest: str) -> str:
    """The line for an output."""
    return cache.digest(kind, os.fsencode(path.name), content_digest)


def add(line: str, ledgers: Iterable[Path]) -> None:
    """Append a line to each ledger that can be written."""
    for ledger in ledgers:
        with contextlib.suppress(OSError):
            ledger.parent.mkdir(parents=True, exist_ok=True)
            with ledger.open("a", encoding="ascii") as file:
                file.write(f"{line}\n")


def holds(line: str, ledgers: Iterable[Path]) -> bool:
    """Whether any of the ledgers has a line."""
    for ledger in ledgers:
        with contextlib.suppress(OSError):
            if line.encode() in _lines(ledger):
                return True
    return False


def _lines(ledger: Path) -> set[bytes]:
    """Only what was appended since the last call is read, as a scan asks once for each table."""
    with ledger.open("rb") as file:
        first_line = file.readline()
        position, lines = _read_so_far.get((ledger, first_line), (0, set()))
        file.seek(position)
        added = file.read().rpartition(b"\n")[0]
    lines.update(added.split())
    _read_so_far[ledger, first_line] = position + len(added), lines
    return lines
