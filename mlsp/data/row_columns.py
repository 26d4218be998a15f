"""The columns of a labels table that say how a row is to be used."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from mlsp.data.dataset import Dataset
from mlsp.data.keys import FILE, plain_id
from mlsp.data.names import name_key, portable_path
from mlsp.data.table import Table

ROW_COLUMNS = _WEIGHT, _TRAINING_ONLY, _COPY_OF = "sample_weight", "training_only", "copy_of"
YES = frozenset(("1", "1.0", "1,0", "true", "yes", "x"))
NO = frozenset(("0", "0.0", "0,0", "false", "no", ""))


def read_row_columns(dataset: Dataset, table: Table) -> Dataset:
    """The data set with what these columns say. The table has a row for each of its items."""
    ids = [item.id for item in dataset.items]
    return replace(
        dataset,
        sample_weight=_sample_weight(table, ids),
        training_only=_training_only(table, ids),
        copy_of=_copy_of(table, ids),
    )


def row_columns(dataset: Dataset) -> dict[str, pd.Series]:
    """The columns that ``read_row_columns`` would read back."""
    columns = {
        _WEIGHT: dataset.sample_weight,
        _TRAINING_ONLY: pd.Series("yes", sorted(dataset.training_only)),
        _COPY_OF: pd.Series(dataset.copy_of),
    }
    return {name: cells for name, cells in columns.items() if cells is not None and len(cells)}


def _sample_weight(table: Table, ids: list[str]) -> pd.Series | None:
    if (column := table.find(_WEIGHT)) is None:
        return None
    values = table.numbers(column, blank=1)
    for row in np.flatnonzero(values <= 0).tolist():
        table.error(row, f"{_WEIGHT} is {values[row]:g}. It must be above 0, or delete the row")
    return None if (values == 1).all() else pd.Series(values, ids)


def _training_only(table: Table, ids: list[str]) -> frozenset[str]:
    cells = table.text(table.find(_TRAINING_ONLY))
    marks = [{"y": "yes", "n": "no"}.get(key, key) for key in map(name_key, cells)]
    for row, mark in enumerate(marks):
        if mark not in YES | NO:
            table.error(row, f"{_TRAINING_ONLY} is {cells[row]!r}, not yes or no")
    return frozenset(key for key, mark in zip(ids, marks, strict=True) if mark in YES)


def _copy_of(table: Table, ids: list[str]) -> dict[str, str]:
    """A cell names another row by its id, or all the windows of a file."""
    cells = table.text(table.find(_COPY_OF))
    if not any(cells):
        return {}
    rows_named: dict[str, list[str]] = defaultdict(list)
    for key, file in zip(ids, table.text(table.find(*FILE)), strict=True):
        for name in {name_key(key), name_key(portable_path(file))}:
            rows_named[name].append(key)
    originals: dict[str, str] = {}
    for row, (key, cell) in enumerate(zip(ids, cells, strict=True)):
        if not cell:
            continue
        found = rows_named[name_key(plain_id(portable_path(cell)))]
        named = [other for other in found if other != key]
        if not found:
            table.error(row, f"{_COPY_OF} is {cell!r}, and no row has that file or id")
        window = key.partition("@")[2]
        same_window = [other for other in named if window and other.partition("@")[2] == window]
        first, *rest = same_window or named or [key]
        # Where no one window is the original, the copy may hold any of them.
        originals |= {other: first for other in rest if other not in originals} | {key: first}
    return {copy: original for copy, original in originals.items() if copy != original}
