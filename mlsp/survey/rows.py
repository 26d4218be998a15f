"""A file's stored scores, and the rows of detections that are made of them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mlsp.inference.plan import Piece


class Rows(NamedTuple):
    """Columns of detections, in seconds. Species go by number, and only calls have a band."""

    start: np.ndarray
    end: np.ndarray
    species: np.ndarray
    score: np.ndarray
    low_hz: np.ndarray | None = None
    high_hz: np.ndarray | None = None


class ScoredPiece(NamedTuple):
    """``values`` are as stored. ``scores`` and ``is_row`` are (windows, species)."""

    piece: Piece
    values: np.ndarray
    scores: np.ndarray
    is_row: np.ndarray

    def rows(self) -> Rows:
        """One for each species that is reported in each window."""
        starts, ends = self.piece.times()
        windows, species = np.nonzero(self.is_row)
        return Rows(starts[windows], ends[windows], species, self.scores[windows, species])
