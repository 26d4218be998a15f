"""The site as a category."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd

from mlsp.data.names import name_key, spellings
from mlsp.plugin.base import Plugin
from mlsp.plugin.recording import Recording


class Site(Plugin):
    """One column for each training site. An unseen or unknown site has all zeros."""

    name = "site"
    needs = ("site",)
    source = "Teams beluga, Anil Thomas, default and JM-JD, 2013"
    learns_from_absence = False

    def fit(self, recordings: Sequence[Recording], labels: pd.DataFrame) -> Self:
        self.sites_ = sorted(spellings(r.site for r in recordings if r.site).values())
        return self

    def columns(self) -> list[str]:
        return self.sites_

    def transform(self, recordings: Sequence[Recording]) -> np.ndarray:
        known = np.array([name_key(site) for site in self.sites_], str)
        return np.array(
            [known == name_key(recording.site or "") for recording in recordings], float
        )
