"""Telling which form a table has."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from mlsp._plumbing import limits
from mlsp._plumbing.errors import MlspError, some
from mlsp.data.forms import NOT_SPECIES, Form, Shape
from mlsp.data.joined_ids import split_ids
from mlsp.data.keys import FILE, KEY_COLUMNS, Keys, id_keys, key_choices, plain_id
from mlsp.data.label_set import read_term
from mlsp.data.names import name_key
from mlsp.data.numbered import whole
from mlsp.data.problems import Problems
from mlsp.data.table import Table, column_key, read_table, to_number

_PROBABILITY = ("probability", "score", "prediction", "predicted")
_VALUE = (*_PROBABILITY, "target", "confidence", "present", "value")
_SPECIES = ("species", "class_id", "class", "label", "bird", "species_code", "variable")
_LABELS = ("birds", "labels", "primary_label", *_SPECIES)
# As pandas and R name a column of them.
_ROW_NUMBERS = ("", "unnamed:0", "index", "level0", "x", "...1")
_NEVER_VALUES = {*NOT_SPECIES, "", "index", "level0", "fold", "site", "group"}
_ROWS_SAMPLED = 200


def read_form_table(path: Path) -> Table:
    """The table of a submission, whatever its columns are called."""
    names = (*KEY_COLUMNS, "row_id", *_VALUE, *_LABELS)
    table = read_table(path, names, Problems(), or_widest=True)
    if not table.rows:
        raise MlspError(f"{path}: there are no rows.")
    table.check_widths()
    return table


def read_sample(path: Path, species: Sequence[str] | None) -> Form:
    """The form of a sample submission. Its values may be anything, or nothing."""
    table = read_form_table(path)
    form = form_of(table, species, is_sample=True)
    check_unique_cells(table, form)
    table.problems.raise_errors()
    return form


def check_unique_cells(table: Table, form: Form) -> None:
    """Record each row that repeats another's id."""
    names = form.recordings
    if form.row_species:
        names = [form.cell_name(*cell) for cell in zip(names, form.row_species, strict=True)]
    table.check_unique(names, "id")


def form_of(
    table: Table, species: Sequence[str] | None, *, is_sample: bool = False, is_open: bool = False
) -> Form:
    """In a wide table only the columns of any ``species`` count, unless that list ``is_open``."""
    _undo_names_by_r(table, species or ())
    wanted = {name_key(name) for name in species or ()}
    keys = _keys(table, wanted)
    others = [
        at
        for at, name in enumerate(table.header)
        if at not in keys.columns
        and (name_key(name) in wanted or column_key(name) not in _NEVER_VALUES)
    ]
    own = [at for at in others if name_key(table.header[at]) in wanted]
    numeric = [at for at in others if _holds_values(table, at, is_sample)]

    def find(*names: str) -> int | None:
        return column if (column := table.find(*names)) in others else None

    def form(shape: Shape, values: list[int], *more: int, **rows: list[str]) -> Form:
        shown = sorted({*keys.columns, *values, *more})
        cells = {table.header[at]: None if at in values else table.text(at) for at in shown}
        return Form(
            shape,
            pd.DataFrame(cells),
            rows.get("recordings", keys.ids),
            [table.header[at] for at in values],
            rows.get("species"),
            None if shape == "labels" else decision_words(table, values[0]),
        )

    named, value = find(*_SPECIES), find(*_VALUE)
    is_of_text = value is not None and value not in numeric and len(others) == 1
    if value is not None and is_of_text and _holds_names(table, value, wanted):
        return _labels_form(form("labels", [value]), table.text(value))
    if value is None and len(others) == 2 and named in others and named not in numeric:
        value = next(iter(numeric), None)
    if value is not None and named is not None:
        names = [plain_id(name_key(cell)) for cell in table.text(named)]
        is_numbered = all(cell.isdigit() for cell in names + keys.ids) and (
            max(map(int, names)) < limits.CONTEST_SPECIES
        )
        return form("numbered" if is_numbered else "long", [value], named, species=names)
    has_ids = table.is_numeric(keys.columns[0]) and (
        table.find("id") is not None or table.find(*KEY_COLUMNS) is None
    )
    if (probability := find(*_PROBABILITY)) is not None and has_ids:
        return form("numbered", [probability], **_contest_rows(table, keys.ids))
    is_lone_value = value is not None and not own and set(numeric) <= {value}
    if is_lone_value and table.find(*FILE) is None and (parts := split_ids(keys.ids, species)):
        assert value is not None
        names = [name_key(name) for name in parts[1]]
        return form("joined", [value], recordings=parts[0], species=names)
    if not own and (column := _labels_column(table, find(*_LABELS), others, numeric)) is not None:
        for at in others:
            if at != column and _holds_names(table, at, wanted):
                raise MlspError(
                    f"{table.path}: both {table.header[column]} and {table.header[at]} hold "
                    "species. Put all of a row's in one cell."
                )
        return _labels_form(form("labels", [column]), table.text(column))
    if own and (is_sample or is_open):
        own = sorted({*own, *(at for at in numeric if _are_scores(table, at))})
    if not (columns := own or numeric):
        raise MlspError(
            f"{table.path}: there is no Probability column, none for a species and none of labels."
        )
    names = [name_key(table.header[at]) for at in columns]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise MlspError(f"{table.path}: the header repeats {some(sorted(repeated))}.")
    return form("wide", columns)


