"""Pieces shared by the formats whose rows start with a number: the contest's and the bags'."""

from collections.abc import Collection

import numpy as np

from mlsp._plumbing.errors import MlspError
from mlsp.data.table import Table, to_number


def whole(cell: str) -> str | None:
    """A whole number in its standard spelling, or None."""
    number = to_number(cell.replace(",", "."))
    return str(int(number)) if number.is_integer() and number >= 0 else None


def row_ids(table: Table, known: Collection[str] | None = None) -> list[str]:
    """The first column, checked to be whole numbers, and to be among the ``known`` ones."""
    cells = table.text(0)
    spelled = {cell: whole(cell) for cell in set(cells)}
    for row, cell in enumerate(cells):
        if spelled[cell] is None:
            table.error(row, f"{table.header[0]} is {cell!r}, not a whole number")
        elif known is not None and spelled[cell] not in known:
            table.error(row, f"there is no recording {cell}")
    return [spelled[cell] or cell for cell in cells]


def label_rows(table: Table, codes: dict[str, str]) -> dict[str, list[str] | None]:
    """Rows of an id and then class numbers, or ``?`` for hidden."""
    ids = row_ids(table)
    table.check_unique(ids, "recording")
    label_sets: dict[str, list[str] | None] = {}
    for index, row in enumerate(table.rows):
        cells = " ".join(row[1:]).replace(",", " ").replace(";", " ").split()
        classes = [] if cells == ["?"] else [whole(cell) or cell for cell in cells]
        for unknown in (number for number in classes if number not in codes):
            table.error(index, f"there is no class {unknown!r}")
        present = [codes[number] for number in classes if number in codes]
        label_sets[ids[index]] = None if cells == ["?"] else present
    if not label_sets:
        raise MlspError(f"{table.path}: there are no rows.")
    return label_sets


def value_matrix(table: Table, first: int) -> np.ndarray:
    """The columns from ``first`` on. Every row must be as long as the usual one."""
    widths = [len(row) for row in table.rows]
    width = int(np.bincount(widths).argmax()) if widths else len(table.header)
    for index, row in enumerate(table.rows):
        if len(row) != width:
            table.error(index, f"{len(row)} cells, where other rows have {width}")
            row[:] = (row + ["0"] * width)[:width]
    table.header += [f"column {number + 1}" for number in range(len(table.header), width)]
    columns = [table.numbers(column) for column in range(first, width)]
    return np.array(columns).reshape(len(columns), len(table.rows)).T


def rows_by_id(ids: list[str], wanted: Collection[str]) -> dict[str, list[int]]:
    """The rows that belong to each wanted id. It may have none."""
    rows: dict[str, list[int]] = {key: [] for key in wanted}
    for row, key in enumerate(ids):
        rows.get(key, []).append(row)
    return rows
