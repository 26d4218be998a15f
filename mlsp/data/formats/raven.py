"""Raven selection tables.

A table that a scan writes is sealed: the name of its last column holds a digest of all the rest.
While that digest is right, nobody has changed the table, wherever it has been copied to.
"""

import functools
import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.files import path_text, write_text
from mlsp.audio.decode import probe
from mlsp.data.events import ALL_CHANNELS, Event, Events, single_line
from mlsp.data.formats.base import AnnotationFormat
from mlsp.data.names import name_key, portable_path
from mlsp.data.pairing import AudioIndex
from mlsp.data.problems import Problems
from mlsp.data.table import Table, read_table, to_number
from mlsp.data.text import read_text
from mlsp.data.verdicts import SCORE, read_verdicts

BEGIN, END, OFFSET = "Begin Time (s)", "End Time (s)", "File Offset (s)"
_LOW, _HIGH = "Low Freq (Hz)", "High Freq (Hz)"
_LABEL = ("Species", "Species Code", "Common Name", "Annotation", "Label", "Labels", "Class", "Tag")
_WRITTEN = (
    "Selection",
    "View",
    "Channel",
    BEGIN,
    END,
    _LOW,
    _HIGH,
    "Begin File",
    "Begin Path",
    OFFSET,
    "Species",
    "Score",
)
_HEADER = re.compile(r"begin[ _]*time", re.IGNORECASE)
_SEAL_DIGITS = 12
_SEAL = re.compile(rf"mlsp seal ([0-9a-f]{{{_SEAL_DIGITS}}})")
_FIRST_ONLY = "channel 1 alone"  # Said in the seal's column, as a detector's 1 means all.
_SLACK_SECONDS = 0.01


class Raven(AnnotationFormat):
    """Raven's selection tables. Events are timed from the start of their own files."""

    name = "raven"
    suffix = ".Table.1.selections.txt"
    holds_many_recordings = True

    def matches(self, text: str) -> bool:
        return bool(_HEADER.search(text))

    def read(self, path: Path, audio: AudioIndex) -> Events:
        return _read(path, audio, audio.problems)

    def write(self, path: Path, parts: Iterable[Events]) -> None:
        columns = "\t".join(_WRITTEN)
        seal = hashlib.sha256(f"{columns}\tmlsp seal".encode())
        with path.open("wb") as file:
            file.write(f"{columns}\tmlsp seal ".encode())
            seal_position = file.tell()
            file.write(b"0" * _SEAL_DIGITS + b"\n")
            for number, (event, origin) in enumerate(_in_sequence(parts), start=1):
                line = _line(number, event, origin)
                seal.update(line.rstrip().encode())
                file.write(f"{line}\n".encode())
            file.seek(seal_position)
            file.write(seal.hexdigest()[:_SEAL_DIGITS].encode())

    def mark_unchecked(self, written: Path, path: Path) -> None:
        """Its seal says so already."""

    def is_unchecked(self, path: Path) -> bool:
        if path.suffix.lower() == ".xlsx":
            return False
        text = read_text(path, guess=True)
        if not (stated := _SEAL.search(text)):
            return False
        lines = _SEAL.sub("mlsp seal", text, count=1).splitlines()
        content = "".join(line.rstrip() for line in lines)
        return hashlib.sha256(content.encode()).hexdigest().startswith(stated[1])

    def accept(self, path: Path) -> None:
        """By breaking its seal."""
        write_text(path, _SEAL.sub("mlsp checked", read_text(path), count=1))


