"""The columns that name a recording, in labels, feature tables and submissions alike."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mlsp.data.names import portable_path
from mlsp.data.table import Table

FILE = ("file", "filename", "path")
START = ("start", "start (s)", "start time", "begin")
END = ("end", "end (s)", "end time")
SPECIES = ("label", "labels", "species")
LOW_HZ = ("low_hz", "low freq (hz)", "low freq", "low")
HIGH_HZ = ("high_hz", "high freq (hz)", "high freq", "high")
KEY_COLUMNS = ("id", *FILE, "rec_id", "bag_id")


class Keys(NamedTuple):
    """Each row's recording id, the columns it came from, and those columns in standard form."""

    ids: list[str]
    columns: list[int]
    frame: pd.DataFrame


def plain_id(cell: str) -> str:
    """An id without the ``.0`` that a column of floats gives it."""
    whole, point, decimals = cell.partition(".")
    return whole if point and whole.isdecimal() and not decimals.strip("0") else cell


def seconds_text(seconds: float) -> str:
    """Seconds to the microsecond, which tells samples apart at any rate."""
    return "" if np.isnan(seconds) else f"{seconds:.6f}".rstrip("0").rstrip(".")


def file_keys(
    files: list[str], starts: np.ndarray | None = None, ends: np.ndarray | None = None
) -> Keys:
    """Keys for files, or for windows in them."""
    frame = pd.DataFrame({"file": files})
    ids = files
    if starts is not None and ends is not None:
        frame["start"] = [seconds_text(start) for start in starts]
        frame["end"] = [seconds_text(end) for end in ends]
        ids = [
            f"{file}@{start}-{end}" if start or end else file
            for file, start, end in frame.itertuples(index=False)
        ]
    return Keys(ids, [], frame.set_axis(pd.Index(ids, name="id")))


def read_window(table: Table) -> tuple[np.ndarray | None, np.ndarray | None, list[int]]:
    """Start and end in seconds (NaN where blank) and their columns. None if there are none."""
    columns = [table.find(*START), table.find(*END)]
    if columns == [None, None]:
        return None, None, []
    starts, ends = (
        np.full(len(table.rows), np.nan) if column is None else table.numbers(column, blank=np.nan)
        for column in columns
    )
    return starts, ends, [column for column in columns if column is not None]


def key_choices(table: Table) -> list[Keys]:
    """Each way in which the table names its rows, the preferred first."""
    choices = []
    for names in (("id",), FILE, ("rec_id", "bag_id")):
        if (column := table.find(*names)) is None:
            continue
        if names == FILE:
            starts, ends, window = read_window(table)
            keys = file_keys([portable_path(cell) for cell in table.text(column)], starts, ends)
            choices.append(keys._replace(columns=[column, *window]))
        else:
            choices.append(id_keys(table, column))
    return choices


def id_keys(table: Table, column: int) -> Keys:
    """Keys from one column of ids."""
    cells = table.text(column)
    frame = pd.DataFrame({"id": cells}, index=pd.Index(map(plain_id, cells), name="id"))
    return Keys(list(frame.index), [column], frame)
