"""The forms that a submission can take, and filling one with scores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from mlsp._plumbing import limits
from mlsp._plumbing.errors import MlspError, some
from mlsp.data.joined_ids import joined_id
from mlsp.data.keys import END, KEY_COLUMNS, START
from mlsp.data.names import name_key
from mlsp.data.same_ids import same_ids
from mlsp.data.table import column_key
from mlsp.scoring.curves import THRESHOLD

if TYPE_CHECKING:  # Scoring needs no audio, whose libraries are slow to import.
    from mlsp.data.dataset import Dataset

Shape = Literal["wide", "long", "joined", "numbered", "labels"]
NOT_SPECIES = {
    column_key(name) for name in (*KEY_COLUMNS, "row_id", *START, *END, "usage", "Unnamed: 0")
}


@dataclass(frozen=True, eq=False)
class Form:
    """The rows and columns of a submission.

    ``cells`` holds the text that names each row, with the ``value_columns`` to be filled:

    - wide: one for each species;
    - long, joined and numbered: one, for the species that a column or the id names in each row;
    - labels: one, which lists a recording's species with the ``separator``, or says ``nothing``.

    ``words`` stand for absent and present, where a value is one of those in place of a number.
    """

    shape: Shape
    cells: pd.DataFrame
    recordings: list[str]
    value_columns: list[str]
    row_species: list[str] | None = None
    words: tuple[str, str] | None = None
    separator: str = " "
    nothing: str = ""

    @property
    def species(self) -> list[str]:
        """Those that it asks for by name. The labels form names none."""
        named = [] if self.shape == "labels" else self.row_species or self.value_columns
        return list(dict.fromkeys(named))

    @property
    def needs_decisions(self) -> bool:
        return self.shape == "labels" or self.words is not None

    @property
    def id_column(self) -> str:
        return str(next(name for name in self.cells.columns if name not in self.value_columns))

    def columns(self) -> set[str]:
        return {*self.cells.columns, *self.value_columns}

    def asked_for(self, scores: pd.DataFrame) -> pd.DataFrame:
        """The scores that it asks for, under its own names for recordings and species."""
        recordings = list(dict.fromkeys(self.recordings))
        ids = same_ids(recordings, list(scores.index))
        if strangers := [name for name, key in zip(recordings, ids, strict=True) if key is None]:
            raise MlspError(
                f"The sample has recordings that are not predicted: {some(strangers, 3)}. "
                f"Those to predict are named {some(scores.index, 3)}."
            )
        species = self.species or list(scores.columns)
        found = scores.loc[pd.Index(ids)].rename(columns=name_key)
        if self.is_of_any_species(list(scores.columns)):
            return pd.DataFrame({species[0]: found.max(axis=1).to_numpy()}, recordings)
        if len(self.unknown_species(list(scores.columns))) == len(species):
            raise MlspError(
                f"The sample has species that are not predicted: {some(species)}. "
                f"The data has {some(scores.columns, 3)}."
            )
        found = found.reindex(columns=[name_key(name) for name in species], fill_value=0)
        return pd.DataFrame(found.to_numpy(), recordings, species)

    def unknown_species(self, species: list[str]) -> list[str]:
        """Those that it asks for besides these. They score 0."""
        known = set(map(name_key, species))
        return [name for name in self.species if name_key(name) not in known]

    def is_of_any_species(self, species: list[str]) -> bool:
        """Whether its one column only asks if there is a bird, or the data's only species."""
        if self.shape != "wide" or self.unknown_species(species) != self.value_columns[:1]:
            return False
        asked = [column_key(name) for name in self.value_columns]
        return asked == ["hasbird"] or len(asked) == len(species) == 1

    def fill(self, scores: pd.DataFrame) -> pd.DataFrame:
        """The submission for scores by recording and species. Above 0.5 is present."""
        scores = self.asked_for(scores)
        values, rows = scores.to_numpy(), scores.index.get_indexer(pd.Index(self.recordings))
        if self.shape == "labels":
            filled = self._labels(values[rows], scores.columns)
        elif self.row_species is None:
            filled = values[rows]
        else:
            filled = values[rows, scores.columns.get_indexer(pd.Index(self.row_species))][:, None]
        if self.words:
            filled = np.array(self.words)[(filled > THRESHOLD).astype(int)]
        kept = self.cells.drop(columns=self.value_columns, errors="ignore").reset_index(drop=True)
        frame = pd.concat([kept, pd.DataFrame(filled, columns=self.value_columns)], axis=1)
        return frame[list(dict.fromkeys([*self.cells.columns, *self.value_columns]))]

    def for_windows(self, ids: Sequence[str], species: Sequence[str]) -> Form:
        """The same form for other rows. ``species`` are those to name, if each row names one."""
        naming = [name for name in self.cells.columns if name not in self.value_columns]
        if self.shape == "numbered" or len(naming) != 1 + (self.shape == "long"):
            raise MlspError("The sample must name each window in one column, as row_id does.")
        if self.row_species is None:
            cells = pd.DataFrame({naming[0]: ids}).reindex(columns=self.cells.columns)
            return replace(self, cells=cells, recordings=list(ids))
        recordings, row_species = [key for key in ids for _ in species], list(species) * len(ids)
        if self.shape == "long":
            is_id = [self.cells[name].iloc[0] == self.recordings[0] for name in naming]
            columns = [recordings if answer else row_species for answer in is_id]
        else:
            is_last = any(self.cells[naming[0]].str.endswith(tuple(self.species)))
            pairs = zip(recordings, row_species, strict=True)
            columns = [[joined_id(*pair, is_last=is_last) for pair in pairs]]
        cells = pd.DataFrame(dict(zip(naming, columns, strict=True)))
        cells = cells.reindex(columns=self.cells.columns)
        return replace(self, cells=cells, recordings=recordings, row_species=row_species)

    def cell_name(self, recording: str, species: str) -> str:
        """How the file would name one value."""
        if self.shape == "numbered" and recording.isdecimal() and species.isdecimal():
            return str(int(recording) * limits.CONTEST_SPECIES + int(species))
        return f"{recording} {species}"

    def _labels(self, values: np.ndarray, species: pd.Index) -> np.ndarray:
        has_spaces = self.separator == " " and any(" " in name for name in species)
        separator, names = ";" if has_spaces else self.separator, species.to_numpy()
        texts = [separator.join(names[row]) or self.nothing for row in values > THRESHOLD]
        return np.array(texts, object)[:, None]


