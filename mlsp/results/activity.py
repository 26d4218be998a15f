"""When species were found: through the day, and as effort built up."""

from __future__ import annotations

import datetime
import functools
import math

import astral
import astral.sun
import numpy as np
import pandas as pd

from mlsp.results.counting import Effort

ALL_SITES = "(all sites)"
STEP_HOURS = 0.5
_HOURS_BEFORE_SUNRISE = 6  # The day is cut here, so that dawn and dusk each stay whole.


def hours_of_the_clock(effort: Effort) -> pd.DataFrame:
    """Each slot's local hour."""
    hours = [np.nan if time is None else time.hour for time in effort.slots["time"]]
    return pd.DataFrame({"hour": pd.array(hours, "Int64")})


def hours_after_sunrise(effort: Effort) -> pd.DataFrame:
    """Each slot's half hour. It needs a position, a time zone and a sun that rises."""
    columns = (effort.slots[name] for name in ("time", "latitude", "longitude", "start", "end"))
    hours = np.array(
        [
            _after_sunrise(time, latitude, longitude) + (end - start) / 2 / 3600
            for time, latitude, longitude, start, end in zip(*columns, strict=True)
        ]
    )
    hours = (hours + _HOURS_BEFORE_SUNRISE) % 24 - _HOURS_BEFORE_SUNRISE
    return pd.DataFrame({"hours_after_sunrise": np.floor(hours / STEP_HOURS) * STEP_HOURS})


def accumulation(effort: Effort) -> pd.DataFrame:
    """How many species had been found after so many hours, at each site and at all together."""
    clock = [time.replace(tzinfo=None) if time else None for time in effort.slots["time"]]
    slots = effort.slots.assign(clock=np.array(clock, "datetime64[s]")).sort_values(
        "clock", kind="stable"
    )
    parts = [_accumulated(slots, effort.found).assign(site=ALL_SITES)]
    if len(effort.sites) > 1:
        found = dict(iter(effort.found.groupby("site")))
        parts += [
            _accumulated(own, found.get(site, effort.found[:0])).assign(site=site)
            for site, own in slots.groupby("site")
        ]
    return pd.concat(parts, ignore_index=True)[["site", "hours", "species", "confirmed"]]


def _accumulated(slots: pd.DataFrame, found: pd.DataFrame) -> pd.DataFrame:
    """A row for the start, for each new species, and for the end."""
    hours_by_end = slots["seconds"].cumsum() / 3600
    found = found.assign(hours=hours_by_end[found["slot"]].to_numpy())
    firsts = [
        np.sort(rows.groupby("species")["hours"].min()) for rows in (found, found[found["by_ear"]])
    ]
    hours = np.unique([0, hours_by_end.max(), *firsts[0], *firsts[1]])
    species, confirmed = (np.searchsorted(own, hours, side="right") for own in firsts)
    return pd.DataFrame({"hours": hours.round(4), "species": species, "confirmed": confirmed})


def _after_sunrise(time: datetime.datetime | None, latitude: float, longitude: float) -> float:
    if time is None or time.tzinfo is None or math.isnan(latitude):
        return math.nan
    sunrise = _sunrise(time.date(), latitude, longitude)
    return (time - sunrise).total_seconds() / 3600 if sunrise else math.nan


@functools.lru_cache(maxsize=2**16)
def _sunrise(day: datetime.date, latitude: float, longitude: float) -> datetime.datetime | None:
    by_the_sun = datetime.timezone(datetime.timedelta(minutes=round(4 * longitude)))
    try:
        return astral.sun.sunrise(astral.Observer(latitude, longitude), day, by_the_sun)
    except ValueError:  # Polar day or night.
        return None
