"""Audacity label tracks: start, end and label, with optional lines of frequencies between.

A track has no room for a seal, so those that a scan writes are entered in ledgers instead.
"""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mlsp import cache, ledger
from mlsp.data.events import Event, Events, single_line
from mlsp.data.pairing import AudioIndex
from mlsp.data.problems import Problems
from mlsp.data.table import read_numbered, to_number
from mlsp.data.text import read_text
from mlsp.errors import MlspError
from mlsp.files import write_text

SUFFIX = ".txt"
_LINE = re.compile(r"\s*\d+[.,]\d+\t\d+[.,]\d+")
_LEDGER = ".mlsp-unchecked"
_CHECKED = "checked"


def matches(text: str) -> bool:
    """Whether a file's first lines are those of a track."""
    return bool(_LINE.match(text))


def read(path: Path, audio: AudioIndex, problems: Problems) -> Events:
    """The track's labels. A point label is an event of no length."""
    if (file := audio.find(path)) is None:
        return Events.of([], [])
    table = read_numbered(path, ("start", "end", "label"), problems)
    if not table.rows and read_text(path).strip():
        raise MlspError(f"{path} is neither a Raven table nor an Audacity track.")
    bands = {
        line: [to_number(cell.replace(",", ".")) for cell in cells[1:3]]
        for line, cells in zip(table.lines, table.rows[1:], strict=False)
        if cells[0] == "\\"
    }
    table.keep([cells[0] != "\\" and cells[2] != _CHECKED for cells in table.rows])
    events = []
    for cells, line, start, end in zip(
        table.rows, table.lines, table.numbers(0), table.numbers(1), strict=True
    ):
        label, score = cells[2], to_number(cells[3]) if len(cells) > 3 else np.nan
        if not np.isnan(score) and label.count(", ") == 1:  # BirdNET's "scientific, common".
            label = label.partition(", ")[2]
        low_hz, high_hz = (hz if hz >= 0 else np.nan for hz in bands.get(line, [np.nan] * 2))
        source = f"{path}, line {line}"
        events.append(
            Event(file, start, end, label, source, low_hz=low_hz, high_hz=high_hz, score=score)
        )
    return Events.of(events, [file])


def write(partial: Path, recordings: Iterable[Events]) -> None:
    """Write a model's events."""
    with partial.open("w", encoding="utf-8", newline="") as file:
        for event in (event for events in recordings for event in events.rows()):
            file.write(f"{event.start:.6f}\t{event.end:.6f}\t{single_line(event.label)}\n")


def enter_as_unchecked(partial: Path, path: Path) -> None:
    """Note that the track which is about to become ``path`` is a model's own."""
    text = partial.read_text("utf-8")
    for line, ledgers in _entries(path, text):
        ledger.add(line, ledgers)


def is_unchecked(path: Path) -> bool:
    """Whether a scan wrote this track, and nobody has changed it."""
    entries = _entries(path, read_text(path, guess=True))
    return any(ledger.holds(line, ledgers) for line, ledgers in entries)


def accept(path: Path) -> None:
    """Mark an unchecked track as checked, with a point label."""
    write_text(path, f"0.000000\t0.000000\t{_CHECKED}\n{read_text(path)}")


def _entries(path: Path, text: str) -> list[tuple[str, list[Path]]]:
    """The folder's ledger knows a track under any name, and the user's in any folder.

    An empty track is like any other, so it is known only by its name and folder together.
    """
    content, beside = cache.digest(text.split()), [path.with_name(_LEDGER)]
    by_name = ledger.entry("an Audacity track", path, content)
    return (
        [(content, beside), (by_name, ledger.user_ledgers())]
        if text.strip()
        else [(by_name, beside)]
    )