def standard_form(dataset: Dataset, ids: Sequence[str], *, wide: bool = False) -> Form:
    """The form that a data set's submissions take."""
    if dataset.class_ids is None or wide:
        if taken := [code for code in dataset.species if column_key(code) in NOT_SPECIES]:
            raise MlspError(f"A species is named {taken[0]!r}, as a submission's own column is.")
        return Form("wide", dataset.keys.loc[list(ids)], list(ids), dataset.species)
    if max(dataset.class_ids) >= limits.CONTEST_SPECIES:
        raise MlspError(
            f"Contest ids (rec_id * 100 + class_id) cannot hold more than {limits.CONTEST_SPECIES} "
            f"species, and {dataset.path} has a class {max(dataset.class_ids)}. "
            "Use --wide for one column per species."
        )
    cells = [(key, number) for key in ids for number in dataset.class_ids]
    numbers = [int(key) * limits.CONTEST_SPECIES + number for key, number in cells]
    keys, classes = [key for key, _ in cells], [str(number) for _, number in cells]
    return Form("numbered", pd.DataFrame({"Id": numbers}), keys, ["Probability"], classes)


def species_as_named(dataset: Dataset, form: Form) -> list[str]:
    """The data's species as a form names them: by their codes, or else by their class numbers."""
    named = {name_key(name) for name in form.species}
    numbers = [str(number) for number in dataset.class_ids or range(len(dataset.species))]
    has_codes = named <= {name_key(code) for code in dataset.species}
    has_numbers = form.shape == "numbered" or (named <= set(numbers) and not has_codes)
    return numbers if has_numbers else dataset.species


def with_class_ids(dataset: Dataset, scores: pd.DataFrame, form: Form) -> pd.DataFrame:
    """Scores whose columns are class numbers, if the form names its species so."""
    return scores.set_axis(species_as_named(dataset, form), axis=1)
