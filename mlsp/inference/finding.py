"""Finding audio files, and reading their headers."""

from __future__ import annotations

import functools
import logging
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.files import PathLike, path_list, path_text
from mlsp.audio.decode import AUDIO_SUFFIXES, find_audio
from mlsp.inference.plan import AudioFile, Listening

log = logging.getLogger("mlsp")


class Found(NamedTuple):
    """Audio files as typed, and the folder that holds all that was asked for."""

    files: list[Path]
    base: Path
    folders: list[Path]


def find_files(paths: PathLike | Iterable[PathLike]) -> Found:
    """Each audio file once, however many links lead to it."""
    given = path_list(paths)
    if not given:
        raise MlspError("Name the audio files or folders to scan.")
    folders = [path for path in given if os.path.isdir(path)]
    found: dict[str, Path] = {}
    real_folder = functools.cache(os.path.realpath)
    for path in given:
        files, passed_over = (
            find_audio(path, dead_links=True) if os.path.isdir(path) else ([path], "")
        )
        if passed_over:
            log.warning("%s", passed_over)
        for file in files:
            found.setdefault(_real_name(file, real_folder), file)
        if not files and len(given) > 1:
            log.warning("%s holds no audio files.", path)
    if not found:
        raise MlspError(f"{some(given)} holds no audio files ({some(AUDIO_SUFFIXES, 5)}).")
    tops = [absolute(path if os.path.isdir(path) else path.parent) for path in given]
    same_drive = [top for top in tops if top.drive == tops[0].drive]
    return Found(list(found.values()), Path(os.path.commonpath(same_drive)), folders)


def _real_name(file: Path, real_folder: Callable[[str], str]) -> str:
    """Following each folder's links once is several times as fast as following each file's."""
    if os.path.islink(file):
        return os.path.normcase(os.path.realpath(file))
    folder, name = os.path.split(file)
    return os.path.normcase(os.path.join(real_folder(folder), name))


def absolute(path: Path) -> Path:
    """The path from the root, with links left as they are."""
    return Path(os.path.abspath(path))


def below(file: Path, base: Path) -> Path:
    """A file's path from the folder that was scanned. On another drive, from that drive."""
    full = absolute(file)
    return full.relative_to(base if full.is_relative_to(base) else full.anchor)


def open_files(
    paths: list[Path], listening: Listening, *, needs_one: bool = True
) -> tuple[list[AudioFile], dict[str, str]]:
    """The readable files, and why each other one is not."""
    opened, skipped = [], {}
    for path in paths:
        try:
            opened.append(AudioFile.open(path, listening))
        except MlspError as error:
            skipped[path_text(path)] = path_text(str(error))
            log.warning("Skipped %s", error)
    if needs_one and not opened:
        raise MlspError("None of the files can be read.")
    return opened, skipped
