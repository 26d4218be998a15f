"""How many segments a recording has."""

from collections.abc import Sequence

import numpy as np

from mlsp.plugin.base import Plugin
from mlsp.plugin.recording import Recording


class SegmentCount(Plugin):
    """The number of segments found."""

    name = "segment-count"
    needs = ("bags",)
    source = "Anil Thomas and team default, 2013"

    def columns(self) -> list[str]:
        return ["segments"]

    def transform(self, recordings: Sequence[Recording]) -> np.ndarray:
        return np.array([[len(recording.instances())] for recording in recordings])
