"""Running totals of a scan: effort and detections by site, day and hour, and the best examples."""

from collections import Counter, defaultdict
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlsp.data.scan_record import SLOT_MINUTES
from mlsp.inference.plan import Piece
from mlsp.inference.store import Stored
from mlsp.survey.files import SurveyFile
from mlsp.survey.rows import Rows

_NO_CLOCK = ("", -1, 0)
_Hour = tuple[str, str, int]  # With its site and date.
_Minutes = tuple[str, int, int]  # A date, an hour, and the number of a slot in it.
_Effort = tuple[float, float, float, datetime | None]  # A ``Slot``, without its file.


class Example(NamedTuple):
    """One detection, in samples of its file. ``calls`` are boxes in seconds and Hz."""

    score: float
    species: str
    file: SurveyFile
    start: int
    end: int
    calls: list[tuple[float, ...]]


class Totals(NamedTuple):
    """By site, date and hour (-1 if unknown): all the seconds of effort, and for each species the
    seconds in which it could have been found, and its detections."""

    effort: pd.Series
    surveyed: pd.DataFrame
    detections: pd.DataFrame


class Tally:
    """Its size grows with hours, not windows. A window counts in the local hour where it starts.

    Its tables have the species that were detected, and those that are ``always_shown``.
    """

    def __init__(
        self,
        species: list[str],
        cutoffs: np.ndarray,
        always_shown: np.ndarray,
        common_names: dict[str, str],
    ) -> None:
        self.species, self.cutoffs, self.common_names = species, cutoffs, common_names
        self.best: dict[str, Example] = {}
        self.effort_of: dict[str, float] = defaultdict(float)
        self.always_shown = always_shown
        self.slots: dict[str, dict[_Minutes, _Effort]] = defaultdict(dict)
        # Few files differ in which species they survey, so each such set is kept once, as bytes.
        self._surveys: dict[bytes, bytes] = {}
        self._seconds: dict[_Hour, dict[bytes, float]] = {}
        self._detections: dict[_Hour, Counter[int]] = defaultdict(Counter)
        self._positions: dict[tuple[str, str], tuple[float, float]] = {}

    def add(
        self,
        file: SurveyFile,
        piece: Piece,
        stored: Stored,
        sought: np.ndarray,
        surveyed: np.ndarray,
    ) -> None:
        """Count a piece. Species that are ``sought`` can be found, and if ``surveyed``, absent."""
        starts, ends = piece.spans()
        if file.not_effort:
            return
        scores, effort = stored.values, stored.windows["effort"]
        detected = (scores >= self.cutoffs) & sought
        is_counted = np.zeros(len(starts), bool)
        survey = self._surveys.setdefault(surveyed.tobytes(), surveyed.tobytes())
        for (date, hour, slot), rows in _rows_by_slot(file, starts).items():
            is_counted[rows] = True
            seconds, key = effort[rows].sum(), (file.site or "", date, hour)
            self._seconds.setdefault(key, defaultdict(float))[survey] += seconds
            self._detections[key].update(np.nonzero(detected[rows])[1].tolist())
            self.effort_of[file.name] += seconds
            self._add_to_slot(file, (date, hour, slot), starts[rows[0]], ends[rows[-1]], seconds)
            if file.deployment and (position := file.deployment.position):
                self._positions[key[:2]] = position
        for column in np.flatnonzero(detected[is_counted].any(axis=0)):
            name, best = self.species[column], np.where(is_counted, scores[:, column], -1).argmax()
            if name not in self.best or scores[best, column] > self.best[name].score:
                self.best[name] = Example(
                    scores[best, column], name, file, starts[best], ends[best], []
                )

    def _add_to_slot(
        self, file: SurveyFile, key: _Minutes, first: int, last: int, seconds: float
    ) -> None:
        slots, rate = self.slots[file.name], file.info.sample_rate
        if key not in slots:
            time = next(iter(file.local_times(np.array([first]))), None)
            slots[key] = round(first / rate, 6), 0, 0, time
        start, _, earlier, time = slots[key]
        slots[key] = start, round(last / rate, 6), earlier + float(seconds), time

    def add_calls(self, file: SurveyFile, rows: Rows) -> None:
        """Give the best examples so far the boxes of any calls that lie in them."""
        if rows.low_hz is None or rows.high_hz is None:
            return
        boxes = np.column_stack([rows.start, rows.end, rows.low_hz, rows.high_hz])
        is_detected = rows.score >= self.cutoffs[rows.species]
        starts, ends = boxes[:, :2].T * file.info.sample_rate
        for column in np.unique(rows.species[is_detected]):
            best = self.best.get(self.species[column])
            if best and best.file is file:
                is_own = is_detected & (rows.species == column)
                best.calls.extend(
                    map(tuple, boxes[is_own & (starts < best.end) & (ends > best.start)])
                )

    def by_hour(self) -> Totals:
        """The totals so far."""
        is_detected = np.array([name in self.best for name in self.species], bool)
        keys, shown = sorted(self._seconds), np.flatnonzero(self.always_shown | is_detected)
        surveyed = np.zeros((len(keys), len(shown)))
        detections = np.zeros(surveyed.shape, int)
        for row, key in enumerate(keys):
            for survey, seconds in self._seconds[key].items():
                surveyed[row] += seconds * np.frombuffer(survey, bool)[shown]
            counts = self._detections[key]
            detections[row, np.searchsorted(shown, list(counts))] = list(counts.values())
        index = pd.MultiIndex.from_tuples(keys, names=["site", "date", "hour"])
        species = pd.Index([self.species[column] for column in shown], name="species")
        return Totals(
            pd.Series([sum(self._seconds[key].values()) for key in keys], index, float),
            pd.DataFrame(surveyed, index, species),
            pd.DataFrame(detections, index, species),
        )

    def occupancy(self) -> pd.DataFrame:
        """A row for each species on each recorded day at each site.

        With no effort for a species it was not surveyed, and is neither detected nor absent.
        """
        _, surveyed, detections = (t.groupby(level=["site", "date"]).sum() for t in self.by_hour())
        columns = {"detections": detections.stack(), "effort_seconds": surveyed.round(3).stack()}
        table = pd.DataFrame(columns).reset_index()
        if (unsurveyed := (table["effort_seconds"] == 0) & (table["detections"] == 0)).any():
            table["detections"] = table["detections"].astype("Int64").mask(unsurveyed)
        table.insert(3, "detected", table["detections"].clip(upper=1))
        if self._positions:
            days = zip(table["site"], table["date"], strict=True)
            positions = [self._positions.get(day, (np.nan, np.nan)) for day in days]
            table[["latitude", "longitude"]] = np.reshape(positions, (-1, 2))
        if self.common_names:
            table["common_name"] = table["species"].map(self.common_names)
        return table


def _rows_by_slot(file: SurveyFile, starts: np.ndarray) -> dict[_Minutes, list[int]]:
    """The windows in each few local minutes, without those outside the deployment's dates."""
    if file.clock is None:
        return {_NO_CLOCK: list(range(len(starts)))}
    rows, dates = defaultdict(list), file.deployment
    for row, time in enumerate(file.local_times(starts)):
        if dates is None or dates.start <= time.replace(tzinfo=None) < dates.end:
            # An hour that is repeated when summer time ends has slots of its own.
            slot = (time.minute + 60 * time.fold) // SLOT_MINUTES
            rows[time.date().isoformat(), time.hour, slot].append(row)
    return rows
