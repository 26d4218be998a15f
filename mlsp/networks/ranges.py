"""BirdNET's range model: how likely each class is at a position, in a week."""

from __future__ import annotations

from datetime import date
from pathlib import Path

import numpy as np

from mlsp._plumbing.errors import MlspError
from mlsp.networks.runtimes import open_graph, tflite_runner

WHOLE_YEAR = -1


def week_of(day: date | None) -> int:
    """From 1 to 48. The makers count four weeks to each month."""
    return WHOLE_YEAR if day is None else 4 * (day.month - 1) + min((day.day - 1) // 7, 3) + 1


class RangeModel:
    """It has the classes of its acoustic network, in the same order."""

    def __init__(self, path: Path, classes: int) -> None:
        graph = open_graph(path)
        if graph.samples != 3:
            raise MlspError(f"{path} is not a range model.")
        self._run = tflite_runner(path.read_bytes(), [1, 3], [graph.likely_scores()])
        if len(self.occurrence(0, 0, WHOLE_YEAR)) != classes:
            raise MlspError(f"{path} is the range model of another network.")

    def occurrence(self, latitude: float, longitude: float, week: int) -> np.ndarray:
        """From 0 to 1, for each class."""
        return np.asarray(self._run(np.array([latitude, longitude, week], np.float32))[0][0])
