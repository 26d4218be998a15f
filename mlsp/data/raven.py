"""Raven selection tables."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from mlsp.audio.decode import probe
from mlsp.data.boxes import Box, single_line
from mlsp.data.names import fold
from mlsp.data.problems import Problems
from mlsp.data.table import Table, read_table
from mlsp.errors import MlspError, some

BEGIN, END, OFFSET = "Begin Time (s)", "End Time (s)", "File Offset (s)"
_LABEL = ("Species", "Species Code", "Common Name", "Annotation", "Label", "Labels", "Class", "Tag")
_WRITTEN = (
    "Selection", "View", "Channel", BEGIN, END, "Low Freq (Hz)", "High Freq (Hz)",
    "Begin File", "Begin Path", OFFSET, "Species", "Score",
)  # fmt: skip
HEADER = "\t".join(_WRITTEN) + "\n"
_SLACK_SECONDS = 0.01


def read_raven(
    path: Path, find_audio: Callable[[str], Path | None], problems: Problems
) -> dict[Path, list[Box]]:
    """The table's selections by audio file, timed from that file's start.

    ``find_audio`` gets the file that a row names, or "" for the audio named like the table.
    """
    table = read_table(path, (BEGIN, END), problems)
    begin, end, label = table.find(BEGIN), table.find(END), _label_column(table)
    if begin is None or end is None:
        raise MlspError(f"{path}: a Raven table needs the columns {BEGIN} and {END}.")
    table.check_widths()
    starts = table.numbers(begin)
    lengths = table.numbers(end) - starts
    named = table.text(table.find("Begin Path", "Begin File"))
    if len(set(named) - {""}) <= 1:
        named = [max(named, default="")] * len(named)
    audio = {name: find_audio(name) for name in dict.fromkeys(named or [""])}
    files = {name: found for name, found in audio.items() if found}
    if len(audio) > 1 and len(files) < len(audio):
        row = next(row for row, name in enumerate(named) if name not in files)
        raise MlspError(f"{path}, line {table.lines[row]}: there is no audio file {named[row]!r}.")
    if not files:
        return {}
    starts = _starts_in_files(table, starts, [files[name] for name in named])
    boxes: dict[Path, list[Box]] = {found: [] for found in files.values()}
    selections, labels = table.text(table.find("Selection")), table.text(label)
    last_files = table.text(table.find("End Path", "End File"))
    # One selection is listed once for each view, and not every view need carry its label.
    by_selection: dict[tuple[object, ...], dict[str, int]] = {}
    for row, name in enumerate(named):
        views = by_selection.setdefault((selections[row] or row, name, starts[row]), {})
        views.setdefault(fold(labels[row]), row)
    for views in by_selection.values():
        for row in [row for text, row in views.items() if text] or [views[""]]:
            here, where = files[named[row]], f"{path}, line {table.lines[row]}"
            boxes[here].append(Box(starts[row], starts[row] + lengths[row], labels[row], where))
            last = find_audio(last_files[row]) if last_files[row] else here
            if last and last != here:
                overrun = starts[row] + lengths[row] - probe(here).seconds
                boxes.setdefault(last, []).append(Box(0, max(overrun, 0), labels[row], where))
    return boxes


def raven_rows(
    detections: pd.DataFrame, audio: Path, *, first_selection: int, elapsed: float, channel: int
) -> str:
    """Detections as table rows. ``elapsed`` is the length of the files before this one."""
    place = f"{single_line(audio.name)}\t{single_line(str(audio.resolve()))}"
    band = f"0\t{probe(audio).sample_rate / 2:g}"
    rows = detections[["start", "end", "species", "score"]].itertuples(index=False)
    return "".join(
        f"{number}\tSpectrogram 1\t{channel}\t{elapsed + start:.6f}\t{elapsed + end:.6f}\t{band}\t"
        f"{place}\t{start:.6f}\t{single_line(species)}\t{score:.4f}\n"
        for number, (start, end, species, score) in enumerate(rows, first_selection)
    )


def _label_column(table: Table) -> int | None:
    found = [column for name in _LABEL if (column := table.find(name)) is not None]
    if not found and table.rows:
        raise MlspError(
            f"{table.path}: no column holds the species. Name it one of: {some(_LABEL)}."
        )
    return next((column for column in found if any(table.text(column))), None)


def _starts_in_files(table: Table, starts: np.ndarray, files: list[Path]) -> np.ndarray:
    """Raven counts time across all the files that were opened together."""
    if (column := table.find(OFFSET)) is not None:
        offsets = table.numbers(column, blank=np.nan)
        elapsed = pd.Series(starts - offsets).groupby(list(map(str, files))).transform("median")
        # A row added by hand has no offset, so it takes that of its file's other rows.
        return np.where(np.isnan(offsets), starts - elapsed.fillna(0).to_numpy(), offsets)
    in_order = list(dict.fromkeys(files[row] for row in np.argsort(starts, kind="stable")))
    if len(in_order) <= 1 and not (files and starts.min() > probe(files[0]).seconds):
        return starts
    seconds = {file: probe(file).seconds for file in in_order}
    before = dict(zip(in_order, np.cumsum([0, *seconds.values()]), strict=False))
    within = starts - np.array([before[file] for file in files])
    for row, file in enumerate(files):
        if not -_SLACK_SECONDS <= within[row] <= seconds[file]:
            raise MlspError(
                f"{table.path}, line {table.lines[row]}: {starts[row]:g} s does not fall in "
                f"{file.name}, so the files before it are not known. Add the column {OFFSET}."
            )
    clipped: np.ndarray = np.maximum(within, 0)
    return clipped
