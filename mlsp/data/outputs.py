"""What an output may be called, and what it may replace.

Without ``force``, an output replaces only the untouched earlier output of its own kind. Even with
it, an output never replaces an input, a recording or a file of labels.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mlsp._plumbing import ledger
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import PathLike, atomic, file_digest, inode, real_path
from mlsp.audio.decode import AUDIO_SUFFIXES, PASSED_OVER_SUFFIXES, probe
from mlsp.data.writing import open_table

_TABLES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".csv.zip", ".zip")
_OTHER_FORMATS = (
    *AUDIO_SUFFIXES,
    *PASSED_OVER_SUFFIXES,
    ".csv",
    ".tsv",
    ".txt",
    ".xlsx",
    ".xls",
    ".ods",
    ".gz",
    ".json",
    ".toml",
    ".html",
    ".pdf",
    ".png",
    ".bmp",
    ".parquet",
    ".pkl",
    ".pickle",
    ".joblib",
    ".onnx",
    ".tflite",
    ".pt",
    ".pth",
    ".h5",
    ".keras",
    ".py",
)


class Kind(NamedTuple):
    """A kind of output. With no ``suffixes``, any will do that names no other format."""

    name: str
    suffixes: tuple[str, ...] = ()


DETECTIONS = Kind("a scan's detections", _TABLES)
MATCHES = Kind("a search's matches", _TABLES)
GROUPS = Kind("discovered groups", _TABLES)
INSTANCES = Kind("segments' species", _TABLES)
OCCUPANCY = Kind("an occupancy table", _TABLES)
PREDICTIONS = Kind("out-of-fold predictions", _TABLES)
SUBMISSION = Kind("a submission", _TABLES)
ANSWERS = Kind("the answers", _TABLES)
RECORD = Kind("a record", (".json",))
SCAN_RECORD = Kind("a scan's record", (".json",))
CALIBRATION = Kind("a calibration", _TABLES)
SUMMARY = Kind("a part of a summary", (".csv", ".r"))
RECIPE = Kind("a recipe", (".toml",))
PICTURE = Kind("a picture", (".png",))
MODEL = Kind("a model")
SEGMENTER = Kind("a segmenter")
FOLDER = Kind("a folder of outputs")


def report_kind(subject: str) -> Kind:
    """The kind of one command's page."""
    return Kind(f"the report of {subject}", (".html", ".htm"))


def check_outputs(
    outputs: Mapping[Kind, PathLike | None],
    inputs: Iterable[PathLike | None] = (),
    *,
    force: bool = False,
) -> None:
    """Refuse, before any work is done, outputs that cannot or must not be written."""
    targets = {kind: Path(path) for kind, path in outputs.items() if path is not None}
    check_distinct(*targets.values())
    check_writable(targets.values(), inputs)
    for kind, target in targets.items():
        _check_replaceable(kind, target, force)
        check_suffix(kind, target)


def check_distinct(*outputs: PathLike | None) -> None:
    """Refuse two outputs that are one file."""
    paths = [real_path(path) for path in outputs if path is not None]
    if len(set(paths)) < len(paths):
        raise MlspError("Two outputs have the same path. Give each its own.")


def check_writable(targets: Iterable[Path], inputs: Iterable[PathLike | None]) -> None:
    """Refuse a folder, a place that cannot be written, and any name of an input."""
    existing = {}
    for target in targets:
        folder = next(parent for parent in real_path(target).parents if os.path.exists(parent))
        if os.path.isdir(target):
            raise MlspError(f"{target} is a folder. Name a file to write.")
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise MlspError(f"Cannot write {target}: {folder} is not a writable folder.")
        if str(target) == "-" or (os.path.exists(target) and not os.path.isfile(target)):
            raise MlspError(f"Cannot write {target}: an output must be an ordinary file.")
        if os.path.exists(target):
            existing[inode(target)] = target
    if not existing:
        return
    for path in inputs:
        if path is not None and os.path.exists(path) and inode(path) in existing:
            raise MlspError(
                f"{existing[inode(path)]} is one of the inputs. Choose another output path."
            )


def check_suffix(kind: Kind, path: Path) -> None:
    """Refuse a name that promises another format."""
    suffix = path.suffix.lower()
    if not suffix[1:2].isalpha() and suffix not in (".3gp", ".7z"):  # None, or part of the name.
        return
    if kind.suffixes and not path.name.lower().endswith(kind.suffixes):
        raise MlspError(
            f"Cannot write {path}: mlsp has no {suffix} form of {kind.name}. "
            f"End the name in {' or '.join(kind.suffixes)}."
        )
    if not kind.suffixes and (suffix in _OTHER_FORMATS or (kind, suffix) == (FOLDER, ".zip")):
        raise MlspError(f"Cannot write {path}: {kind.name} is not {suffix}. Choose another name.")


@contextmanager
def replacing(kind: Kind, path: PathLike, *, force: bool = False) -> Iterator[Path]:
    """Like ``atomic``, but checked again at the last moment, and entered in the ledger."""
    check_outputs({kind: path}, force=force)
    with atomic(path) as partial:
        yield partial
        line = ledger.entry(kind.name, Path(path), file_digest(partial))
        _check_replaceable(kind, Path(path), force)  # Someone may have saved it meanwhile.
        ledger.add(line, ledger.user_ledgers())


def write_table(
    kind: Kind, frame: pd.DataFrame, path: PathLike, *, force: bool, missing: str = ""
) -> None:
    """Write a table for people to open, through ``replacing``."""
    with replacing(kind, path, force=force) as partial, open_table(partial, path) as table:
        table.for_spreadsheet(frame, missing=missing)


def is_untouched(kind: Kind, path: Path) -> bool:
    """Whether mlsp wrote a file as this kind, and nobody has changed it."""
    return ledger.holds(ledger.entry(kind.name, path, file_digest(path)), ledger.user_ledgers())


def _check_replaceable(kind: Kind, path: Path, force: bool) -> None:
    if not os.path.isfile(path):
        return
    if path.suffix.lower() in AUDIO_SUFFIXES + PASSED_OVER_SUFFIXES:
        raise _never_replaced(path, "a recording")
    if is_untouched(kind, path):
        return
    from mlsp.data.label_files import holds_labels  # It loads every format, and is seldom needed.

    if holds_labels(path):
        raise _never_replaced(path, "a file of labels")
    if _is_audio(path):
        raise _never_replaced(path, "a recording")
    if not force:
        raise MlspError(
            f"{path} exists. It has been changed, or mlsp did not write it as {kind.name}. "
            "Choose another name, or replace it with --force."
        )


def _never_replaced(path: Path, what: str) -> MlspError:
    return MlspError(f"{path} is {what}, which is never replaced. Choose another output path.")


def _is_audio(path: Path) -> bool:
    try:
        return probe(path).frames > 0
    except MlspError:
        return False
