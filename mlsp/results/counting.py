"""Which detections count in a summary, and the effort that they were found in."""

from __future__ import annotations

from collections import defaultdict
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array

from mlsp.data.label_set import is_a_species
from mlsp.data.names import name_key, natural_order, portable_path, spellings
from mlsp.data.scan_record import ScanRecord, Slot
from mlsp.data.verdict_log import Verdict
from mlsp.results.detections import Detections
from mlsp.results.reviewed import RIGHT, UNREVIEWED, Reviewed

NO_SITE = "(no site)"
_SLACK_SECONDS, _LEAST_SHARED_SECONDS = 1e-3, 0.02


def counted_detections(reviewed: Reviewed, thresholds: np.ndarray) -> pd.DataFrame:
    """Those confirmed at any score, and those with no verdict that reach their species' threshold.

    ``file`` is a number, and ``verdict`` is None where nobody has listened.
    """
    found = reviewed.detections
    is_passed = (reviewed.outcome == UNREVIEWED) & (found.score >= thresholds[found.kind])
    rows = np.flatnonzero(is_passed | (reviewed.outcome == RIGHT))
    verdicts = np.full(len(rows), None, object)
    for position in np.flatnonzero(~is_passed[rows]):
        verdicts[position] = reviewed.by_row[int(rows[position])]
    table = pd.DataFrame(
        {
            "file": found.file[rows],
            "start": found.start[rows],
            "end": found.end[rows],
            "species": np.array(found.species, object)[found.kind[rows]],
            "score": found.score[rows],
            "verdict": verdicts,
        }
    )
    further = _confirmed_elsewhere(reviewed, table[~is_passed[rows]])
    names = [*found.species, *(found.record.thresholds if found.record else ())]
    spelt = spellings(v.species for _, v in further) | {name_key(name): name for name in names}
    added = [(file, v.start, v.end, spelt[name_key(v.species)], np.nan, v) for file, v in further]
    if added:
        table = table.drop(_stood_in_for(table[is_passed[rows]], added))
        table = pd.concat([table, pd.DataFrame(added, columns=table.columns)], ignore_index=True)
    return table.assign(by_ear=table["verdict"].notna())


def _stood_in_for(unheard: pd.DataFrame, added: list[tuple[Any, ...]]) -> list[int]:
    """The best row under each added verdict, which would otherwise count one sound twice."""
    unheard = unheard[unheard["file"].isin([file for file, *_ in added])]
    rows_of = unheard.sort_values("score", ascending=False).groupby(["file", "species"]).groups
    starts, ends = unheard["start"].to_dict(), unheard["end"].to_dict()
    taken: set[int] = set()
    for file, start, end, species, *_ in added:
        rows = (row for row in rows_of.get((file, species), ()) if row not in taken)
        taken.update(islice((r for r in rows if _meet((starts[r], ends[r]), (start, end))), 1))
    return list(taken)


def _meet(span: tuple[float, float], other: tuple[float, float]) -> bool:
    return min(span[1], other[1]) - max(span[0], other[0]) > _LEAST_SHARED_SECONDS


def _confirmed_elsewhere(reviewed: Reviewed, by_ear: pd.DataFrame) -> list[tuple[int, Verdict]]:
    """What was heard where this table has no row: in another scan, or in place of a wrong one."""
    spans = defaultdict(list)
    for file, start, end, species in by_ear[["file", "start", "end", "species"]].to_numpy():
        spans[file, name_key(species)].append((start, end))
    further = []
    for file, verdict in reviewed.confirmed():
        if not is_a_species(verdict.species):
            continue
        own = spans[file, name_key(verdict.species)]
        if not any(_meet(span, (verdict.start, verdict.end)) for span in own):
            own.append((verdict.start, verdict.end))
            further.append((file, verdict))
    return further


