"""Detection histories, in the forms that R's unmarked and spOccupancy take."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlsp.results.counting import Effort


class History(NamedTuple):
    """One species. The first three are (sites, occasions), with NaN for what was not surveyed.

    ``day`` is the day of the year of a site's first recording in each, if all have dates.
    """

    detected: pd.DataFrame
    hours: pd.DataFrame
    day: pd.DataFrame | None
    positions: pd.DataFrame

    def _covariates(self) -> dict[str, pd.DataFrame]:
        return {"hours": self.hours} | ({} if self.day is None else {"day": self.day})

    def for_unmarked(self) -> pd.DataFrame:
        """The wide table of ``csvToUMF``: ``y.1`` and on, then the covariates."""

        def padded(table: pd.DataFrame) -> pd.DataFrame:
            """``csvToUMF`` fails on a single occasion, so that gets an empty second."""
            return table.reindex(columns=table.columns.union([2]))

        visits = [padded(own).add_prefix(f"{name}.") for name, own in self._covariates().items()]
        parts = [padded(self.detected).astype("Int64").add_prefix("y."), self.positions, *visits]
        return pd.concat(parts, axis=1).reset_index()

    def for_spoccupancy(self) -> str:
        """The ``data`` of ``PGOcc``, for ``dget``. It takes no site that was never surveyed."""
        kept = self.detected.notna().any(axis=1)
        visits = (f"{name} = {_r_matrix(own[kept])}" for name, own in self._covariates().items())
        parts = [f"y = {_r_matrix(self.detected[kept])}", f"det.covs = list({', '.join(visits)})"]
        if len(self.positions.columns):
            columns = (f"{name} = {_r_numbers(own[kept])}" for name, own in self.positions.items())
            parts.append(f"occ.covs = data.frame({', '.join(columns)})")
        return "list(\n  {}\n)\n".format(",\n  ".join(parts))


def occasions_of(effort: Effort, days: int) -> tuple[pd.Series, pd.DataFrame]:
    """Each slot's occasion, counted from 1, and each occasion's dates.

    A recording with no clock is an occasion of its own at its site, after those with dates.
    """
    slots = effort.slots
    dates = slots["date"].astype("datetime64[s]")
    elapsed = (dates - np.fmin.reduce(dates.to_numpy())).dt.days
    starts = dates - pd.to_timedelta(elapsed % days, "D")
    dated = starts.rank(method="dense")
    undated = (
        slots[dates.isna()].groupby("site")["name"].transform(lambda n: pd.factorize(n)[0] + 1)
    )
    numbers = dated.fillna(undated + starts.nunique()).astype(int)
    firsts = starts.groupby(numbers).first()
    table = pd.DataFrame({"first_day": firsts, "last_day": firsts + pd.Timedelta(days=days - 1)})
    return numbers, table.rename_axis("occasion")


def histories_of(effort: Effort, numbers: pd.Series, dates: pd.DataFrame) -> dict[str, History]:
    """One for each species, with every site and every occasion."""
    totals = effort.totals(pd.DataFrame({"site": effort.slots["site"], "occasion": numbers}))
    sites = pd.Index(effort.sites, name="site")
    every_cell = pd.MultiIndex.from_product([sites, dates.index])
    all_hours, all_counts = (own.reindex(every_cell, fill_value=0) for own in totals)
    positions = effort.slots.groupby("site")[["latitude", "longitude"]].first().reindex(sites)
    positions = positions.dropna(axis="columns", how="all")
    recorded = effort.slots["date"].astype("datetime64[s]")
    days = (
        recorded.groupby([effort.slots["site"], numbers]).min().dt.day_of_year.reindex(every_cell)
    )

    def frame(values: pd.Series) -> pd.DataFrame:
        return pd.DataFrame(np.reshape(np.asarray(values), (len(sites), -1)), sites, dates.index)

    histories = {}
    for species in effort.species:
        hours, is_found = frame(all_hours[species]), frame(all_counts[species]) > 0
        is_known = hours > 0  # Even if it was heard, as a miss there could not have been a 0.
        day = None if recorded.hasnans else frame(days).where(is_known)
        detected = is_found.astype(float).where(is_known)
        histories[species] = History(detected, hours.round(4).where(is_known), day, positions)
    return histories


def file_stems(species: Iterable[str]) -> dict[str, str]:
    """A name for each one's files that any system can hold, and that no other has."""
    stems: dict[str, str] = {}
    taken = {"con", "prn", "aux", "nul"}  # Windows' devices.
    for name in species:
        stem = plain = re.sub(r"[^\w-]+", "_", name).strip("_-")[:60] or "species"
        number = 1
        while stem.casefold() in taken:
            number += 1
            stem = f"{plain}-{number}"
        taken.add(stem.casefold())
        stems[name] = stem
    return stems


def _r_matrix(table: pd.DataFrame) -> str:
    sites = ", ".join(map(_r_text, table.index))
    values = _r_numbers(table.to_numpy().ravel("F"))
    return f"matrix({values}, nrow = {len(table)}, dimnames = list(c({sites}), NULL))"


def _r_numbers(values: Iterable[float]) -> str:
    return f"c({', '.join('NA' if np.isnan(value) else f'{value:.9g}' for value in values)})"


def _r_text(text: str) -> str:
    """All but plain characters are escaped, so that a site's name can never be code."""
    return '"{}"'.format(re.sub(r"[^\w ().-]", lambda c: f"\\U{ord(c[0]):08x}", text, flags=re.A))
