"""Annotation files of any format: telling them, reading them, and marking them as checked."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.files import PathLike, path_list, real_path, stamp, visible_files
from mlsp._plumbing.plugin_files import blaming, load_plugin_files
from mlsp.data.events import Checked, Event, Events
from mlsp.data.formats.audacity import Audacity
from mlsp.data.formats.base import AnnotationFormat
from mlsp.data.formats.raven import Raven
from mlsp.data.pairing import AudioIndex
from mlsp.data.problems import Problems
from mlsp.data.table import TABLE_SUFFIXES
from mlsp.data.text import read_text

SCAN_COLUMNS = ("file", "start", "end", "species", "score")
BAND_COLUMNS = ("low_hz", "high_hz")
_CHARACTERS_TO_TELL = 10_000


class Annotations(NamedTuple):
    """What people marked, the files it came from, and a model's own files, which were not read."""

    events: Events
    tables: list[Path]
    unchecked: list[Path]


def read_annotations(
    folder: Path, audio: list[Path], problems: Problems, only: Path | None = None
) -> Annotations:
    """Read every annotation file below a folder, or ``only`` one."""
    candidates = [only] if only else visible_files(folder, [*TABLE_SUFFIXES, *_extensions()])
    index = AudioIndex(folder, audio, candidates, problems)
    as_listed = _speller(audio)
    events: list[Event] = []
    checked: list[Checked] = []
    tables, unchecked = [], []
    for path in candidates:
        with problems.collect():
            form = recognise(path) or _by_name(path, index)
            if form is None:
                continue
            if form.is_unchecked(path):
                unchecked.append(path)
                continue
            tables.append(path)
            with blaming(form, path):
                found = form.read(path, index)
            if not isinstance(found, Events):
                raise MlspError(f"The annotation format {form.name!r} must read Events.")
            if not found.checked:
                problems.warnings.append(f"{path}: there is no audio for it, so it is left out.")
            if not form.is_own_code():  # Ours name each fault by its line.
                found = _tidied(found, path, as_listed)
            events += found.rows()
            checked += found.checked
    heard = {span.file for span in checked}
    if (
        tables
        and not only
        and (bare := [path.relative_to(folder) for path in audio if path not in heard])
    ):
        problems.warnings.append(
            f"{folder}: audio with no checked table is left out: {some(bare)}."
        )
    return Annotations(Events.of(events, sorted(checked, key=lambda s: s[:3])), tables, unchecked)


def _speller(audio: list[Path]) -> Callable[[Path], Path]:
    """A function that gives one spelling for a recording, or else it would count as two."""
    listed = set(audio)

    @functools.cache
    def by_real_path() -> dict[Path, Path]:
        return {real_path(path): path for path in reversed(audio)}

    @functools.cache
    def as_listed(file: Path) -> Path:
        return file if file in listed else by_real_path().setdefault(real_path(file), file)

    return as_listed


def _tidied(found: Events, table: Path, as_listed: Callable[[Path], Path]) -> Events:
    """What any format read, with the types and the paths that the rest of mlsp relies on."""

    def timed(row: Event | Checked) -> dict[str, Any]:
        try:
            file, start, end = Path(row.file), float(row.start), float(row.end)
        except (TypeError, ValueError):
            raise MlspError(f"{table}: this needs a file and times in seconds: {row}.") from None
        is_in_order = start <= end or isinstance(row, Event)  # Those are reported by their line.
        if math.isnan(start + end) or not is_in_order:
            raise MlspError(f"{table}: {start:g} to {end:g} s is not a stretch of time.")
        return {"file": as_listed(file), "start": start, "end": end}

    def text(label: object) -> str:
        return "" if label is None or label != label else str(label)

    events = (
        event._replace(**timed(event), label=text(event.label), source=event.source or str(table))
        for event in found.rows()
    )
    return Events.of(events, (span._replace(**timed(span)) for span in found.checked))


def recognise(path: Path) -> AnnotationFormat | None:
    """The format that a file's content shows, if any."""
    text = "" if path.suffix.lower() == ".xlsx" else _first_lines(path)
    for form in _formats():
        with blaming(form, path):
            if form.matches(text):
                return form
    return None


def unchecked_format(path: Path) -> AnnotationFormat | None:
    """The format of a file that a scan wrote and nobody has changed. None for any other file."""
    form = recognise(path) or _by_extension(path) or Audacity()  # An empty file shows nothing.
    return form if form.is_unchecked(path) else None


def accept(paths: PathLike | Iterable[PathLike], *, plugins: Iterable[PathLike] = ()) -> list[Path]:
    """Mark a scan's annotation files as checked and right, so that they count as labels.

    Parameters
    ----------
    paths : path or paths
        Raven tables or Audacity tracks. A folder stands for every one below it.
    plugins : paths
        Python files that define other annotation formats.

    Returns
    -------
    list of pathlib.Path
        Those that were unchecked until now.

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> found = mlsp.scan(mlsp.train(data, features="texture"), data, "tables", format="raven")
    >>> len(mlsp.accept("tables")), len(mlsp.accept("tables"))
    (16, 0)
    """
    load_plugin_files(plugins)
    files = []
    for path in path_list(paths):
        stamp(path)  # Refuses what is not there.
        if not path.is_dir() and path.stat().st_size and not recognise(path):
            raise MlspError(
                f"{path} is neither a Raven table nor an Audacity track. For a format of your own, "
                "give --plugin."
            )
        files += visible_files(path, _extensions()) if path.is_dir() else [path]
    accepted = []
    for file in files:
        if form := unchecked_format(file):
            form.accept(file)
            accepted.append(file)
    return accepted


def _formats() -> list[AnnotationFormat]:
    """Outside formats first, as they may be variants of ours. Audacity's test is the loosest."""
    kinds = AnnotationFormat.registered().values()
    return [kind() for kind in sorted(kinds, key=lambda k: (k.is_own_code(), k is Audacity))]


def _extensions() -> list[str]:
    return [form.extension() for form in _formats()]


def _by_extension(path: Path) -> AnnotationFormat | None:
    if path.suffix.lower() in TABLE_SUFFIXES:
        return None
    return next((form for form in _formats() if form.extension() == path.suffix.lower()), None)


def _by_name(path: Path, index: AudioIndex) -> AnnotationFormat | None:
    """A file that is named like a recording annotates it, and its reader names any fault."""
    if not index.named_like(path):
        return None
    if _first_lines(path).replace("\t", ",").startswith(",".join(SCAN_COLUMNS)):
        return None
    if path.suffix.lower() not in TABLE_SUFFIXES:  # Other programs use such extensions too.
        return None if _first_lines(path).strip() else _by_extension(path)
    return Raven() if path.suffix.lower() == ".xlsx" else Audacity()


def _first_lines(path: Path) -> str:
    return read_text(path, guess=True, most_bytes=_CHARACTERS_TO_TELL)
