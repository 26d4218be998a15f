"""Reading the thresholds that ``mlsp calibrate`` wrote, or that someone typed."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import record_path
from mlsp.data.names import name_key
from mlsp.data.problems import Problems
from mlsp.data.table import read_table
from mlsp.data.writing import without_apostrophe

NOT_REACHED = "not reached"


class Thresholds(NamedTuple):
    """A threshold for some species. It is infinite where no score was precise enough.

    If the file says, ``scores`` has the digests of the scores that they were set on, and
    ``sample_sizes`` how many verdicts each species needs in all.
    """

    path: Path
    by_species: dict[str, float]
    scores: frozenset[str]
    sample_sizes: dict[str, float]

    def are_for(self, scores_digest: str) -> bool:
        return self.scores <= {scores_digest}

    def strangers(self, species: Iterable[str]) -> list[str]:
        """Its species that are none of these."""
        known = set(map(name_key, species))
        return [name for name in self.by_species if name_key(name) not in known]

    def of(self, species: Sequence[str], scores_digest: str) -> np.ndarray:
        """Each of these species' threshold, or NaN if it has none."""
        if not self.are_for(scores_digest):
            raise MlspError(
                f"{self.path} was made from the scores of another model, window or kind of table "
                "(a search, or --events). Review a sample of the new scores, and calibrate again."
            )
        by_key = {name_key(name): value for name, value in self.by_species.items()}
        return np.array([by_key.get(name_key(name), np.nan) for name in species])


def usual_calibration_file(table: Path) -> Path:
    """Where a table's thresholds go unless another file is named."""
    return table.with_name(
        f"{record_path(table).name.removesuffix('.record.json')}.calibration.csv"
    )


def read_thresholds(path: Path) -> Thresholds:
    """Only ``species`` and ``threshold`` are needed."""
    problems = Problems()
    table = read_table(path, ("species", "threshold"), problems)
    table.check_widths()
    species = [without_apostrophe(cell) for cell in table.text(table.required("species"))]
    table.check_unique([name_key(name) for name in species], "species")
    table.required("threshold")
    values = table.numbers_if_any("threshold")
    for row in np.flatnonzero((values < 0) | (values > 1)):
        table.error(int(row), f"the threshold is {values[row]:g}, not from 0 to 1")
    sizes = table.numbers_if_any("sampled") + table.numbers_if_any("more")
    problems.report()
    is_unreached = [name_key(cell) == NOT_REACHED for cell in table.text(table.find("status"))]
    values[np.isnan(values) & np.array(is_unreached, bool)] = math.inf
    # A table's digits may be a hair above the score itself. Silence scores 0, and is never found.
    values = np.maximum(values * (1 - 1e-7), 1e-9)
    by_species = {name: v for name, v in zip(species, values, strict=True) if not np.isnan(v)}
    digests = {name_key(cell) for cell in table.text(table.find("scores"))} - {"", "na"}
    needed = {name: size for name, size in zip(species, sizes, strict=True) if not np.isnan(size)}
    return Thresholds(path, by_species, frozenset(digests), needed)
