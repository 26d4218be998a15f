"""The columns of a labels table that say how a row is to be used."""

from __future__ import annotations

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
    """A cell names another row, by its id or its file."""
    cells = table.text(table.find(_COPY_OF))
    if not any(cells):
        return {}
    files = map(portable_path, table.text(table.find(*FILE)))
    names = [*zip(files, ids, strict=True)][::-1] + [(key, key) for key in ids]
    row_named = {name_key(name): key for name, key in names} | {key: key for key in ids}
    originals = {}
    for row, cell in enumerate(cells):
        name = plain_id(portable_path(cell))
        original = row_named.get(name) or row_named.get(name_key(name))
        if cell and not original:
            table.error(row, f"{_COPY_OF} is {cell!r}, and no row has that file or id")
        elif cell and original and original != ids[row]:
            originals[ids[row]] = original
    return originals
