"""Features computed elsewhere."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd

from mlsp.catalog import Plugin, Recording


class PrecomputedTable(Plugin):
    """The columns of tables/NAME.csv. Name it as table:NAME, or every table as table:*."""

    name = "table"
    needs = ("tables",)
    source = "Yours"
    learns_from_absence = False

    table: str = "*"

    def fit(self, recordings: Sequence[Recording], labels: pd.DataFrame) -> Self:
        self.names_ = list(recordings[0].tables[self.table].columns)
        return self

    def columns(self) -> list[str]:
        return self.names_

    def transform(self, recordings: Sequence[Recording]) -> np.ndarray:
        return np.array([recording.tables[self.table].values for recording in recordings])
