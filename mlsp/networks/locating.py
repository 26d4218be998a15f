"""From what a user calls a network, a name or a path, to its file and its description."""

from __future__ import annotations

import contextlib
import os
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

from mlsp._plumbing.errors import MlspError, some, suggestion
from mlsp._plumbing.files import PathLike, stamp, visible_files
from mlsp.data.names import find_path
from mlsp.networks.description import Description, read_description
from mlsp.networks.fetching import fetched
from mlsp.networks.known import Known, by_content, by_name, known_networks, network_names

SUFFIXES = (".onnx", ".tflite")
_DESCRIPTION_SUFFIX = ".toml"


@dataclass(frozen=True)
class Located:
    """A network's file, and whatever goes with it. ``description_file`` is a user's own."""

    path: Path
    description: Description | None = None
    description_file: Path | None = None
    known: Known | None = None
    names: Path | None = None
    ranges: Path | None = None

    @property
    def title(self) -> str:
        return self.known.title if self.known else self.path.name

    def files(self) -> list[Path]:
        return [
            file for file in (self.path, self.description_file, self.names, self.ranges) if file
        ]


def is_network(given: PathLike) -> bool:
    """Whether this is meant as a network, where a saved model could stand too."""
    path = Path(given)
    if os.path.isfile(path):
        return path.suffix.lower() in (*SUFFIXES, _DESCRIPTION_SUFFIX) or _is_packed_network(path)
    return bool(by_name(os.fspath(given)) or (path.is_dir() and visible_files(path, SUFFIXES)))


def locate(given: PathLike) -> Located:
    """From a name, a network's file, its description, or a folder that holds it."""
    if known := by_name(os.fspath(given)):
        return _recognised(fetched(known))
    path = Path(given)
    if not os.path.exists(path):
        raise MlspError(
            f"{given} is neither a file, a folder nor the name of a network. "
            + suggestion(os.fspath(given), network_names())
        )
    if path.is_dir():
        path = _network_in(path)
    if path.suffix.lower() == _DESCRIPTION_SUFFIX:
        return _described(path)
    if path.suffix.lower() not in SUFFIXES:
        advice = " Unpack it, and name its folder." if path.suffix.lower() == ".zip" else ""
        raise MlspError(f"{path}: a network is an .onnx or a .tflite file.{advice}")
    beside = find_path(path.parent, path.stem + _DESCRIPTION_SUFFIX)
    return _described(beside, path) if beside else _recognised(path)


def _is_packed_network(path: Path) -> bool:
    if path.suffix.lower() != ".zip":
        return False
    with contextlib.suppress(zipfile.BadZipFile, OSError), zipfile.ZipFile(path) as archive:
        return any(name.endswith(SUFFIXES) for name in archive.namelist())
    return False


def _recognised(path: Path) -> Located:
    if (found := by_content(path)) is None:
        _refuse_part_of_known(path)
        return Located(path)
    known, file = found
    names, ranges = (
        next(filter(None, (find_path(path.parent, name) for name in places)), None)
        for places in (known.names, known.ranges)
    )
    return Located(path, known.described(file), None, known, names, ranges)


def _refuse_part_of_known(path: Path) -> None:
    for known in known_networks():
        for file in known.files:
            if path.name == file.name and (size := stamp(path)[0]) < file.size:
                raise MlspError(
                    f"{path} has {size:,} bytes, and that file of {known.title} has {file.size:,}. "
                    "Copy it again, or if it is another network, rename it."
                )


def _described(path: Path, beside: Path | None = None) -> Located:
    description, network, names = read_description(path)
    if (network := beside or network or _network_beside(path)) is None:
        raise MlspError(f'{path} names no network. Add a line such as file = "network.onnx".')
    for file in (network, names):
        if file and not os.path.isfile(file):
            raise MlspError(f"{path} names {file}, which is not a file.")
    usual = _recognised(network)
    return replace(
        usual, description=description, description_file=path, names=names or usual.names
    )


def _network_beside(description: Path) -> Path | None:
    options = (find_path(description.parent, description.stem + suffix) for suffix in SUFFIXES)
    return next(filter(None, options), None)


def _network_in(folder: Path) -> Path:
    """The only network. Makers' folders also hold range models, and rougher copies."""
    ranges = {name for known in known_networks() for name in known.ranges}
    files = [path for path in visible_files(folder, SUFFIXES) if path.name not in ranges]
    recognised = {path: found for path in files if (found := by_content(path))}
    if len({known.name for known, _ in recognised.values()}) == 1:
        return min(
            recognised, key=lambda path: recognised[path][0].files.index(recognised[path][1])
        )
    if not files:
        raise MlspError(f"{folder} holds no .onnx or .tflite file.")
    if len(files) > 1:
        raise MlspError(f"{folder} holds several networks. Name one: {some(files)}.")
    descriptions = visible_files(folder, [_DESCRIPTION_SUFFIX], deep=False)
    return descriptions[0] if len(descriptions) == 1 else files[0]
