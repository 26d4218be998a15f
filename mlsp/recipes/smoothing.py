"""Letting a window's score lean on those around it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from mlsp._plumbing.component import Component
from mlsp.data.dataset import Item

_Share = Annotated[float, Field(ge=0, le=1)]
_TOUCHING_SECONDS = 0.05


class Smoothing(Component):
    """Averages a window's scores with those of the windows that it touches, and of its file.

    Each neighbour counts for ``neighbours`` of the window itself. The file's mean then makes up
    the share ``recording``. Only scores that were predicted together are used, and never a label.
    """

    family = "smoothing"
    name = "neighbours"

    neighbours: _Share = 0.25
    recording: _Share = 0.0

    def applied(self, scores: np.ndarray, items: Sequence[Item]) -> np.ndarray:
        """Scores (items, species), of which those of whole files stay as they are."""
        rows_of_file = defaultdict(list)
        for row, item in enumerate(items):
            if item.clip and item.clip.path and item.clip.end is not None:
                rows_of_file[item.clip.path, item.clip.channels].append(row)
        smoothed = scores.astype(float)
        for rows in rows_of_file.values():
            rows.sort(key=lambda row: items[row].audio.start)
            spans = np.array([(items[row].audio.start, items[row].audio.end) for row in rows])
            smoothed[rows] = self._in_one_file(scores[rows], spans)
        return smoothed

    def _in_one_file(self, scores: np.ndarray, spans: np.ndarray) -> np.ndarray:
        links = self.neighbours * (spans[1:, :1] <= spans[:-1, 1:] + _TOUCHING_SECONDS)
        totals, counts = scores.astype(float), np.ones((len(scores), 1))
        for own, other in ((np.s_[1:], np.s_[:-1]), (np.s_[:-1], np.s_[1:])):
            totals[own] += links * scores[other]
            counts[own] += links
        mixed = (1 - self.recording) * totals / counts + self.recording * scores.mean(axis=0)
        return np.asarray(mixed * scores.any(axis=1, keepdims=True))  # Silence still scores 0.
