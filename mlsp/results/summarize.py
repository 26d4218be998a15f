"""Species lists, detection histories and activity, from detections, verdicts and effort."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import PathLike
from mlsp.data.calibrations import read_thresholds
from mlsp.data.names import natural_order
from mlsp.data.scan_record import ScanRecord
from mlsp.results import activity
from mlsp.results.counting import NO_SITE, Effort, counted_detections
from mlsp.results.detections import Detections
from mlsp.results.histories import file_stems, histories_of, occasions_of
from mlsp.results.reviewed import (
    UNSURE,
    WRONG,
    Reviewed,
    Verdicts,
    read_verdict_files,
    verdict_files,
)
from mlsp.results.rules import UNREACHED, counting_rules
from mlsp.results.summary import Summary
from mlsp.results.summary_notes import on_counting, on_effort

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
        table. Species that it lacks keep the model's, or a higher ``min_score``.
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
    ['site', 'species', 'common_name', 'detections', 'hours', 'per_hour']
    """
    if not 1 <= occasion <= _LONGEST_OCCASION_DAYS:
        raise MlspError(f"occasion must be from 1 to {_LONGEST_OCCASION_DAYS} days.")
    found = Detections(detections, record=record)
    paths = verdict_files(found.path, verdicts)
    reviewed = Reviewed(found, read_verdict_files(paths))
    calibrated = None
    if found.record and not confirmed_only:
        calibrated = (
            read_thresholds(Path(calibration)) if calibration else found.usual_calibration()
        )
    rules = counting_rules(found, calibrated, confirmed_only)
    rows = counted_detections(reviewed, rules["threshold"].to_numpy())
    if found.record and (whole := ScanRecord.read(found.record_path)).effort:
        effort = Effort(found, whole, rows, rules["species"][rules["set_by"] == UNREACHED])
        numbers, dates = occasions_of(effort, occasion)
        rows, histories = effort.found, histories_of(effort, numbers, dates)
        sunrise = activity.hours_after_sunrise(effort)
        files = pd.DataFrame(file_stems(histories).items(), columns=["species", "file_name"])
        tables = _by_effort(effort, sunrise) | {
            "occasions": dates.reset_index(),
            "histories": files,
        }
        effort_notes = list(on_effort(whole, effort, sunrise))
    else:
        rows, tables, histories = _placed_without_effort(found, rows), {}, {}
        effort_notes = [
            f"There are no histories or rates, as {found.path} has no effort. Only mlsp scan "
            f"records that, in {found.record_path.name} beside its table."
        ]
    tables = {"species-lists": _lists(rows), "confirmed": _confirmed(found, rows), **tables}
    tables["thresholds"] = _thresholds(reviewed, rules, rows)
    _add_common_names(tables, found)
    read = [*found.inputs(), *paths, *([calibrated.path] if calibrated else [])]
    notes = [*on_counting(rows, rules, calibrated, found.names), *effort_notes]
    summary = Summary(tables, histories, notes, read)
    if output is not None:
        summary.write(output, force=force)
    return summary


def _add_common_names(tables: dict[str, pd.DataFrame], found: Detections) -> None:
    names = found.names
    for title, table in tables.items():
        if names and title not in ("accumulation", "occasions"):
            after = list(table.columns).index("species") + 1
            table.insert(after, "common_name", table["species"].map(names))


def _placed_without_effort(found: Detections, rows: pd.DataFrame) -> pd.DataFrame:
    by_file = found.rows[["site", "date"]].astype(str).groupby(found.file).first()
    placed = rows.join(by_file.replace("", None), on="file")
    return placed.fillna({"site": NO_SITE})


def _by_effort(effort: Effort, sunrise: pd.DataFrame) -> dict[str, pd.DataFrame]:
    keys = {
        "rates": effort.slots[["site"]],
        "by-day": effort.slots[["date"]],
        "by-hour": activity.hours_of_the_clock(effort),
        "by-sunrise": sunrise,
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
