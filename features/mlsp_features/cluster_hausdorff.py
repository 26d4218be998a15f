"""Distances from a recording's bag to clusters of segments."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd

from mlsp.bags.distances import hausdorff
from mlsp.bags.scaled import scale_bags, split_bags
from mlsp.plugin.recording import Recording
from mlsp_features._codebook import Codebook

_MOST_MEMBERS = 200  # Of one cluster, so that time grows linearly with the data.


class ClusterHausdorff(Codebook):
    """The average Hausdorff distance from a recording's segments to those of each cluster."""

    name = "cluster-hausdorff"
    source = "Team JM-JD, 2013; the number of clusters is ours"

    def fit(self, recordings: Sequence[Recording], labels: pd.DataFrame) -> Self:
        super().fit(recordings, labels)
        instances = np.random.default_rng(self.seed).permutation(np.vstack(self._bags(recordings)))
        words = self.nearest(instances)[0]
        members = [instances[words == word][:_MOST_MEMBERS] for word in np.unique(words)]
        self.members_, self.sizes_ = np.vstack(members), np.array([len(own) for own in members])
        return self

    def transform(self, recordings: Sequence[Recording]) -> np.ndarray:
        distances = hausdorff(self._bags(recordings), split_bags(self.members_, self.sizes_))
        return np.pad(distances, ((0, 0), (0, self.clusters - len(self.sizes_))))

    def _bags(self, recordings: Sequence[Recording]) -> list[np.ndarray]:
        return scale_bags([r.instances(self.descriptors) for r in recordings], self.scaler_)
