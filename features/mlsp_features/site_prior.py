"""How common each species is at the recording's site."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat

from mlsp.data.names import name_key
from mlsp.plugin.base import Plugin
from mlsp.plugin.recording import Recording


class SitePrior(Plugin):
    """Each species' frequency among the site's training recordings.

    ``smoothing`` is how many recordings' worth of the overall frequency are mixed in. An unseen
    site gets the overall frequency. So that no training row sees its own label, each gets the
    frequencies in the other of ``folds`` parts; 0 lets it.
    """

    name = "site-prior"
    needs = ("site",)
    source = "Anil Thomas and team Herbal Candy, 2013; the smoothing is ours"

    smoothing: PositiveFloat = 2.0
    folds: Annotated[int, Field(ge=0, le=100)] = 5

    def validate(self) -> str | None:
        return "folds must be 0, or from 2 to 100" if self.folds == 1 else None

    def inner_folds(self) -> int:
        return self.folds

    def fit(self, recordings: Sequence[Recording], labels: pd.DataFrame) -> Self:
        self.species_, self.overall_ = list(labels.columns), labels.mean().to_numpy()
        by_site = labels.groupby(np.array([name_key(r.site or "") for r in recordings]))
        self.priors_ = {
            str(site): (here.sum().to_numpy() + self.smoothing * self.overall_)
            / (len(here) + self.smoothing)
            for site, here in by_site
            if site
        }
        return self

    def columns(self) -> list[str]:
        return self.species_

    def transform(self, recordings: Sequence[Recording]) -> np.ndarray:
        return np.array(
            [self.priors_.get(name_key(r.site or ""), self.overall_) for r in recordings]
        )
