"""Species lists, detection histories and activity, from detections, verdicts and effort."""

from __future__ import annotations

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from mlsp._plumbing.errors import MlspError, counted, some
from mlsp._plumbing.files import PathLike
from mlsp.data.calibrations import Thresholds, read_thresholds
from mlsp.data.names import natural_order
from mlsp.results import activity
from mlsp.results.counting import NO_SITE, Effort, counted_detections
from mlsp.results.detections import Detections
from mlsp.results.histories import histories_of, occasions_of
from mlsp.results.reviewed import (
    UNSURE,
    WRONG,
    Reviewed,
    Verdicts,
    read_verdict_files,
    verdict_files,
)
from mlsp.results.summary import Summary

log = logging.getLogger("mlsp")

_BY_EAR = "confirmed by ear"
_LONGEST_OCCASION_DAYS = 366


def summarize(
    detections: PathLike,
    verdicts: Verdicts = None,
    output: PathLike | None = None,
    *,
    calibration: PathLike | None = None,
    confirmed_only: bool = False,
    occasion: int = 1,
    record: PathLike | None = None,
    force: bool = False,
) -> Summary:
    """Turn a scan into species lists, detection histories, rates and activity.

    A detection counts if it was confirmed, or if it has no verdict and reaches its threshold.

    Parameters
    ----------
    detections : path
        A scan's table. Of any other there can be only lists of what was confirmed.
    verdicts : path or paths, optional
        By default, any ``verdicts.csv`` beside the table.
    output : path, optional
        A folder to write the tables in.
    calibration : path, optional
        Thresholds that ``calibrate`` wrote. By default, any ``NAME.calibration.csv`` beside the
        table. Species that it lacks keep the scan's.
    confirmed_only : bool
        Count only what was confirmed by ear.
    occasion : int
        The days in each visit of a detection history.
    record : path, optional
        The scan's record, which has its effort, if it is not beside the table.
    force : bool
        Replace a file that mlsp did not write. Audio and labels are never replaced.

    Returns
    -------
    Summary
        ``tables`` has each table by the name of its file, ``histories`` each species' ``detected``
        and ``hours`` by site and occasion, and ``notes`` how the detections were counted.

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> _ = mlsp.scan(mlsp.train(data, features="texture", folds=2), data, "found.csv")
    >>> list(mlsp.summarize("found.csv").tables["rates"].columns)
    ['site', 'species', 'detections', 'hours', 'per_hour']
    """
    if not 1 <= occasion <= _LONGEST_OCCASION_DAYS:
        raise MlspError(f"occasion must be from 1 to {_LONGEST_OCCASION_DAYS} days.")
    found = Detections(detections, record=record)
    paths = verdict_files(found.path, verdicts)
    reviewed = Reviewed(found, read_verdict_files(paths))
    calibrated = None
    if not confirmed_only:
        calibrated = (
            read_thresholds(Path(calibration)) if calibration else found.usual_calibration()
        )
    rules = _rules(found, calibrated, confirmed_only)
    rows = counted_detections(reviewed, rules["threshold"].to_numpy())
    tables, histories, effort = {}, {}, None
    if found.record and found.record.effort:
        effort = Effort(found, found.record, rows)
        numbers, dates = occasions_of(effort, occasion)
        rows, histories = effort.found, histories_of(effort, numbers, dates)
        rows = rows.assign(date=effort.slots["date"].to_numpy()[rows["slot"]])
        tables = _by_effort(effort) | {"occasions": dates.reset_index()}
    else:
        rows = _placed_without_effort(found, rows)
    tables = {"species-lists": _lists(rows), "confirmed": _confirmed(found, rows), **tables}
    tables["thresholds"] = _thresholds(reviewed, rules, rows)
    _add_common_names(tables, found)
    read = [*found.inputs(), *paths, *([calibrated.path] if calibrated else [])]
    notes = _notes(reviewed, rows, effort, calibrated, confirmed_only)
    summary = Summary(tables, histories, notes, read)
    if output is not None:
        summary.write(output, force=force)
    return summary


def _rules(found: Detections, calibrated: Thresholds | None, confirmed_only: bool) -> pd.DataFrame:
    """Each species' threshold, and where it is from. With none, only the ear counts."""
    record, thresholds = found.record, np.where(confirmed_only, np.inf, found.scan_thresholds())
    source = np.full(len(thresholds), "the scan", object)
    if calibrated:
        if strangers := calibrated.strangers(
            [*found.species, *(record.thresholds if record else ())]
        ):
            log.warning("%s: the scan has no such species: %s.", calibrated.path, some(strangers))
        own = calibrated.of(found.species, record.scores_digest if record else None)
        if record and not record.keeps_every_row:  # What is below the scan's is not in the table.
            own = np.maximum(own, thresholds)
        source[~np.isnan(own)], thresholds = "calibration", np.where(np.isnan(own), thresholds, own)
    source[np.isinf(thresholds)] = "none: only the ear counts"
    return pd.DataFrame({"species": found.species, "threshold": thresholds, "set_by": source})


