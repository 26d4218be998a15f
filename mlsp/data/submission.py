"""Submission and answer files: the contest's ``Id,Probability``, long, and wide."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mlsp._plumbing import limits
from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.files import PathLike
from mlsp.data.keys import END, KEY_COLUMNS, START, key_choices, plain_id
from mlsp.data.names import name_key
from mlsp.data.numbered import whole
from mlsp.data.problems import Problems
from mlsp.data.table import Table, column_key, read_table

if TYPE_CHECKING:  # Scoring needs no audio, whose libraries are slow to import.
    from mlsp.data.dataset import Dataset

PUBLIC, PRIVATE, IGNORED = "Public", "Private", "Ignored"
_VALUE = ("probability", "score", "prediction", "predicted")
_NOT_SPECIES = {column_key(name) for name in (*KEY_COLUMNS, *START, *END, "usage", "Unnamed: 0")}


@dataclass(frozen=True, eq=False)
class Form:
    """The rows and columns of a submission.

    ``cells`` holds the file's text, with ``value_columns`` to be filled. A wide form has one of
    those for each species. A long form has one in all, and names a species on each row.
    """

    cells: pd.DataFrame
    recordings: list[str]
    value_columns: list[str]
    row_species: list[str] | None = None
    numbered: bool = False

    def fill(self, scores: pd.DataFrame) -> pd.DataFrame:
        """The submission for scores that are indexed by recording, with a column per species."""
        rows = scores.index.get_indexer(pd.Index(self.recordings))
        columns = _positions(self.row_species or self.value_columns, scores.columns)
        for found, names, what in (
            (rows, self.recordings, "recordings"),
            (columns, self.row_species or self.value_columns, "species"),
        ):
            if unknown := dict.fromkeys(np.array(names)[found < 0]):
                raise MlspError(f"The sample has {what} that are not predicted: {some(unknown)}.")
        values = scores.to_numpy()
        filled = values[rows, columns][:, None] if self.row_species else values[rows][:, columns]
        kept = self.cells.drop(columns=self.value_columns, errors="ignore").reset_index(drop=True)
        frame = pd.concat([kept, pd.DataFrame(filled, columns=self.value_columns)], axis=1)
        return frame[list(dict.fromkeys([*self.cells.columns, *self.value_columns]))]

    def cell_name(self, recording: str, species: str) -> str:
        """How the file would name one value."""
        if self.numbered:
            return str(int(recording) * limits.CONTEST_SPECIES + int(species))
        return f"{recording} {species}"


@dataclass(frozen=True, eq=False)
class Submission:
    """A file's scores by recording and species. A long file's missing cells are NaN.

    In answers, the ``ignored`` recordings have no scores. An entry may hold them or not.
    """

    path: Path
    form: Form
    scores: pd.DataFrame
    usage: pd.Series | None
    ignored: tuple[str, ...] = ()

    def aligned(self, other: Submission) -> pd.DataFrame:
        """The scores in the other file's order. The two must hold exactly the same ids."""
        if self.form.numbered != other.form.numbered and not set(other.scores) <= set(self.scores):
            raise MlspError(
                f"{self.path}: only one of it and {other.path.name} has the form Id,Probability, "
                "so their species cannot be matched."
            )
        names = {name_key(name): name for name in other.scores.columns}
        ours = self.scores.rename(columns=lambda name: names.get(name_key(name), name))
        ours, theirs = ours.align(other.scores)
        faults = []
        for word, here, there, form in (
            ("missing", theirs, ours, other.form),
            ("extra", ours, theirs, self.form),
        ):
            if ids := _only_in(here, there, form):
                faults.append(f"{len(ids):,} {word} ids: {some(ids)}")
        if faults:
            raise MlspError(f"{self.path}: {'; '.join(faults)}.")
        return ours.loc[other.scores.index, other.scores.columns]