def decision_words(table: Table, column: int) -> tuple[str, str] | None:
    """False and True as a column spells them, if it holds those."""
    first = table.rows[0][column]
    if first in ("F", "T"):
        return "F", "T"
    if first.casefold() not in ("false", "true"):
        return None
    spelt = str.upper if first.isupper() else str.lower if first.islower() else str.title
    return spelt("false"), spelt("true")


def _keys(table: Table, species: set[str]) -> Keys:
    """A column with a known name, or else the first that can be nothing else."""
    if (column := table.find("row_id")) is not None:
        return id_keys(table, column)
    if choices := key_choices(table):
        return choices[0]
    named = [at for at, name in enumerate(table.header) if column_key(name) not in _ROW_NUMBERS]
    taken = {column_key(name) for name in (*_VALUE, *_LABELS, "usage", *species)}
    options = (
        at
        for at in named
        if len(named) > 1 and column_key(table.header[at]) not in taken
        if not _are_scores(table, at) or at == 0
    )
    return id_keys(table, next(options, 0))


def _undo_names_by_r(table: Table, species: Sequence[str]) -> None:
    """R's read.csv turns 22961 into X22961, and Brown Creeper into Brown.Creeper."""
    mangled = {re.sub(r"^(?=[\d_])", "X", re.sub(r"\W", ".", name)): name for name in species}
    table.header = [name if name in species else mangled.get(name, name) for name in table.header]


def _are_scores(table: Table, column: int) -> bool:
    """Whether its first cells are all blank, or lie from 0 to 1."""
    cells = (row[column].replace(",", ".") or "0" for row in table.rows[:_ROWS_SAMPLED])
    return bool(decision_words(table, column)) or all(0 <= to_number(cell) <= 1 for cell in cells)


def _holds_names(table: Table, column: int, species: set[str]) -> bool:
    cells = {name_key(row[column]) for row in table.rows[:_ROWS_SAMPLED]}
    return not (cells.isdisjoint(species) or _are_scores(table, column))


def _holds_values(table: Table, column: int, is_sample: bool) -> bool:
    is_blank = is_sample and not any(table.text(column))
    return is_blank or table.is_numeric(column) or bool(decision_words(table, column))


def _contest_rows(table: Table, ids: list[str]) -> dict[str, list[str]]:
    numbers = [cell if cell.isdecimal() else whole(cell) for cell in ids]
    for row in (row for row, number in enumerate(numbers) if number is None):
        table.error(row, f"Id is {ids[row]!r}, not a whole number")
    pairs = [divmod(int(number or 0), limits.CONTEST_SPECIES) for number in numbers]
    return {"recordings": [str(r) for r, _ in pairs], "species": [str(c) for _, c in pairs]}


def _labels_column(
    table: Table, column: int | None, others: list[int], numeric: list[int]
) -> int | None:
    """Codes may look like numbers, but unlike scores they do not all lie from 0 to 1."""
    if column is None:
        return others[0] if len(others) == 1 and not numeric else None
    return None if any(table.text(column)) and _are_scores(table, column) else column


def _labels_form(form: Form, cells: list[str]) -> Form:
    distinct = list(dict.fromkeys(cells))
    is_birdclef = form.value_columns == ["birds"] and "" not in distinct
    words = (cell for cell in distinct if read_term(cell)[0] == "nothing")
    marks = (mark for mark in ";,|" if any(mark in cell for cell in distinct))
    return replace(
        form, separator=next(marks, " "), nothing=next(words, "nocall" if is_birdclef else "")
    )
