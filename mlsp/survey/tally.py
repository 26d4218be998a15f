"""Running totals of a scan: effort and detections by site, day and hour, and the best examples."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlsp.inference.plan import Piece
from mlsp.inference.store import Stored
from mlsp.survey.files import SurveyFile

_NO_CLOCK = ("", -1)


class Example(NamedTuple):
    """One detection, in samples of its file."""

    score: float
    species: str
    file: SurveyFile
    start: int
    end: int


class Totals(NamedTuple):
    """By site, date and hour (-1 if unknown): all the seconds of effort, and for each species the
    seconds in which it could have been found, and its detections."""

    effort: pd.Series
    surveyed: pd.DataFrame
    detections: pd.DataFrame


class Tally:
    """Its size grows with hours, not windows. A window counts in the local hour where it starts."""

    def __init__(self, species: list[str], cutoffs: np.ndarray) -> None:
        self.species, self.cutoffs = species, cutoffs
        self.best: dict[str, Example] = {}
        self.effort_of: dict[str, float] = defaultdict(float)
        self._totals: dict[tuple[str, str, int], np.ndarray] = {}
        self._positions: dict[tuple[str, str], tuple[float, float]] = {}

    def add(self, file: SurveyFile, piece: Piece, stored: Stored, surveyed: np.ndarray) -> None:
        """Count a piece's windows. ``surveyed`` says which species its file could hold."""
        starts, ends = piece.spans()
        if file.not_effort:
            return
        scores, effort = stored.values, stored.windows["effort"]
        detected = (scores >= self.cutoffs) & surveyed
        is_counted = np.zeros(len(starts), bool)
        for (date, hour), rows in _rows_by_hour(file, starts).items():
            is_counted[rows] = True
            seconds, key = effort[rows].sum(), (file.site or "", date, hour)
            counts = np.concatenate([[seconds], seconds * surveyed, detected[rows].sum(axis=0)])
            self._totals[key] = self._totals.get(key, 0) + counts
            self.effort_of[file.name] += seconds
            if (row := file.deployment) and not np.isnan(row.latitude + row.longitude):
                self._positions[key[:2]] = row.latitude, row.longitude
        for column in np.flatnonzero(detected[is_counted].any(axis=0)):
            name, best = self.species[column], np.where(is_counted, scores[:, column], -1).argmax()
            if name not in self.best or scores[best, column] > self.best[name].score:
                self.best[name] = Example(
                    scores[best, column], name, file, starts[best], ends[best]
                )

    def by_hour(self) -> Totals:
        """The totals so far."""
        keys, species = sorted(self._totals), pd.Index(self.species, name="species")
        index = pd.MultiIndex.from_tuples(keys, names=["site", "date", "hour"])
        totals = np.reshape([self._totals[key] for key in keys], (len(keys), 1 + 2 * len(species)))
        surveyed, detections = np.hsplit(totals[:, 1:], 2)
        return Totals(
            pd.Series(totals[:, 0], index),
            pd.DataFrame(surveyed, index, species),
            pd.DataFrame(detections.astype(int), index, species),
        )

    def occupancy(self) -> pd.DataFrame:
        """A row for each species on each recorded day at each site.

        With no effort for a species it was not surveyed, and is neither detected nor absent.
        """
        _, surveyed, detections = (t.groupby(level=["site", "date"]).sum() for t in self.by_hour())
        columns = {"detections": detections.stack(), "effort_seconds": surveyed.round(3).stack()}
        table = pd.DataFrame(columns).reset_index()
        if (unsurveyed := table["effort_seconds"] == 0).any():
            table["detections"] = table["detections"].astype("Int64").mask(unsurveyed)
        table.insert(3, "detected", table["detections"].clip(upper=1))
        if self._positions:
            days = zip(table["site"], table["date"], strict=True)
            positions = [self._positions.get(day, (np.nan, np.nan)) for day in days]
            table[["latitude", "longitude"]] = np.array(positions)
        return table


def _rows_by_hour(file: SurveyFile, starts: np.ndarray) -> dict[tuple[str, int], list[int]]:
    """The windows in each local hour, without those outside the deployment's dates."""
    if file.clock is None:
        return {_NO_CLOCK: list(range(len(starts)))}
    rows, dates = defaultdict(list), file.deployment
    for row, time in enumerate(file.local_times(starts)):
        if dates is None or dates.start <= time.replace(tzinfo=None) < dates.end:
            rows[time.date().isoformat(), time.hour].append(row)
    return rows
