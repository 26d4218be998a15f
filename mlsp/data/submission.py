"""Reading submissions and answers, in any form, as scores by recording and species."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.files import PathLike
from mlsp.data.class_numbers import class_codes
from mlsp.data.form_reading import check_unique_cells, decision_words, form_of, read_form_table
from mlsp.data.forms import Form
from mlsp.data.names import name_key
from mlsp.data.same_ids import same_ids
from mlsp.data.species import SpeciesList, parse_labels
from mlsp.data.table import Table, column_key

PUBLIC, PRIVATE, IGNORED = "Public", "Private", "Ignored"
_AS_NUMBERS = {"false": "0", "f": "0", "true": "1", "t": "1"}
_MISSING = {"na", "nan", "none"}  # As R and pandas write an empty cell.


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

    @property
    def is_open(self) -> bool:
        """Whether it may be about more species than it names, which it then holds absent."""
        return self.form.shape == "labels"

    @functools.cached_property
    def codes(self) -> dict[str, str]:
        """The species behind its class numbers, if it has those and they can be found."""
        return class_codes(self.path) if self.form.shape == "numbered" else {}

    def aligned(self, other: Submission) -> pd.DataFrame:
        """The scores in the other file's order. The two must hold exactly the same ids.

        If the other is open, any further species follow its own.
        """
        ours, theirs = self._in_terms_of(other), other.scores
        if self.is_open:
            ours = with_species(ours, theirs.columns)
        if other.is_open:
            theirs = with_species(theirs, ours.columns)
        rows, columns = theirs.index, theirs.columns
        if not ours.index.isin(rows).any():
            raise MlspError(
                f"{self.path}: none of its ids is in {other.path.name}. Under "
                f"{self.form.id_column!r} it has {some(ours.index, 3)}, "
                f"where that has {some(rows, 3)}."
            )
        ours, theirs = ours.align(theirs)
        faults = []
        for word, here, there, form in (
            ("missing", theirs, ours, other.form),
            ("extra", ours, theirs, self.form),
        ):
            if ids := _only_in(here, there, form):
                faults.append(f"{len(ids):,} {word} ids: {some(ids)}")
        if faults:
            raise MlspError(f"{self.path}: {'; '.join(faults)}.")
        return ours.loc[rows, columns]

    def _in_terms_of(self, other: Submission) -> pd.DataFrame:
        """The scores, under the other file's names for the same recordings and species."""
        names = {name_key(name): name for name in other.scores.columns}
        is_numbered = [each.form.shape == "numbered" for each in (self, other)]
        named = other if is_numbered[0] else self
        if sum(is_numbered) == 1 and not all(map(str.isdecimal, named.scores.columns)):
            codes = other.codes or self.codes or class_codes(named.path)
            named_keys = set(map(name_key, named.scores.columns))
            if codes and named_keys and named_keys.isdisjoint(map(name_key, codes.values())):
                raise MlspError(
                    f"{self.path} and {other.path.name} seem to be of different contests. One has "
                    f"{some(named.scores.columns, 3)}, and the species_list.txt of the other's "
                    f"class numbers has {some(codes.values(), 3)}."
                )
            if not codes:
                raise MlspError(
                    f"{self.path}: only one of it and {other.path.name} has class numbers for "
                    f"species. Put the data's species_list.txt beside {other.path.name}."
                )
            if is_numbered[0]:
                names |= {number: names.get(name_key(code), code) for number, code in codes.items()}
            else:
                names |= {name_key(code): number for number, code in codes.items()}
        found = same_ids(list(self.scores.index), list(other.scores.index))
        ids = [key or name for key, name in zip(found, self.scores.index, strict=True)]
        columns = [names.get(name_key(name), name) for name in self.scores.columns]
        if len(set(columns)) < len(columns):
            raise MlspError(f"{self.path}: it has a species both by its code and by its number.")
        return pd.DataFrame(self.scores.to_numpy(), ids, columns)


