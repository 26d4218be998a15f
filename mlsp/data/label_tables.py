"""Labels as a Python user hands them over."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from mlsp._plumbing.errors import MlspError, counted, some


def truth_table(labels: Any, rows: int) -> pd.DataFrame:
    """A boolean column for each species, with ``pd.NA`` for what is unknown.

    ``labels`` is a table of 0 and 1, one species for each row, or a list of them for each row.
    """
    if labels is None:
        return pd.DataFrame(index=range(rows), dtype="boolean")
    labels = labels.toarray() if hasattr(labels, "toarray") else labels
    if len(labels) != rows:
        raise MlspError(f"There are {counted(rows, 'recording')} and labels for {len(labels):,}.")
    table = pd.DataFrame(labels) if _is_a_table(labels) else _from_names(list(labels))
    table = table.rename(columns=str)
    if wrong := [name for name, cells in table.items() if not cells.dropna().isin([0, 1]).all()]:
        raise MlspError(f"Labels must be 0, 1 or missing, and those of {some(wrong)} are not.")
    if table.columns.has_duplicates:
        raise MlspError(f"The labels repeat {some(table.columns[table.columns.duplicated()])}.")
    is_present = table.isin([1]).astype("boolean")
    return is_present.where(table.notna())


def _is_a_table(labels: Any) -> bool:
    if isinstance(labels, pd.DataFrame | pd.Series | np.ndarray):
        return bool(labels.ndim == 2)
    rows = [row for row in labels if isinstance(row, list | tuple | np.ndarray) and len(row)]
    return len(rows) == len(labels) and not any(isinstance(row[0], str) for row in rows)


def _from_names(rows: list[Any]) -> pd.DataFrame:
    """A missing value leaves its whole row unknown."""
    is_many = [isinstance(row, list | tuple | set | frozenset | np.ndarray) for row in rows]
    is_missing = [not many and pd.isna(row) for row, many in zip(rows, is_many, strict=True)]
    named = [
        set() if missing else {str(name) for name in (row if many else [row])} - {""}
        for row, many, missing in zip(rows, is_many, is_missing, strict=True)
    ]
    species = sorted(set().union(*named))
    present = [[name in names for name in species] for names in named]
    table = pd.DataFrame(present, range(len(rows)), species, dtype="boolean")
    table.loc[is_missing] = pd.NA
    return table
