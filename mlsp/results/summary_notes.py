"""What a summary says of how it was made."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mlsp._plumbing.errors import counted, some
from mlsp.data.calibrations import Thresholds
from mlsp.data.scan_record import ScanRecord
from mlsp.results.counting import Effort
from mlsp.results.rules import UNCALIBRATED, UNREACHED


def on_counting(
    rows: pd.DataFrame, rules: pd.DataFrame, calibrated: Thresholds | None, names: dict[str, str]
) -> Iterator[str]:
    """How much was confirmed, and why the rest counts."""
    heard, unheard = rows[rows["by_ear"]], rows[~rows["by_ear"]]
    reviewers = sorted({verdict.reviewer for verdict in heard["verdict"]} - {""})
    listeners = f" ({some(reviewers)})" if reviewers else ""
    yield (
        f"{counted(len(rows), 'detection')} of {rows['species'].nunique():,} species. Confirmed by "
        f"ear{listeners}: {len(heard):,}, of {heard['species'].nunique():,} species. What was "
        "marked wrong or unsure does not count."
    )
    is_guessed = (rules["set_by"] == UNCALIBRATED) & rules["species"].isin(unheard["species"])
    if len(unheard):
        source = f" in {calibrated.path}" if calibrated and not is_guessed.any() else ""
        yield f"Nobody has listened to the other {len(unheard):,}, which reach thresholds{source}."
    elif np.isinf(rules["threshold"]).all():
        yield "Only what was confirmed counts."
    species = rules["species"].map(lambda code: names.get(code, code))
    if is_guessed.any():
        yield f"Not calibrated, so of unknown precision: {some(species[is_guessed])}."
    if len(unreached := species[rules["set_by"] == UNREACHED]):
        yield f"Not surveyed, as no score is precise enough: {some(unreached)}."


def on_effort(record: ScanRecord, effort: Effort, sunrise: pd.DataFrame) -> Iterator[str]:
    """What was surveyed, and what could not be placed."""
    slots = effort.slots
    yield (
        f"{slots['seconds'].sum() / 3600:,.2f} hours of effort at "
        f"{counted(len(effort.sites), 'site')}, scanned with {record.model} in windows of "
        f"{record.window:.3g} s, one every {record.hop:.3g} s. {record.method}"
    ).strip()
    if strangers := sorted(set(effort.found["species"]) - set(effort.species)):
        yield (
            "Confirmed by ear, but not sought by this scan, so they have no rates or histories: "
            f"{some(strangers)}."
        )
    if effort.outside:
        amount = counted(effort.outside, "detection")
        yield f"Left out, as in second copies or outside a deployment: {amount}."
    if undated := slots["name"][slots["date"].isna()].nunique():
        yield (
            f"No clock in {counted(undated, 'recording')}. Each is an occasion of its own, and is "
            "left out of activity."
        )
    if (is_unplaced := sunrise.isna().any(axis=1) & slots["date"].notna()).any():
        yield (
            f"No sunrise is known for {some(slots['site'][is_unplaced].unique())}. It needs a sun "
            "that rises, and a position and a time zone, which scan --deployments can give."
        )
