"""The deployment table: which recorder or folder was where, and when."""

import re
import zoneinfo
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from pathlib import Path
from typing import TypeVar

import numpy as np

from mlsp.audio.clock import parse_offset
from mlsp.data.names import fold, portable_path, unify
from mlsp.data.problems import Problems
from mlsp.data.table import Table, read_table
from mlsp.errors import MlspError, suggestion

_Value = TypeVar("_Value")
_RECORDER = ("recorder", "recorder id", "serial", "serial number", "device", "device id", "aru")
_FOLDER = ("folder", "directory", "path")
_SITE = ("site", "site id", "site name", "location")
_START = ("start", "start date", "deployed", "from")
_END = ("end", "end date", "retrieved", "to")
_DATE = re.compile(r"(\d{1,4})([./-])(\d\d?)\2(\d{1,4})(?:[ T]+(\d\d?):(\d\d)(?::(\d\d))?)?")


@dataclass(frozen=True)
class Deployment:
    """One row. ``start`` and ``end`` are local, and ``clock_zone`` is the recorder's setting."""

    where: str = ""
    recorder: str = ""
    folder: str = ""
    site: str = ""
    latitude: float = np.nan
    longitude: float = np.nan
    zone: tzinfo | None = None
    clock_zone: tzinfo | None = None
    start: datetime = datetime.min
    end: datetime = datetime.max

    def covers(self, names: set[str], path: Path, site: str | None) -> bool:
        """Whether the row is about a file. ``names`` are the folded names of its recorder."""
        if not (self.recorder or self.folder):
            return fold(self.site) == fold(site or "")
        is_below = f"/{fold(self.folder).strip('/')}/" in fold(path.as_posix())
        return (not self.recorder or fold(self.recorder) in names) and (is_below or not self.folder)


def parse_zone(text: str) -> tzinfo:
    """A zone from a name such as ``Europe/Paris``, or an offset such as ``UTC-5``."""
    offset = re.sub(r"^(utc|gmt|z)| ", "", fold(text).replace("\u2212", "-"))
    try:
        return parse_offset(offset or "0")
    except ValueError:
        names = {fold(name): name for name in zoneinfo.available_timezones()}
    if (name := names.get(fold(text).replace(" ", "_"))) is None:
        close = suggestion(text, names.values())
        hint = close if close.startswith("Did") else "Write one such as Europe/Paris or UTC-5."
        raise MlspError(f"{text!r} is not a time zone. {hint}")
    return zoneinfo.ZoneInfo(name)


def read_deployments(path: Path) -> list[Deployment]:
    """Read and check the table."""
    problems = Problems()
    table = read_table(path, (*_RECORDER, *_FOLDER, *_SITE), problems)
    table.check_widths()
    is_day_first = _is_day_first(table)
    columns = (
        [f"{path}, line {line}" for line in table.lines],
        table.text(table.find(*_RECORDER)),
        [portable_path(cell) for cell in table.text(table.find(*_FOLDER))],
        unify(table.text(table.find(*_SITE))),
        _degrees(table, ("latitude", "lat"), 90),
        _degrees(table, ("longitude", "lon", "long", "lng"), 180),
        _parsed(table, ("timezone", "tz", "zone", "utc offset"), parse_zone, None),
        _parsed(table, ("clock", "clock zone"), parse_zone, None),
        _parsed(table, _START, lambda cell: _time(cell, is_day_first, 0), datetime.min),
        _parsed(table, _END, lambda cell: _time(cell, is_day_first, 1), datetime.max),
    )
    deployments = [Deployment(*row) for row in zip(*columns, strict=True)]
    for row, deployment in enumerate(deployments):
        if not (deployment.recorder or deployment.folder or deployment.site):
            table.error(row, "the row names no recorder, folder or site")
        if deployment.end <= deployment.start:
            table.error(row, "the deployment ends before it starts")
    problems.raise_errors()
    return deployments


def _degrees(table: Table, names: Sequence[str], limit: int) -> list[float]:
    if (column := table.find(*names)) is None:
        return [np.nan] * len(table.rows)
    for cells in table.rows:
        cells[column] = cells[column].removesuffix("°")
    values = table.numbers(column, blank=np.nan, may_have_thousands=False)
    for row in np.flatnonzero(np.abs(values) > limit):
        table.error(int(row), f"{names[0]} is {values[row]:g}, not degrees up to {limit}")
    return [float(value) for value in values]


def _parsed(
    table: Table, names: Sequence[str], parse: Callable[[str], _Value], blank: _Value
) -> list[_Value]:
    values = []
    for row, cell in enumerate(table.text(table.find(*names))):
        try:
            values.append(parse(cell) if cell else blank)
        except MlspError as error:
            table.error(row, str(error).removesuffix("."))
            values.append(blank)
    return values


def _is_day_first(table: Table) -> bool | None:
    """The order of dates such as 03/05/2024, if the table's other dates show it."""
    cells = table.text(table.find(*_START)) + table.text(table.find(*_END))
    dates = [found for found in map(_DATE.fullmatch, cells) if found and len(found[1]) < 4]
    day_first = any(int(found[1]) > 12 or found[2] == "." for found in dates)
    month_first = any(int(found[3]) > 12 for found in dates)
    return None if day_first == month_first else day_first


def _time(cell: str, is_day_first: bool | None, days_if_no_time: int) -> datetime:
    """A local time. An end with no time of day takes in the whole of its day."""
    found = _DATE.fullmatch(re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", cell))
    if not found or 4 not in (len(found[1]), len(found[4])):
        raise MlspError(f"{cell!r} is not a date. Write it as 2024-05-03, or 2024-05-03 18:30.")
    year, month, day = map(int, found.group(1, 3, 4))
    if len(found[1]) < 4:
        first, second, year = year, month, day
        if is_day_first is None and first != second:
            raise MlspError(
                f"{cell!r} could have its day or its month first. Write it as 2024-05-03."
            )
        day, month = (first, second) if is_day_first else (second, first)
    clock = [int(part or 0) for part in found.group(5, 6, 7)]
    try:
        time = datetime(year, month, day, clock[0], clock[1], clock[2])
    except ValueError:
        raise MlspError(f"{cell!r} is not a date.") from None
    # A spreadsheet gives a plain date the time of midnight.
    return time if any(clock) else time + timedelta(days=days_if_no_time)
