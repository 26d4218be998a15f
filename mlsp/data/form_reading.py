"""Telling which form a table has."""

from __future__ import annotations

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
from mlsp.data.table import Table, column_key, read_table

_PROBABILITY = ("probability", "score", "prediction", "predicted")
_VALUE = (*_PROBABILITY, "target", "confidence", "present")
_SPECIES = ("species", "class_id", "class", "label", "bird", "species_code")
_LABELS = ("birds", "labels", "primary_label", *_SPECIES)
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


def form_of(table: Table, species: Sequence[str] | None, *, is_sample: bool = False) -> Form:
    """In a wide table, only the columns of any ``species`` count."""
    keys, wanted = _keys(table), {name_key(name) for name in species or ()}
    others = [
        at
        for at, name in enumerate(table.header)
        if name and at not in keys.columns and column_key(name) not in NOT_SPECIES
    ]
    own = [at for at in others if name_key(table.header[at]) in wanted]
    numeric = [at for at in others if _holds_values(table, at, is_sample)]

    def form(shape: Shape, values: list[int], *more: int, **rows: list[str]) -> Form:
        shown = sorted({*keys.columns, *values, *more})
        cells = {table.header[at]: None if at in values else table.text(at) for at in shown}
        return Form(
            shape,
            pd.DataFrame(cells),
            rows.get("recordings", keys.ids),
            [table.header[at] for at in values],
            rows.get("species"),
            decision_words(table, values[0]),
        )

    named, value = table.find(*_SPECIES), table.find(*_VALUE)
    if value is None and len(others) == 2 and named in others and named not in numeric:
        value = next(iter(numeric), None)
    if value is not None and named is not None:
        names = [plain_id(name_key(cell)) for cell in table.text(named)]
        is_numbered = all(cell.isdigit() for cell in names + keys.ids) and (
            max(map(int, names)) < limits.CONTEST_SPECIES
        )
        return form("numbered" if is_numbered else "long", [value], named, species=names)
    has_ids = table.find("id") is not None and table.is_numeric(keys.columns[0])
    if (probability := table.find(*_PROBABILITY)) is not None and has_ids:
        return form("numbered", [probability], **_contest_rows(table, keys.ids))
    is_lone_value = value is not None and not own and set(numeric) <= {value}
    if is_lone_value and table.find(*FILE) is None and (parts := split_ids(keys.ids, species)):
        assert value is not None
        names = [name_key(name) for name in parts[1]]
        return form("joined", [value], recordings=parts[0], species=names)
    if not own and (column := _labels_column(table, others, numeric)) is not None:
        return _labels_form(form("labels", [column]), table.text(column))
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
    if first.casefold() not in ("false", "true"):
        return None
    spelt = str.upper if first.isupper() else str.lower if first.islower() else str.title
    return spelt("false"), spelt("true")


def _keys(table: Table) -> Keys:
    """A column with a known name, or else the first but for any of pandas' row numbers."""
    if (column := table.find("row_id")) is not None:
        return id_keys(table, column)
    if choices := key_choices(table):
        return choices[0]
    is_unnamed = column_key(table.header[0]) in ("", "unnamed:0")
    is_numbering = is_unnamed and table.rows[0][0] == "0" and len(table.header) > 2
    return id_keys(table, int(is_numbering and not _holds_values(table, 1, False)))


def _holds_values(table: Table, column: int, is_sample: bool) -> bool:
    is_blank = is_sample and not any(table.text(column))
    return is_blank or table.is_numeric(column) or bool(decision_words(table, column))


def _contest_rows(table: Table, ids: list[str]) -> dict[str, list[str]]:
    numbers = [cell if cell.isdecimal() else whole(cell) for cell in ids]
    for row in (row for row, number in enumerate(numbers) if number is None):
        table.error(row, f"Id is {ids[row]!r}, not a whole number")
    pairs = [divmod(int(number or 0), limits.CONTEST_SPECIES) for number in numbers]
    return {"recordings": [str(r) for r, _ in pairs], "species": [str(c) for _, c in pairs]}


def _labels_column(table: Table, others: list[int], numeric: list[int]) -> int | None:
    """Codes may look like numbers, but unlike scores they do not all lie from 0 to 1."""
    column = table.find(*_LABELS)
    if column is None:
        return others[0] if len(others) == 1 and not numeric else None
    cells = [row[column] for row in table.rows[:_ROWS_SAMPLED]]
    are_scores = all(
        cell.casefold() in ("1", "1.0", "true", "false") or cell[:1] == "0" for cell in cells
    )
    return None if are_scores and column in numeric else column


def _labels_form(form: Form, cells: list[str]) -> Form:
    distinct = list(dict.fromkeys(cells))
    is_birdclef = form.value_columns == ["birds"] and "" not in distinct
    words = (cell for cell in distinct if read_term(cell)[0] == "nothing")
    marks = (mark for mark in ";,|" if any(mark in cell for cell in distinct))
    return replace(
        form, separator=next(marks, " "), nothing=next(words, "nocall" if is_birdclef else "")
    )