def _read(path: Path, audio: AudioIndex, problems: Problems) -> Events:
    table = read_table(path, (BEGIN, END), problems)
    begin, end, label = table.find(BEGIN), table.find(END), _label_column(table)
    if begin is None or end is None:
        raise MlspError(f"{path}: a Raven table needs the columns {BEGIN} and {END}.")
    table.check_widths()
    if not table.rows:
        return Events.of([], filter(None, [audio.find(path)]))
    files = _files(table, audio)
    if not files:
        return Events.of([], [])
    last_files = _last_files(table, audio, files)
    times = table.numbers(begin)
    lengths = table.numbers(end) - times
    starts, origins = _starts_in_files(table, times, files, last_files)
    labels, verdicts, channels = table.text(label), read_verdicts(table), _channels(table)
    lows, highs, scores = (_loose_numbers(table, *names) for names in ([_LOW], [_HIGH], SCORE))
    is_a_sequence = table.find("Begin File", "Begin Path") is not None
    events, checked = [], list(files)
    for row in _one_row_per_selection(table, labels, channels, times):
        if verdicts[row] is not False:
            event = Event(
                files[row],
                starts[row],
                starts[row] + lengths[row],
                labels[row],
                f"{path}, line {table.lines[row]}",
                channels[row],
                lows[row],
                highs[row],
                scores[row],
                sure=bool(verdicts[row]),
            )
            rest = (
                list(_continuations(event, last_files[row], origins, audio))
                if is_a_sequence
                else []
            )
            events += [event, *rest]
            checked += [part.file for part in rest if last_files[row]]
    return Events.of(events, checked)


def _in_sequence(parts: Iterable[Events]) -> Iterator[tuple[Event, float]]:
    """Each event, with the start of its file in Raven's time, which runs on across files."""
    origin = 0.0
    for _, own_parts in groupby(parts, key=lambda part: part.files):
        seconds = 0.0
        for part in own_parts:
            yield from ((event, origin) for event in part.rows())
            seconds = max(seconds, *(span.end for span in part.checked))
        origin += seconds


def _line(number: int, event: Event, origin: float) -> str:
    note = _FIRST_ONLY if event.channel == 1 else ""
    return (
        f"{number}\tSpectrogram 1\t{event.channel or 1}\t{origin + event.start:.6f}\t"
        f"{origin + event.end:.6f}\t{event.low_hz:g}\t{event.high_hz:g}\t{_place(event.file)}\t"
        f"{event.start:.6f}\t{single_line(event.label)}\t{event.score:.4f}\t{note}"
    )


@functools.lru_cache(maxsize=1)
def _place(file: Path) -> str:
    return f"{single_line(path_text(file.name))}\t{single_line(path_text(file))}"


def _label_column(table: Table) -> int | None:
    found = [column for name in _LABEL if (column := table.find(name)) is not None]
    if not found and table.rows:
        raise MlspError(
            f"{table.path}: no column holds the species. Name it one of: {some(_LABEL)}."
        )
    return next((column for column in found if any(table.text(column))), None)


def _named_files(table: Table, *columns: str) -> list[str]:
    """The first of these columns that each row fills."""
    cells = zip(*(table.text(table.find(column)) for column in columns), strict=True)
    return [next(filter(None, row), "") for row in cells]


def _files(table: Table, audio: AudioIndex) -> list[Path]:
    """Each row's recording, or none at all if a table for one recording has no audio."""
    named = _named_files(table, "Begin Path", "Begin File")
    paths = {name: PurePosixPath(name_key(portable_path(name))) for name in named if name}
    folders = Counter(path.name for path in set(paths.values()) if len(path.parts) > 1)
    if len({path.name for path in paths.values()}) <= 1 and folders.total() <= 1:
        found = audio.find(table.path, max(named, key=len), is_only_one=True)
        return [found] * len(named) if found else []
    files = {
        name: audio.find(table.path, name, has_twin=folders[path.name] > 1)
        for name, path in paths.items()
    }
    for row, name in enumerate(named):
        if not files.get(name):
            cause = f"there is no audio file {name!r}" if name else "the row names no file"
            raise MlspError(f"{table.path}, line {table.lines[row]}: {cause}.")
    return [found for name in named if (found := files[name])]


def _last_files(table: Table, audio: AudioIndex, files: list[Path]) -> list[Path | None]:
    """The recording in which each row says that it ends, where that is another."""
    last_files = []
    for file, name in zip(files, _named_files(table, "End Path", "End File"), strict=True):
        beside = file.with_name(PurePosixPath(portable_path(name)).name or file.name)
        last = beside if beside.is_file() else audio.find(table.path, name)
        last_files.append(None if last == file else last)
    return last_files


