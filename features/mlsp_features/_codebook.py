"""The base of plugins that cluster the training segments."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from mlsp._numeric.scaling import Scaler, squared_distances
from mlsp.bags.clustering import k_means
from mlsp.plugin.base import Plugin
from mlsp.plugin.recording import Descriptors, Recording


class Codebook(Plugin):
    """A k-means++ codebook of segment descriptors, each rescaled to [0, 1].

    With too few distinct training segments, the spare columns are 0.
    """

    needs = ("bags",)

    clusters: PositiveInt = 100
    descriptors: Descriptors = "briggs"

    def prepare(self, recording: Recording, *, training: bool) -> None:
        recording.instances(self.descriptors)

    def fit(self, recordings: Sequence[Recording], labels: pd.DataFrame) -> Self:
        instances = np.vstack([recording.instances(self.descriptors) for recording in recordings])
        self.scaler_ = Scaler(kind="range").fit(instances)
        scaled = self.scaler_.transform(instances)
        nothing = np.zeros((1, scaled.shape[1]), np.float32)
        self.centres_ = k_means(scaled, self.clusters, self.seed) if len(scaled) else nothing
        return self

    def columns(self) -> list[str]:
        return [f"cluster{index}" for index in range(self.clusters)]

    def nearest(self, instances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest codeword to each scaled instance, and the distance to it."""
        squares = squared_distances(instances.astype(float), self.centres_.astype(float))
        return squares.argmin(axis=1), np.sqrt(squares.min(axis=1))