def standard_form(dataset: Dataset, ids: Sequence[str], *, wide: bool = False) -> Form:
    """The form that a data set's submissions take."""
    if dataset.class_ids is None or wide:
        if taken := [code for code in dataset.species if column_key(code) in _NOT_SPECIES]:
            raise MlspError(f"A species is named {taken[0]!r}, as a submission's own column is.")
        return Form(dataset.keys.loc[list(ids)], list(ids), dataset.species)
    if max(dataset.class_ids) >= limits.CONTEST_SPECIES:
        raise MlspError(
            f"Contest ids (rec_id * 100 + class_id) cannot hold more than {limits.CONTEST_SPECIES} "
            f"species, and {dataset.path} has a class {max(dataset.class_ids)}. "
            "Use --wide for one column per species."
        )
    cells = [(key, number) for key in ids for number in dataset.class_ids]
    numbers = [int(key) * limits.CONTEST_SPECIES + number for key, number in cells]
    keys, classes = [key for key, _ in cells], [str(number) for _, number in cells]
    return Form(pd.DataFrame({"Id": numbers}), keys, ["Probability"], classes, numbered=True)


def with_class_ids(dataset: Dataset, scores: pd.DataFrame, form: Form) -> pd.DataFrame:
    """Scores whose columns are class numbers, if the form names its species so."""
    named = {name_key(name) for name in form.row_species or form.value_columns}
    if named <= {name_key(code) for code in dataset.species} and not form.numbered:
        return scores
    numbers = dataset.class_ids or range(len(dataset.species))
    by_number = scores.set_axis([str(number) for number in numbers], axis=1)
    return by_number if all(name.isdigit() for name in named) else scores


def read_submission(
    path: PathLike,
    *,
    species: Sequence[str] | None = None,
    blank: float | None = None,
    is_answers: bool = False,
    ignored: tuple[str, ...] = (),
) -> Submission:
    """Read and validate a submission. In a wide file, only the columns of ``species`` count."""
    problems = Problems()
    table = read_table(Path(path), KEY_COLUMNS, problems)
    if not table.rows:
        raise MlspError(f"{path}: there are no rows.")
    table.check_widths()
    form, columns = _read_form(table, species, blank is not None)
    usage = _read_usage(table, form.recordings)
    problems.raise_errors()
    if usage is not None and is_answers:
        ignored, usage = tuple(usage.index[usage == IGNORED]), usage[usage != IGNORED]
    if ignored:
        table.keep(list(~pd.Index(form.recordings).isin(ignored)))
        if not table.rows:
            raise MlspError(f"{path}: every row is {IGNORED}.")
        form, columns = _read_form(table, species, False)
    values = np.column_stack([table.numbers(column, blank=blank) for column in columns])
    for row, at in np.argwhere((values < 0) | (values > 1)):
        where = f"{table.header[columns[at]]} of {table.rows[row][0]!r}"
        table.error(int(row), f"{where} is {values[row, at]:g}, outside [0, 1]")
    if form.row_species:
        cells = zip(form.recordings, form.row_species, strict=True)
        table.check_unique([form.cell_name(*cell) for cell in cells], "id")
    else:
        table.check_unique(form.recordings, "id")
    problems.raise_errors()
    rows, recordings = pd.Index(form.recordings).factorize()
    if form.row_species:
        at, names = pd.Index(form.row_species).factorize()
        grid = np.full((len(recordings), len(names)), np.nan)
        grid[rows, at] = values[:, 0]
        return Submission(Path(path), form, pd.DataFrame(grid, recordings, names), usage, ignored)
    scores = pd.DataFrame(values, recordings, form.value_columns)
    return Submission(Path(path), form, scores, usage, ignored)


def read_entry(path: PathLike, answers: Submission) -> pd.DataFrame:
    """A submission's scores, in the rows and columns of the answers."""
    species = list(answers.scores.columns)
    return read_submission(path, species=species, ignored=answers.ignored).aligned(answers)


def read_answers(path: PathLike) -> Submission:
    """Read a perfect submission: a 0 or 1 for every recording and species."""
    answers = read_submission(path, is_answers=True)
    if len(wrong := np.argwhere(~answers.scores.isin([0, 1]).to_numpy())):
        rows, columns = answers.scores.index, answers.scores.columns
        cells = [answers.form.cell_name(rows[row], columns[at]) for row, at in wrong]
        raise MlspError(f"{path}: every answer must be there, as 0 or 1. See {some(cells)}.")
    return answers