def _channels(table: Table) -> list[int]:
    column = table.find("Channel")
    if column is None:
        return [ALL_CHANNELS] * len(table.rows)
    numbers = np.nan_to_num(table.numbers(column, blank=ALL_CHANNELS))
    # Raven has no number for a mix of channels, so mlsp and other detectors write 1 for it.
    is_a_mix = table.find(*SCORE) is not None and (numbers == 1).all()
    if is_a_mix and not any(_FIRST_ONLY in row for row in table.rows):
        return [ALL_CHANNELS] * len(table.rows)
    return [max(int(number), ALL_CHANNELS) for number in numbers]


def _loose_numbers(table: Table, *names: str) -> list[float]:
    """A column that labels do not depend on, so that a faulty cell is only NaN."""
    return [to_number(cell.replace(",", ".")) for cell in table.text(table.find(*names))]


def _one_row_per_selection(
    table: Table, labels: list[str], channels: list[int], times: np.ndarray
) -> list[int]:
    """A selection is listed once for each view, and not every view need carry its label."""
    views: dict[tuple[object, ...], dict[tuple[str, int], int]] = {}
    for row, selection in enumerate(table.text(table.find("Selection"))):
        rows = views.setdefault((selection or row, times[row]), {})
        rows.setdefault((name_key(labels[row]), channels[row]), row)
    kept: list[int] = []
    for rows in views.values():
        kept += [row for row in rows.values() if labels[row]] or rows.values()
    return kept


def _starts_in_files(
    table: Table, times: np.ndarray, files: list[Path], last_files: list[Path | None]
) -> tuple[np.ndarray, dict[Path, float]]:
    """Each row's start in its file, and each file's own start in the table's time.

    Raven counts time across all the files that were opened together.
    """
    if (column := table.find(OFFSET)) is not None:
        offsets = table.numbers(column, blank=np.nan)
        stated = pd.Series(times - offsets).groupby(list(map(str, files))).median().fillna(0)
        origins = {file: float(stated[str(file)]) for file in files}
        # A row added by hand has no offset, so it takes that of its file's other rows.
        inferred = times - np.array([origins[file] for file in files])
        return np.where(np.isnan(offsets), inferred, offsets), origins
    pairs = ((files[row], last_files[row]) for row in np.argsort(times, kind="stable"))
    seconds = {file: probe(file).seconds for pair in pairs for file in pair if file}
    origins = dict(zip(seconds, np.cumsum([0, *seconds.values()]).tolist(), strict=False))
    if len(seconds) == 1 and not times.min() > seconds[files[0]]:
        return times, origins
    within = times - np.array([origins[file] for file in files])
    for row, file in enumerate(files):
        if not -_SLACK_SECONDS <= within[row] <= seconds[file]:
            raise MlspError(
                f"{table.path}, line {table.lines[row]}: {times[row]:g} s does not fall in "
                f"{file.name}, so the files before it are not known. Add the column {OFFSET}."
            )
    return np.maximum(within, 0), origins


def _continuations(
    event: Event, last_file: Path | None, origins: dict[Path, float], audio: AudioIndex
) -> Iterator[Event]:
    """The parts of a selection that run on into the following files.

    Where the table does not show which file is next, it may be the next by name, but not surely.
    """
    origin = origins[event.file]
    while (left := event.end - (seconds := probe(event.file).seconds)) > _SLACK_SECONDS:
        if event.file == last_file:
            return
        origin += seconds
        adjoining = (other for other, at in origins.items() if abs(at - origin) < _SLACK_SECONDS)
        following = next(adjoining, None)
        if (
            following is None
            and last_file
            and left <= probe(last_file).seconds
            and last_file not in origins
        ):
            following = last_file
        is_sure = event.sure and bool(following or last_file)
        if (following := following or audio.following(event.file)) is None:
            return
        event = event._replace(file=following, start=0.0, end=left, sure=is_sure)
        yield event
