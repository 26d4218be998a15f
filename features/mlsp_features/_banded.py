"""The base of plugins whose number of columns follows the sample rate."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd

from mlsp.plugin.base import Plugin
from mlsp.plugin.recording import Recording


class Banded(Plugin):
    """Columns are named statistics at frequencies."""

    learns_from_absence = False

    def layout(self, sample_rate: int) -> list[tuple[str, float]]:
        """Each column's statistic and frequency in Hz."""
        raise NotImplementedError

    def fit(self, recordings: Sequence[Recording], labels: pd.DataFrame) -> Self:
        self.sample_rate_ = recordings[0].audio.rate
        return self

    def columns(self) -> list[str]:
        return [f"{statistic}@{hz:.0f}Hz" for statistic, hz in self.layout(self.sample_rate_)]

    def column_hz(self, sample_rate: int) -> np.ndarray:
        return np.array([hz for _, hz in self.layout(sample_rate)])


def by_band(frequencies: np.ndarray, *statistics: str) -> list[tuple[str, float]]:
    """The layout of a flattened (bands, statistics) array."""
    return [(statistic, hz) for hz in frequencies for statistic in statistics]
