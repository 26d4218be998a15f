"""Tables with a row for each marked sound, and comparing boxes."""

from __future__ import annotations

import functools
from pathlib import Path

import numpy as np

from mlsp._plumbing.errors import MlspError
from mlsp.audio.decode import probe
from mlsp.data import keys
from mlsp.data.events import Checked, Event, Events
from mlsp.data.names import find_listed_file
from mlsp.data.table import Table
from mlsp.data.verdict_log import Verdict, is_verdict_log, logged_verdicts, standing
from mlsp.data.verdicts import SCORE, read_verdicts

_SLACK_SECONDS = 0.05  # How far outside a call a point may lie, as annotators' hands differ.
NOTHING = "nothing"
_LOWEST_HZ = 50


def table_events(table: Table) -> Events:
    """Read ``file``, and any of ``start``, ``end``, ``label``, the band and verdicts.

    A row that is marked wrong gets the label ``not NAME``, and one with no verdict is left out.
    Nothing says that any stretch was checked for other sounds.
    """
    if is_verdict_log(table):
        said = [event for _, event in standing_events(table)]
        return Events.of(said, [Checked(event.file, 0, 0) for event in said])
    path = table.path
    table.check_widths()
    starts, ends, _ = keys.read_window(table)
    if starts is None or ends is None:
        starts = ends = np.full(len(table.rows), np.nan)
    lows, highs = table.numbers_if_any(*keys.LOW_HZ), table.numbers_if_any(*keys.HIGH_HZ)
    labels, verdicts = table.text(table.find(*keys.SPECIES)), read_verdicts(table)
    locate = functools.cache(lambda typed: _located(typed, path.parent))
    events = []
    for row, typed in enumerate(table.text(table.find(*keys.FILE))):
        if verdicts[row] is None:
            continue
        try:
            file, seconds = locate(typed)
            start, end = np.nan_to_num(starts[row]), np.nan_to_num(ends[row], nan=seconds)
            if not 0 <= start < seconds or end < start:
                raise MlspError(f"{start:g} to {end:g} s is not within its {seconds:g} s of audio")
            if lows[row] >= highs[row]:
                raise MlspError(f"{lows[row]:g} to {highs[row]:g} Hz is not a band")
            if highs[row] < _LOWEST_HZ:
                raise MlspError(f"the band ends at {highs[row]:g} Hz. Write it in Hz, not kHz")
        except MlspError as error:
            table.error(row, str(error).removesuffix("."))
            continue
        label = labels[row]
        if not verdicts[row]:
            label = f"not {label}" if label else NOTHING
        event = Event(file, float(start), float(end), label, f"{path}, line {table.lines[row]}")
        events.append(event._replace(low_hz=lows[row], high_hz=highs[row]))
    return Events.of(events, [Checked(event.file, 0, 0) for event in events])


def standing_events(table: Table) -> list[tuple[Verdict, Event]]:
    """A log's standing verdicts of right and wrong, each also as an event in audio that exists."""
    pairs, lost = [], set()
    for verdict in standing(logged_verdicts(table)):
        if verdict.verdict == "unsure" or verdict.file in lost:
            continue
        try:
            if not verdict.file.is_file():
                raise MlspError(f"there is no file {verdict.file}. If it moved, correct the table")
            seconds = probe(verdict.file).seconds
            if verdict.start >= seconds:
                raise MlspError(f"{verdict.start:g} s is not within its {seconds:g} s of audio")
        except MlspError as error:
            lost.add(verdict.file)
            table.problems.errors.append(f"{verdict.source}: {str(error).removesuffix('.')}.")
            continue
        label = verdict.species if verdict.verdict == "right" else f"not {verdict.species}"
        event = Event(verdict.file, verdict.start, verdict.end, label, verdict.source)
        event = event._replace(
            channel=verdict.channel, low_hz=verdict.low_hz, high_hz=verdict.high_hz
        )
        pairs.append((verdict, event))
    return pairs


def is_of_calls(table: Table) -> bool:
    """Whether its rows are a model's boxes, as ``scan --events`` and ``discover`` write them."""
    return all(table.find(*names) is not None for names in (keys.LOW_HZ, keys.HIGH_HZ, SCORE))


def _located(typed: str, folder: Path) -> tuple[Path, float]:
    if (file := find_listed_file(folder, typed)) is None:
        raise MlspError(
            f"there is no file {typed!r} in {folder.absolute()}. If it moved, correct the table"
        )
    return file, probe(file).seconds


def lies_in(boxes: np.ndarray, calls: np.ndarray) -> np.ndarray:
    """Whether each box's middle is within each call's time, and their bands meet: (boxes, calls).

    Both are rows of start, end, low and high Hz. A band that is NaN meets any.
    """
    middles = boxes[:, :2].mean(axis=1, keepdims=True)
    is_during = (middles >= calls[:, 0] - _SLACK_SECONDS) & (
        middles <= calls[:, 1] + _SLACK_SECONDS
    )
    is_apart = (boxes[:, 2:3] > calls[:, 3]) | (boxes[:, 3:4] < calls[:, 2])
    return np.asarray(is_during & ~is_apart)