class Totals(NamedTuple):
    """Hours of effort and detections, each with a column for every species."""

    hours: pd.DataFrame
    detections: pd.DataFrame

    def rates(self) -> pd.DataFrame:
        """A row for each key and species. What was not surveyed has no count."""
        table = pd.DataFrame({"detections": self.detections.stack(), "hours": self.hours.stack()})
        is_surveyed = table["hours"] > 0
        table["per_hour"] = (table["detections"] / table["hours"]).where(is_surveyed)
        is_known = is_surveyed | (table["detections"] > 0)
        table["detections"] = table["detections"].astype("Int64").where(is_known)
        return table.round(4).reset_index()


class Effort:
    """``slots`` has the scan's effort, and ``found`` the detections that lie in it, by ``slot``."""

    def __init__(
        self, table: Detections, record: ScanRecord, counted: pd.DataFrame, unsurveyed: pd.Series
    ) -> None:
        numbers = {name: number for number, name in enumerate(table.files)}
        files = pd.DataFrame(record.files).astype({"latitude": float, "longitude": float})
        files["file"] = [numbers[portable_path(name)] for name in files["name"]]
        files["site"] = files["site"].replace("", NO_SITE)
        slots = pd.DataFrame(record.effort, columns=Slot._fields, dtype=object)
        slots = slots.astype({"file": int, "start": float, "end": float, "seconds": float})
        self.slots = slots.drop(columns="file").join(
            files.iloc[slots["file"]].set_axis(slots.index)
        )
        self.slots["date"] = [time and time.date().isoformat() for time in slots["time"]]
        self.sites = sorted(set(files["site"]), key=natural_order)
        found = self._in_slots(counted)
        self.outside = len(counted) - len(found)
        # Of one that only the reviewer knows, nothing says how often it was missed.
        sought = {*record.always_shown, *(set(found["species"]) & set(record.thresholds))}
        self.species = sorted(sought, key=natural_order)
        names = pd.Index(self.species, name="species")
        self._is_surveyed = np.array([names.isin(survey) for survey in record.surveys])
        self._is_surveyed &= ~names.isin(unsurveyed)
        found["column"] = names.get_indexer(pd.Index(found["species"]))
        if record.keeps_every_row():  # It then has rows for what could not be found.
            unheard = found[~found["by_ear"]]
            surveys = self.slots["survey"].to_numpy()[unheard["slot"]]
            found = found.drop(unheard.index[~self._is_surveyed[surveys, unheard["column"]]])
        self.found = found.join(self.slots[["site", "date"]], on="slot")

    def totals(self, keys: pd.DataFrame) -> Totals:
        """By some columns that have a row for each slot. A slot with a missing key is left out."""
        groups = keys.groupby(list(keys.columns))
        index, numbers = groups.size().index, groups.ngroup().fillna(-1).to_numpy(int)
        slots = self.slots[numbers >= 0]
        by_survey = coo_array(
            (slots["seconds"] / 3600, (numbers[numbers >= 0], slots["survey"])),
            shape=(len(index), len(self._is_surveyed)),
        )
        cells = np.array([numbers[self.found["slot"]], self.found["column"]])
        counts = np.zeros((len(index), len(self.species)), int)
        np.add.at(counts, tuple(cells[:, (cells >= 0).all(axis=0)]), 1)
        species = pd.Index(self.species, name="species")
        hours = by_survey @ self._is_surveyed.astype(float)
        return Totals(pd.DataFrame(hours, index, species), pd.DataFrame(counts, index, species))

    def _in_slots(self, counted: pd.DataFrame) -> pd.DataFrame:
        slots = self.slots[["file", "end"]].rename(columns={"end": "slot_end"})
        slots = slots.assign(slot=slots.index, start=self.slots["start"] - _SLACK_SECONDS)
        found = pd.merge_asof(
            counted.sort_values("start"), slots.sort_values("start"), on="start", by="file"
        )
        found = found[found["start"] < found.pop("slot_end")].astype({"slot": int})
        return found.sort_values(["slot", "start"], ignore_index=True)