def _add_common_names(tables: dict[str, pd.DataFrame], found: Detections) -> None:
    pairs = zip(found.species, found.common_names, strict=True)
    names = (found.record.names if found.record else {}) | {c: name for c, name in pairs if name}
    for title, table in tables.items():
        if names and title not in ("accumulation", "occasions"):
            after = list(table.columns).index("species") + 1
            table.insert(after, "common_name", table["species"].map(names))


def _placed_without_effort(found: Detections, rows: pd.DataFrame) -> pd.DataFrame:
    by_file = found.rows[["site", "date"]].astype(str).groupby(found.file).first()
    placed = rows.join(by_file.replace("", None), on="file")
    return placed.fillna({"site": NO_SITE})


def _by_effort(effort: Effort) -> dict[str, pd.DataFrame]:
    keys = {
        "rates": effort.slots[["site"]],
        "by-day": effort.slots[["date"]],
        "by-hour": activity.hours_of_the_clock(effort),
        "by-sunrise": activity.hours_after_sunrise(effort),
    }
    known = {name: own for name, own in keys.items() if own.notna().any(axis=None)}
    tables = {name: effort.totals(own).rates() for name, own in known.items()}
    return tables | {"accumulation": activity.accumulation(effort)}


def _lists(rows: pd.DataFrame) -> pd.DataFrame:
    lists = (
        rows.assign(date=pd.to_datetime(rows["date"]))
        .groupby(["site", "species"], as_index=False)
        .agg(
            detections=("by_ear", "size"),
            confirmed=("by_ear", "sum"),
            best_score=("score", "max"),
            first_day=("date", "min"),
            last_day=("date", "max"),
        )
    )
    lists.insert(2, "status", np.where(lists["confirmed"] > 0, _BY_EAR, "not confirmed"))
    order = sorted(lists.index, key=lambda row: natural_order(str(lists["site"][row])))
    return lists.loc[order].reset_index(drop=True)


def _confirmed(found: Detections, rows: pd.DataFrame) -> pd.DataFrame:
    heard = rows[rows["by_ear"]]
    return heard[["site", "species", "date", "file", "start", "end", "score"]].assign(
        file=[found.files[file] for file in heard["file"]],
        reviewer=[verdict.reviewer for verdict in heard["verdict"]],
        reviewed=[verdict.time for verdict in heard["verdict"]],
    )


def _thresholds(reviewed: Reviewed, rules: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    found, by_species = reviewed.detections, rows.groupby("species")["by_ear"]
    table = rules.assign(threshold=rules["threshold"].replace(np.inf, np.nan).round(6))
    for name, counts in (("counted", by_species.size()), ("confirmed", by_species.sum())):
        table[name] = counts.reindex(found.species, fill_value=0).to_numpy(int)
    for name, outcome in (("rejected", WRONG), ("unsure", UNSURE)):
        table[name] = np.bincount(found.kind[reviewed.outcome == outcome], minlength=len(table))
    return table


def _notes(
    reviewed: Reviewed,
    rows: pd.DataFrame,
    effort: Effort | None,
    calibrated: Thresholds | None,
    confirmed_only: bool,
) -> list[str]:
    found, by_ear = reviewed.detections, rows["verdict"][rows["by_ear"]]
    reviewers = sorted({verdict.reviewer for verdict in by_ear} - {""})
    listeners = f" ({some(reviewers)})" if reviewers else ""
    notes = [
        f"{counted(len(rows), 'detection')} of {rows['species'].nunique():,} species. Confirmed by "
        f"ear{listeners}: {len(by_ear):,}, of {rows['species'][by_ear.index].nunique():,} species."
    ]
    if effort is None or found.record is None:
        return [
            *notes,
            f"{found.path} has no effort in a record beside it ({found.record_path.name}), so "
            "there are no histories or rates. mlsp scan writes one with its table.",
        ]
    record, slots = found.record, effort.slots
    source = f"those of {calibrated.path}, or else the scan's" if calibrated else "the scan's"
    notes += [
        "Only those count."
        if confirmed_only
        else f"Nobody has listened to the others. They reach their thresholds, which are {source}."
        " What was marked wrong or unsure does not count.",
        f"{slots['seconds'].sum() / 3600:,.2f} hours of effort at "
        f"{counted(len(effort.sites), 'site')}, scanned by the model {record.model} in windows of "
        f"{record.window:.3g} s, one every {record.hop:.3g} s. {record.method}".strip(),
    ]
    if effort.outside:
        notes.append(
            f"Left out, in copies or outside deployments: {counted(effort.outside, 'detection')}."
        )
    if undated := slots["name"][slots["date"].isna()].nunique():
        notes.append(
            f"No clock in {counted(undated, 'recording')}. Each is an occasion of its own, and is "
            "left out of activity."
        )
    is_unplaced = activity.hours_after_sunrise(effort).isna().any(axis=1) & slots["date"].notna()
    if is_unplaced.any():
        notes.append(
            f"No sunrise is known for {some(slots['site'][is_unplaced].unique())}. It needs a "
            "position and a time zone, from the scan's deployment table, and a sun that rises."
        )
    return notes
