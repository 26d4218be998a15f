"""Numbers that describe each site."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd

from mlsp.data.names import name_key
from mlsp.plugin.base import Plugin
from mlsp.plugin.recording import Recording


class SiteCovariates(Plugin):
    """The numeric columns of sites.csv, such as distance to a stream.

    A missing value gets the mean over the training recordings. A saved model keeps the whole
    table, so list the sites to be scanned there too.
    """

    name = "site-covariates"
    needs = ("site", "site-table")
    source = "Team JM-JD, 2013"

    def fit(self, recordings: Sequence[Recording], labels: pd.DataFrame) -> Self:
        table = recordings[0].site_table
        assert table is not None
        means = table.reindex([name_key(r.site or "") for r in recordings]).mean().fillna(0)
        self.names_, self.means_ = list(table.columns), means.to_numpy()
        self.by_site_ = {str(site): row.to_numpy() for site, row in table.fillna(means).iterrows()}
        return self

    def columns(self) -> list[str]:
        return self.names_

    def transform(self, recordings: Sequence[Recording]) -> np.ndarray:
        return np.array(
            [self.by_site_.get(name_key(r.site or ""), self.means_) for r in recordings]
        )
