"""Numbers that users bring: ``tables/NAME.csv`` by recording, and ``sites.csv`` by site."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.files import visible_files
from mlsp.data.dataset import Dataset, TableRow
from mlsp.data.keys import END, KEY_COLUMNS, START, key_choices
from mlsp.data.names import find_path, name_key
from mlsp.data.problems import Problems
from mlsp.data.row_columns import ROW_COLUMNS
from mlsp.data.supplemental import HISTOGRAM_TABLE
from mlsp.data.table import Table, column_key, find_table, read_table
from mlsp.data.writing import write_exact

_CALENDAR = ("date", "time", "datetime", "timestamp", "year", "month", "day", "hour", "minute")
_ANSWERS = ("labels", "label", "class", "class_id", "species", "species_id", "target")
_NOT_FEATURES = (*_CALENDAR, *_ANSWERS, "fold", "group", *ROW_COLUMNS, "site", "Unnamed: 0")


def add_tables(dataset: Dataset, problems: Problems) -> Dataset:
    """The data set with its feature tables and site covariates."""
    folder = find_path(dataset.path, "tables")
    ids = [item.id for item in dataset.items]
    tables: dict[str, list[TableRow]] = {}
    read_from = []
    paths = visible_files(folder, (".csv", ".tsv", ".xlsx"), deep=False) if folder else []
    for path in paths:
        with problems.collect():
            if path.stem in tables:
                raise MlspError(f"{path}: there is another table named {path.stem!r}. Keep one.")
            tables[path.stem] = _read_features(path, ids, problems)
            read_from.append(path)
    site_table = None
    if sites := find_table(dataset.path, "sites", problems):
        with problems.collect():
            site_table = _read_sites(sites, dataset, problems)
            read_from.append(sites)
    items = [
        replace(
            item,
            tables={**item.tables, **{name: rows[row] for name, rows in tables.items()}},
            site_table=site_table,
        )
        for row, item in enumerate(dataset.items)
    ]
    return replace(dataset, items=items, read_from=dataset.read_from + read_from)


def own_tables(dataset: Dataset) -> list[str]:
    """The tables under ``tables/``. Stored histograms are not: their codebook saw every fold."""
    return [name for name in dataset.table_names if name != HISTOGRAM_TABLE]


def write_tables(dataset: Dataset, folder: Path) -> None:
    """Write what ``add_tables`` reads."""
    for name in own_tables(dataset):
        rows = [item.tables[name] for item in dataset.items]
        values = pd.DataFrame([row.values for row in rows], dataset.keys.index, rows[0].columns)
        write_exact(pd.concat([dataset.keys, values], axis=1), folder / "tables" / f"{name}.csv")
    if (sites := dataset.items[0].site_table) is not None:
        write_exact(sites.reset_index(), folder / "sites.csv")


def _read_features(path: Path, ids: list[str], problems: Problems) -> list[TableRow]:
    table = read_table(path, KEY_COLUMNS, problems)
    keys = max(key_choices(table), key=lambda keys: len(set(keys.ids).intersection(ids)))
    table.check_unique(keys.ids, "recording")
    row_of = {key: row for row, key in enumerate(keys.ids)}
    columns, values = _numeric_columns(table, (*KEY_COLUMNS, *START, *END))
    if missing := [key for key in ids if key not in row_of]:
        raise MlspError(f"{path}: no row for the recordings {some(missing)}.")
    if not columns:
        raise MlspError(f"{path}: there is no column of numbers.")
    return [TableRow(columns, values[row_of[key]]) for key in ids]


def _read_sites(path: Path, dataset: Dataset, problems: Problems) -> pd.DataFrame | None:
    table = read_table(path, ("site",), problems)
    sites = [name_key(site) for site in table.text(table.find("site"))]
    table.check_unique(sites, "site")
    columns, values = _numeric_columns(table, ("site", "id"), blank=np.nan)
    used = {item.site for item in dataset.items if item.site}
    if missing := sorted(site for site in used if name_key(site) not in sites):
        problems.warnings.append(f"{path}: no row for {some(missing)}, which get the mean values.")
    return pd.DataFrame(values, pd.Index(sites, name="site"), columns) if columns else None


def _numeric_columns(
    table: Table, keys: tuple[str, ...], blank: float | None = None
) -> tuple[tuple[str, ...], np.ndarray]:
    table.check_widths()
    skipped, barred = ({column_key(name) for name in names} for names in (keys, _NOT_FEATURES))
    others = [at for at, name in enumerate(table.header) if column_key(name) not in skipped]
    columns = [
        at for at in others if column_key(table.header[at]) not in barred and table.is_numeric(at)
    ]
    if ignored := [table.header[at] for at in sorted({*others} - {*columns}) if table.header[at]]:
        table.problems.warnings.append(
            f"{table.path}: not features (text, labels, date or time): {some(ignored)}."
        )
    values = np.array([table.numbers(at, blank=blank) for at in columns]).T
    return tuple(table.header[at] for at in columns), values
