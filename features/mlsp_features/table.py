"""Features computed elsewhere."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd

from mlsp._plumbing.errors import MlspError, suggestion
from mlsp.data.dataset import Dataset
from mlsp.data.feature_tables import own_tables
from mlsp.plugin.base import Plugin
from mlsp.plugin.recording import Recording


class PrecomputedTable(Plugin):
    """The columns of tables/NAME.csv. Name it as table:NAME, or every table as table:*."""

    name = "table"
    needs = ("tables",)
    source = "Yours"
    learns_from_absence = False
    short_form = "table"

    table: str = "*"

    def for_data(self, key: str, dataset: Dataset) -> dict[str, Plugin]:
        if self.table == "*":
            return {f"table:{name}": self.clone(table=name) for name in own_tables(dataset)}
        if self.table not in dataset.table_names:
            hint = suggestion(self.table, dataset.table_names)
            raise MlspError(f"{dataset.path} has no table named {self.table!r}. {hint}")
        return {key: self}

    def fit(self, recordings: Sequence[Recording], labels: pd.DataFrame) -> Self:
        self.names_ = list(recordings[0].tables[self.table].columns)
        return self

    def columns(self) -> list[str]:
        return self.names_

    def transform(self, recordings: Sequence[Recording]) -> np.ndarray:
        return np.array([recording.tables[self.table].values for recording in recordings])
