"""Running totals of a scan: effort and detections by site, day and hour, and the best examples."""

from datetime import timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlsp.survey.plan import Piece, Source


class Example(NamedTuple):
    """One detection, in samples of its file."""

    score: float
    species: str
    source: Source
    start: int
    end: int


class Tally:
    """Its size grows with hours, not windows. A window counts in the hour where it starts."""

    def __init__(self, species: list[str], cutoffs: np.ndarray) -> None:
        self.species, self.cutoffs = species, cutoffs
        self.best: dict[str, Example] = {}
        self._totals: dict[tuple[str, str, int], np.ndarray] = {}

    def add(self, piece: Piece, scores: np.ndarray) -> None:
        """Count a piece's windows."""
        source, (starts, ends) = piece.source, piece.spans()
        rate, detected = source.info.sample_rate, scores >= self.cutoffs
        # Overlapping windows must not count their shared audio twice.
        following = source.spans(piece.first + 1, piece.last + 1)[0]
        if piece.last == source.windows:
            following[-1] = ends[-1]
        rows = np.column_stack([(np.minimum(ends, following) - starts) / rate, detected])
        midnight = source.clock and source.clock.replace(hour=0, minute=0, second=0, microsecond=0)
        if source.clock and midnight:
            hours = ((source.clock - midnight).total_seconds() + starts / rate) // 3600
        else:
            hours = np.full(len(starts), -1)
        for hour in np.unique(hours):
            when = midnight and midnight + timedelta(hours=hour)
            key = (
                source.site or "",
                when.date().isoformat() if when else "",
                when.hour if when else -1,
            )
            self._totals[key] = self._totals.get(key, 0) + rows[hours == hour].sum(axis=0)
        for column in np.flatnonzero(detected.any(axis=0)):
            name, row = self.species[column], scores[:, column].argmax()
            if name not in self.best or scores[row, column] > self.best[name].score:
                self.best[name] = Example(scores[row, column], name, source, starts[row], ends[row])

    def by_hour(self) -> tuple[pd.Series, pd.DataFrame]:
        """Seconds of effort, and detections, by site, date and hour (-1 if unknown)."""
        keys = sorted(self._totals)
        index = pd.MultiIndex.from_tuples(keys, names=["site", "date", "hour"])
        totals = np.reshape([self._totals[key] for key in keys], (len(keys), 1 + len(self.species)))
        counts = pd.DataFrame(
            totals[:, 1:].astype(int), index, pd.Index(self.species, name="species")
        )
        return pd.Series(totals[:, 0], index, name="effort_seconds"), counts

    def occupancy(self) -> pd.DataFrame:
        """A row for each species on each recorded day at each site, detected or not."""
        effort, counts = (table.groupby(level=["site", "date"]).sum() for table in self.by_hour())
        table = pd.DataFrame({"detections": counts.stack()}).join(effort.round(3)).reset_index()
        table.insert(3, "detected", (table["detections"] > 0).astype(int))
        return table
