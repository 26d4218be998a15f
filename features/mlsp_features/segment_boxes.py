"""The sizes of a recording's segments."""

from collections.abc import Sequence

import numpy as np

from mlsp.plugin.base import Plugin
from mlsp.plugin.recording import Recording


class SegmentBoxes(Plugin):
    """Mean and deviation of the width, height and area of the segments' boxes, in pixels."""

    name = "segment-boxes"
    needs = ("bags",)
    source = "Team default, 2013"

    def columns(self) -> list[str]:
        return [f"{s}-{size}" for s in ("mean", "std") for size in ("width", "height", "area")]

    def transform(self, recordings: Sequence[Recording]) -> np.ndarray:
        rows = np.zeros((len(recordings), 6))
        for row, recording in zip(rows, recordings, strict=True):
            first, last, low, high = recording.boxes().T
            if len(first):
                sizes = [last - first + 1, high - low + 1, (last - first + 1) * (high - low + 1)]
                row[:] = np.append(np.mean(sizes, axis=1), np.std(sizes, axis=1))
        return rows
