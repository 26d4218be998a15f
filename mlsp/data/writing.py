"""Writing tables."""

import pandas as pd

from mlsp.files import PathLike, write_text

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_exact(frame: pd.DataFrame, path: PathLike) -> None:
    """Write a table that programs read back, such as a submission. Its text is left as it is."""
    write_text(path, frame.to_csv(index=False, lineterminator="\n", float_format="%.10g"))


def write_for_spreadsheet(frame: pd.DataFrame, path: PathLike) -> None:
    """Write a table that people open."""
    write_text(path, spreadsheet_csv(frame))


def spreadsheet_csv(frame: pd.DataFrame, *, header: bool = True) -> str:
    """CSV in which an apostrophe stands before text that a spreadsheet would run as a formula."""
    safe = frame.rename(columns=_as_text)
    for position, dtype in enumerate(safe.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            cells = safe.iloc[:, position].astype("category")
            safe.isetitem(position, cells.map(_as_text).to_numpy())
    return safe.to_csv(index=False, header=header, lineterminator="\n")


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
