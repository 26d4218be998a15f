"""Audacity label tracks: start, end and label, with optional lines of frequencies between."""

from pathlib import Path

import pandas as pd

from mlsp.data.boxes import Box, single_line
from mlsp.data.problems import Problems
from mlsp.data.table import read_numbered


def read_audacity(path: Path, problems: Problems) -> list[Box]:
    """The track's labels. A point label is a box of no length."""
    table = read_numbered(path, ("start", "end", "label"), problems)
    kept = [row for row, cells in enumerate(table.rows) if cells[0] != "\\"]
    table.rows, table.lines = [table.rows[r] for r in kept], [table.lines[r] for r in kept]
    starts, ends = table.numbers(0), table.numbers(1)
    return [
        Box(starts[row], ends[row], cells[2], f"{path}, line {table.lines[row]}")
        for row, cells in enumerate(table.rows)
    ]


def audacity_text(detections: pd.DataFrame) -> str:
    """Rows of ``start``, ``end`` and ``species`` as a label track."""
    rows = detections[["start", "end", "species"]].itertuples(index=False)
    return "".join(f"{start:.6f}\t{end:.6f}\t{single_line(name)}\n" for start, end, name in rows)
