"""Reading a table of detections, which may have millions of rows."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.errors import ParserWarning

from mlsp._plumbing.errors import MlspError
from mlsp.data import keys
from mlsp.data.names import natural_order, portable_path, unify
from mlsp.data.problems import Problems
from mlsp.data.table import Table, read_table
from mlsp.data.text import check_size, read_text
from mlsp.data.verdicts import SCORE, verdict_column
from mlsp.data.writing import without_apostrophe

_TIME = "S16"  # A time as far as its minute, which is far quicker to read than all of it.
_OWN_COLUMNS: dict[str, Any] = {
    "file": "category",
    "start": float,
    "end": float,
    "species": "category",
    "score": float,
    "low_hz": float,
    "high_hz": float,
    "site": "category",
    "time": _TIME,
    "common_name": "category",
}
_NEEDED = {"file", "start", "end", "species", "score"}
_SPECIES = (*keys.SPECIES, "scientific name", "common name")


def read_rows(path: Path) -> tuple[pd.DataFrame, Table | None]:
    """The rows, and the table itself if someone has added a column of verdicts to it.

    Names are categories, in natural order. With no clock, ``date`` is empty and ``minute`` -1.
    """
    rows, table = _as_mlsp_wrote_it(path), None
    if rows is None:
        table = read_table(path, keys.FILE, Problems())
        rows = _as_anyone_saved_it(table)
    rows["file"] = _renamed(rows["file"], lambda names: list(map(portable_path, names)))
    for name in ("species", "site"):
        rows[name] = _renamed(rows[name], unify)
    return rows, table if table and verdict_column(table) is not None else None


def _as_mlsp_wrote_it(path: Path) -> pd.DataFrame | None:
    """pandas is much faster than the reader of users' tables, but forgives and explains less."""
    check_size(path)
    if path.suffix.lower() == ".xlsx":
        return None
    header = read_text(path, guess=True, most_bytes=200).partition("\n")[0].strip()
    delimiter = "\t" if "\t" in header else ","
    if not _NEEDED <= set(header.split(delimiter)) <= set(_OWN_COLUMNS):
        return None
    with (
        contextlib.suppress(Exception),
        warnings.catch_warnings(action="error", category=ParserWarning),
    ):
        rows = pd.read_csv(
            path,
            sep=delimiter,
            dtype=_OWN_COLUMNS,
            na_filter=False,
            index_col=False,
        )
        times = rows.pop("time") if "time" in rows else np.zeros(len(rows), _TIME)
        rows = rows.assign(**_clock_columns(np.asarray(times, _TIME)))
        nothing = pd.Categorical.from_codes(np.zeros(len(rows), np.int8), pd.Index([""]))
        absent: dict[str, Any] = {
            "low_hz": np.nan,
            "high_hz": np.nan,
            "site": nothing,
            "common_name": nothing,
        }
        rows = rows.assign(**{name: blank for name, blank in absent.items() if name not in rows})
        if not any(is_faulty.any() for is_faulty in _faults(rows).values()):
            return rows
    return None


def _as_anyone_saved_it(table: Table) -> pd.DataFrame:
    if table.find("instead") is not None and verdict_column(table) is not None:
        raise MlspError(f"{table.path} holds verdicts. Name the table of detections first.")
    table.check_widths()
    texts = {
        "file": table.required(*keys.FILE),
        "species": table.required(*_SPECIES),
        "site": table.find("site"),
        "common_name": table.find("common name"),
    }
    numbers = {"start": keys.START, "end": keys.END, "score": SCORE}
    times = [cell[:16].encode("ascii", "replace") for cell in table.text(table.find("time"))]
    rows = pd.DataFrame(
        {
            **{name: pd.Categorical(table.text(column)) for name, column in texts.items()},
            **{name: table.numbers(table.required(*names)) for name, names in numbers.items()},
            "low_hz": table.numbers_if_any(*keys.LOW_HZ),
            "high_hz": table.numbers_if_any(*keys.HIGH_HZ),
            **_clock_columns(np.array(times, _TIME)),
        }
    )
    table.problems.raise_errors()
    for cause, is_faulty in _faults(rows).items():
        for row in np.flatnonzero(is_faulty):
            table.error(int(row), cause)
    table.problems.report()
    return rows


def _faults(rows: pd.DataFrame) -> dict[str, pd.Series]:
    is_a_stretch = (rows["start"] >= 0) & (rows["end"] > rows["start"]) & (rows["end"] < np.inf)
    return {
        "the row names no file": rows["file"].isin(["", np.nan]),
        "the row names no species": rows["species"].isin(["", np.nan]),
        "its start and end are not a stretch of time": ~is_a_stretch,
        "the score is not from 0 to 1": ~rows["score"].between(0, 1),
    }


def _clock_columns(times: np.ndarray) -> dict[str, Any]:
    digits = times.view(np.uint8).reshape(-1, 16)[:, [11, 12, 14, 15]].astype(np.int16) - ord("0")
    is_a_time = ((digits >= 0) & (digits <= 9)).all(axis=1)
    minutes = np.where(is_a_time, digits @ np.array([600, 60, 10, 1], np.int16), -1)
    return {"date": _dates(times.astype("S10")), "minute": minutes}


def _dates(starts_of_times: np.ndarray) -> pd.Categorical:
    """Rows of one day mostly follow each other, so only the first of each run is looked at."""
    is_first = np.append(True, starts_of_times[1:] != starts_of_times[:-1])[: len(starts_of_times)]
    distinct, numbers = np.unique(starts_of_times[is_first], return_inverse=True)
    texts = pd.Series([text.decode("ascii", "replace") for text in distinct], dtype=str)
    days = pd.Categorical(texts.where(texts.str.fullmatch(r"\d{4}-\d\d-\d\d"), ""))
    return pd.Categorical.from_codes(days.codes[numbers][is_first.cumsum() - 1], days.categories)


def _renamed(column: pd.Series, rename: Callable[[list[str]], list[str]]) -> Any:
    names = rename([without_apostrophe(name.strip()) for name in column.cat.categories])
    # Numbers are ordered by their value only where there are few, as that is slow.
    distinct = pd.Index(sorted(set(names), key=None if column.name == "file" else natural_order))
    return pd.Categorical.from_codes(
        distinct.get_indexer(pd.Index(names))[column.cat.codes], distinct
    )