def read_submission(
    path: PathLike,
    *,
    species: Sequence[str] | None = None,
    is_open: bool = False,
    is_answers: bool = False,
    ignored: tuple[str, ...] = (),
) -> Submission:
    """Read and validate a submission about the ``species``, and if ``is_open``, any others."""
    table = read_form_table(Path(path))
    form = form_of(table, species, is_open=is_open)
    usage = _read_usage(table, form.recordings)
    table.problems.raise_errors()
    if usage is not None and is_answers:
        ignored, usage = tuple(usage.index[usage == IGNORED]), usage[usage != IGNORED]
    if ignored:
        table.keep([key is None for key in same_ids(form.recordings, ignored)])
        if not table.rows:
            raise MlspError(f"{path}: every row is {IGNORED}.")
        form = form_of(table, species, is_open=is_open)
    columns = [table.header.index(name) for name in form.value_columns]
    if form.shape == "labels":
        values, names = _read_labels(table, columns[0], species or (), is_open)
    else:
        values, names = _read_values(table, columns), form.value_columns
    check_unique_cells(table, form)
    table.problems.raise_errors()
    rows, recordings = pd.Index(form.recordings).factorize()
    if form.row_species:
        at, listed = pd.Index(form.row_species).factorize()
        grid = np.full((len(recordings), len(listed)), np.nan)
        grid[rows, at] = values[:, 0]
        values, names = grid, list(listed)
    return Submission(Path(path), form, pd.DataFrame(values, recordings, names), usage, ignored)


def read_entry(path: PathLike, answers: Submission) -> pd.DataFrame:
    """A submission's scores, in the rows and columns of the answers."""
    species = [*answers.scores.columns, *answers.codes.values()]
    # With no codes for the numbers, names are met with advice, and not each called unknown.
    is_open = answers.is_open or (answers.form.shape == "numbered" and not answers.codes)
    entry = read_submission(path, species=species, is_open=is_open, ignored=answers.ignored)
    return entry.aligned(answers)


def read_answers(path: PathLike) -> Submission:
    """Read a perfect submission: a 0 or 1 for every recording and species."""
    answers = read_submission(path, is_answers=True)
    if len(wrong := np.argwhere(~answers.scores.isin([0, 1]).to_numpy())):
        rows, columns = answers.scores.index, answers.scores.columns
        cells = [answers.form.cell_name(rows[row], columns[at]) for row, at in wrong]
        raise MlspError(f"{path}: every answer must be there, as 0 or 1. See {some(cells)}.")
    if answers.scores.columns.empty:
        raise MlspError(f"{path}: no row names a species.")
    return answers


def with_species(scores: pd.DataFrame, species: Sequence[str] | pd.Index) -> pd.DataFrame:
    """The scores, and 0 for each of these species that they lack."""
    return scores.reindex(columns=list(dict.fromkeys([*scores.columns, *species])), fill_value=0)


def on_all_species(tables: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    """The tables with the same columns. A species that one does not name is 0 there."""
    spelt: dict[str, str] = {}
    names = [[spelt.setdefault(name_key(name), name) for name in table.columns] for table in tables]
    return [
        table.set_axis(own, axis=1).reindex(columns=list(spelt.values()), fill_value=0)
        for table, own in zip(tables, names, strict=True)
    ]


def _read_values(table: Table, columns: list[int]) -> np.ndarray:
    for column in (column for column in columns if decision_words(table, column)):
        for row in table.rows:
            row[column] = _AS_NUMBERS.get(row[column].casefold(), row[column])
    values = np.column_stack([table.numbers(column) for column in columns])
    for row, at in np.argwhere((values < 0) | (values > 1)):
        where = f"{table.header[columns[at]]} of {table.rows[row][0]!r}"
        table.error(int(row), f"{where} is {values[row, at]:g}, outside [0, 1]")
    return values


def _read_labels(
    table: Table, column: int, species: Sequence[str], is_open: bool
) -> tuple[np.ndarray, list[str]]:
    missing = _MISSING - set(map(name_key, species))
    cells = ["" if name_key(cell) in missing else cell for cell in table.text(column)]
    if is_open:  # The list then only helps to keep a name of several words whole.
        species = species if any(" " in name for name in species) else ()
    listed = SpeciesList(dict.fromkeys(species, ""))
    label_sets = parse_labels(cells, listed, (lambda *_: None) if is_open else table.error)
    names = SpeciesList().species_in(label_sets)
    position = {name: at for at, name in enumerate(names)}
    values = np.zeros((len(cells), len(names)))
    for row, labels in enumerate(label_sets):
        values[row, [position[name] for name in labels.present]] = 1
        if not labels.is_sure:
            table.error(row, f"{cells[row]!r} is not a list of the species that are present")
    return values, names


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
