"""Audacity label tracks: start, end and label, with optional lines of frequencies between."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import write_text
from mlsp.data.events import Event, Events, single_line
from mlsp.data.formats.base import AnnotationFormat
from mlsp.data.pairing import AudioIndex
from mlsp.data.problems import Problems
from mlsp.data.table import read_numbered, to_number
from mlsp.data.text import read_text

_LINE = re.compile(r"\s*\d+[.,]\d+\t\d+[.,]\d+")
_CHECKED = "checked"


class Audacity(AnnotationFormat):
    """Audacity's label tracks. A point label is an event of no length."""

    name = "audacity"

    def matches(self, text: str) -> bool:
        return bool(_LINE.match(text))

    def read(self, path: Path, audio: AudioIndex) -> Events:
        file = audio.find(path)
        return Events.of(_events(path, file, audio.problems), [file]) if file else Events.of([], [])

    def write(self, path: Path, parts: Iterable[Events]) -> None:
        with path.open("w", encoding="utf-8", newline="") as file:
            for event in (event for part in parts for event in part.rows()):
                file.write(f"{event.start:.6f}\t{event.end:.6f}\t{single_line(event.label)}\n")
                if event.low_hz > 0:  # A label with no band covers all of it.
                    file.write(f"\\\t{event.low_hz:.6f}\t{event.high_hz:.6f}\n")

    def accept(self, path: Path) -> None:
        """With a point label, which goes wherever the track does."""
        write_text(path, f"0.000000\t0.000000\t{_CHECKED}\n{read_text(path)}")


def _events(path: Path, file: Path, problems: Problems) -> list[Event]:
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
    return events
