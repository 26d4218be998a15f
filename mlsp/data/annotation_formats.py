"""The formats of annotation files, and marking a scan's files as checked."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from mlsp.data import audacity, raven
from mlsp.data.events import Events
from mlsp.data.pairing import AudioIndex
from mlsp.data.problems import Problems
from mlsp.data.text import read_text
from mlsp.errors import MlspError
from mlsp.files import PathLike, stamp, visible_files

_CHARACTERS_TO_TELL = 10_000


class AnnotationFormat(Protocol):
    """What the module of each format offers."""

    def matches(self, text: str) -> bool: ...
    def read(self, path: Path, audio: AudioIndex, problems: Problems) -> Events: ...
    def is_unchecked(self, path: Path) -> bool: ...
    def accept(self, path: Path) -> None: ...


_FORMATS: tuple[AnnotationFormat, ...] = (raven, audacity)


def first_lines(path: Path) -> str:
    """Enough of a text file to tell what it is."""
    return read_text(path, guess=True, most_bytes=_CHARACTERS_TO_TELL)


def recognise(path: Path) -> AnnotationFormat | None:
    """The format that a file's content shows, if any."""
    text = "" if path.suffix.lower() == ".xlsx" else first_lines(path)
    return next((form for form in _FORMATS if form.matches(text)), None)


def unchecked_format(path: Path) -> AnnotationFormat | None:
    """The format of a file that a scan wrote and nobody has changed. None for any other file."""
    form = recognise(path) or audacity  # An empty track shows nothing.
    return form if form.is_unchecked(path) else None


def accept(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """Mark a scan's Raven tables or Audacity tracks as checked and right, so that they are labels.

    A folder stands for every one below it. Returns those that were unchecked until now.
    """
    files = []
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        stamp(path)  # Refuses what is not there.
        if not path.is_dir() and path.stat().st_size and not recognise(path):
            raise MlspError(f"{path} is neither a Raven table nor an Audacity track.")
        files += visible_files(path, [".txt"]) if path.is_dir() else [path]
    accepted = []
    for file in files:
        if form := unchecked_format(file):
            form.accept(file)
            accepted.append(file)
    return accepted