def _read_form(
    table: Table, species: Sequence[str] | None, is_sample: bool
) -> tuple[Form, list[int]]:
    choices = key_choices(table)
    keys = choices[0]
    value, named = table.find(*_VALUE), table.find("species", "class_id", "class", "label")
    row_species, numbered = None, False
    recordings = keys.ids
    if value is not None and named is not None:
        columns, row_species = [value], [plain_id(name_key(cell)) for cell in table.text(named)]
        numbered = all(cell.isdigit() for cell in row_species + recordings) and (
            max(map(int, row_species)) < limits.CONTEST_SPECIES
        )
    elif value is not None and table.find("id") is not None and table.is_numeric(keys.columns[0]):
        numbers = [cell if cell.isdecimal() else whole(cell) for cell in keys.ids]
        for row in (row for row, number in enumerate(numbers) if number is None):
            table.error(row, f"Id is {keys.ids[row]!r}, not a whole number")
        pairs = [divmod(int(number or 0), limits.CONTEST_SPECIES) for number in numbers]
        recordings, row_species = [str(r) for r, _ in pairs], [str(c) for _, c in pairs]
        columns, numbered = [value], True
    else:
        columns = _species_columns(table, species, is_sample)
    header = [table.header[column] for column in columns]
    shown = sorted(
        {*keys.columns, *columns, *([named] if row_species and named is not None else [])}
    )
    cells = pd.DataFrame({table.header[column]: table.text(column) for column in shown})
    return Form(cells, recordings, header, row_species, numbered), columns


def _species_columns(table: Table, species: Sequence[str] | None, is_sample: bool) -> list[int]:
    named = [at for at, name in enumerate(table.header) if column_key(name) not in _NOT_SPECIES]
    wanted = {name_key(name) for name in species or ()}
    columns = [at for at in named if name_key(table.header[at]) in wanted] or [
        at
        for at in named
        if table.is_numeric(at) or (is_sample and table.header[at] and not any(table.text(at)))
    ]
    if not columns:
        raise MlspError(f"{table.path}: there is no Probability column, and none for a species.")
    names = [name_key(table.header[at]) for at in columns]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise MlspError(f"{table.path}: the header repeats {some(sorted(repeated))}.")
    return columns


def _read_usage(table: Table, recordings: list[str]) -> pd.Series | None:
    if (column := table.find("usage")) is None:
        return None
    usage: dict[str, str] = {}
    for row, cell in enumerate(table.text(column)):
        part = column_key(cell).removesuffix("test").title()  # Kaggle writes PublicTest.
        if part not in (PUBLIC, PRIVATE, IGNORED):
            table.error(row, f"Usage is {cell!r}, not {PUBLIC}, {PRIVATE} or {IGNORED}")
        elif (earlier := usage.setdefault(recordings[row], part)) != part:
            table.error(row, f"recording {recordings[row]} is both {earlier} and {part}")
    return pd.Series(usage)


def _positions(names: list[str], columns: pd.Index) -> np.ndarray:
    position = {name_key(name): index for index, name in enumerate(columns)}
    found = {name: position.get(name_key(name), -1) for name in set(names)}
    return np.array([found[name] for name in names])


def _only_in(here: pd.DataFrame, there: pd.DataFrame, form: Form) -> list[str]:
    """Names of the cells that only ``here`` fills: whole rows and columns, in a wide form."""
    filled, absent = here.notna().to_numpy(), there.isna().to_numpy()
    only = filled & absent
    if form.row_species:
        return [form.cell_name(here.index[r], here.columns[c]) for r, c in np.argwhere(only)]
    rows = here.index[np.flatnonzero(filled.any(axis=1) & absent.all(axis=1))]
    columns = here.columns[np.flatnonzero(filled.any(axis=0) & absent.all(axis=0))]
    whole_lines = [*rows, *(f"column {name}" for name in columns)]
    return whole_lines or [f"{here.index[r]} {here.columns[c]}" for r, c in np.argwhere(only)]
