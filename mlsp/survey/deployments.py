"""The deployment table: which recorder or folder was where, and when."""

import contextlib
import logging
import re
import zoneinfo
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from pathlib import Path

import numpy as np

from mlsp._plumbing.errors import MlspError, some, suggestion
from mlsp.audio.clock import parse_offset
from mlsp.data.names import name_key, portable_path, unify
from mlsp.data.problems import Problems
from mlsp.data.table import Table, column_key, read_table, to_number

log = logging.getLogger("mlsp")

_COLUMNS = {
    "recorder": r"(recorder|device|aru|unit|audiomoth)(id|name|serial)?|serial(no|number)?",
    "folder": r"folder|directory|path",
    "site": r"(site|location|plot|station|point)(id|name|code)?",
    "latitude": r"(decimal)?lat(itude)?(dd|deg|wgs84)?",
    "longitude": r"(decimal)?(lon|long|lng|longitude)(dd|deg|wgs84)?",
    "timezone": r"timezone|tz|zone|utcoffset",
    "clock": r"clock(zone)?",
    "start": r"(date|deployment)?(start|deployed|from|in)(date|datetime)?",
    "end": r"(date|deployment)?(end|retrieved|collected|to|out)(date|datetime)?",
    "start time": r"(start|deployment)time|time(start|deployed|in)",
    "end time": r"(end|retrieval)time|time(end|retrieved|out)",
}
_NAMING_WORDS = ("recorder", "folder", "site", "serial", "device", "location", "plot", "station")
_HEADER_WORDS = tuple(
    word + end for end in ("", " id", " name", " number") for word in _NAMING_WORDS
)
_BLANK = ("", "na", "n/a", "nan", "-")
_DATE = re.compile(r"(\d{1,4})([./-])(\d\d?)\2(\d{1,4})(?:[ T]+(\d\d?):(\d\d)(?::(\d\d))?)?")
_WITH_MONTH_NAME = ("%d %B %Y", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%B %d, %Y", "%b %d, %Y")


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

    @property
    def position(self) -> tuple[float, float] | None:
        """The latitude and the longitude, if the row has both."""
        return None if np.isnan(self.latitude + self.longitude) else (self.latitude, self.longitude)

    def covers(self, names: set[str], path: Path, site: str | None) -> bool:
        """Whether the row is about a file. ``names`` are the folded names of its recorder."""
        if not (self.recorder or self.folder):
            return name_key(self.site) == name_key(site or "")
        is_below = f"/{name_key(self.folder).strip('/')}/" in name_key(path.as_posix())
        return (not self.recorder or name_key(self.recorder) in names) and (
            is_below or not self.folder
        )


def parse_zone(text: str) -> tzinfo:
    """A zone from a name such as ``Europe/Paris``, or an offset such as ``UTC-5``."""
    offset = re.sub(r"^(utc|gmt|z)| ", "", name_key(text).replace("\u2212", "-"))
    try:
        return parse_offset(offset or "0")
    except ValueError:
        names = {name_key(name): name for name in zoneinfo.available_timezones()}
    if (name := names.get(name_key(text).replace(" ", "_"))) is None:
        close = suggestion(text, names.values())
        hint = (
            close
            if close.startswith("Did") and len(text) > 4
            else "Write one such as Europe/Paris or UTC-5."
        )
        raise MlspError(f"{text!r} is not a time zone. {hint}")
    return zoneinfo.ZoneInfo(name)


def parse_day(text: str) -> date:
    """A date, in any form that the table may have."""
    return _time(text.strip(), _is_day_first([text.strip()]), 0).date()


def read_deployments(path: Path) -> list[Deployment]:
    """Read and check the table."""
    problems = Problems()
    table = read_table(path, _HEADER_WORDS, problems)
    table.check_widths()
    cells = _cells_by_meaning(table)
    for edge in ("start", "end"):
        cells[edge] = [
            " ".join(pair).strip() for pair in zip(cells[edge], cells[f"{edge} time"], strict=True)
        ]
    is_day_first = _is_day_first(cells["start"] + cells["end"])
    columns = (
        [f"{path}, line {line}" for line in table.lines],
        cells["recorder"],
        [portable_path(cell) for cell in cells["folder"]],
        unify(cells["site"]),
        _parsed(table, cells["latitude"], lambda cell: _degrees(cell, "NS", 90), np.nan),
        _parsed(table, cells["longitude"], lambda cell: _degrees(cell, "EW", 180), np.nan),
        _parsed(table, cells["timezone"], parse_zone, None),
        _parsed(table, cells["clock"], parse_zone, None),
        _parsed(table, cells["start"], lambda cell: _time(cell, is_day_first, 0), datetime.min),
        _parsed(table, cells["end"], lambda cell: _time(cell, is_day_first, 1), datetime.max),
    )
    deployments = [Deployment(*row) for row in zip(*columns, strict=True)]
    for row, deployment in enumerate(deployments):
        if not (deployment.recorder or deployment.folder or deployment.site):
            table.error(row, "the row names no recorder, folder or site")
        if deployment.end <= deployment.start:
            table.error(row, "the deployment ends before it starts")
    problems.raise_errors()
    _warn_of_moved_sites(deployments)
    return deployments


def _cells_by_meaning(table: Table) -> dict[str, list[str]]:
    """Each column under its name in the manual. A missing one is blank."""
    keys = [column_key(name) for name in table.header]
    found = {
        meaning: next((at for at, key in enumerate(keys) if re.fullmatch(pattern, key)), None)
        for meaning, pattern in _COLUMNS.items()
    }
    if unused := [
        name for at, name in enumerate(table.header) if name and at not in found.values()
    ]:
        log.warning("%s: these columns are not used: %s.", table.path, some(unused))
    return {meaning: table.text(column) for meaning, column in found.items()}


def _warn_of_moved_sites(deployments: list[Deployment]) -> None:
    positions: dict[str, set[tuple[float, float]]] = defaultdict(set)
    for row in deployments:
        if row.site and row.position:
            positions[row.site].add(row.position)
    if moved := [site for site, found in positions.items() if len(found) > 1]:
        log.warning("These sites have several positions, and a day gets one: %s.", some(moved))


def _degrees(cell: str, hemispheres: str, limit: int) -> float:
    text = cell.upper().replace(",", ".").replace("°", "")
    degrees = to_number(text.strip(f"{hemispheres} "))
    if not abs(degrees) <= limit:
        raise MlspError(f"{cell!r} is not decimal degrees from -{limit} to {limit}.")
    return -abs(degrees) if hemispheres[1] in text else degrees


def _parsed[Value](
    table: Table, cells: list[str], parse: Callable[[str], Value], blank: Value
) -> list[Value]:
    values = []
    for row, cell in enumerate(cells):
        try:
            values.append(blank if name_key(cell) in _BLANK else parse(cell))
        except MlspError as error:
            table.error(row, str(error).removesuffix("."))
            values.append(blank)
    return values


def _is_day_first(cells: list[str]) -> bool | None:
    """The order of dates such as 03/05/2024, if the table's other dates show it."""
    dates = [found for found in map(_DATE.fullmatch, cells) if found and len(found[1]) < 4]
    day_first = any(int(found[1]) > 12 or found[2] == "." for found in dates)
    month_first = any(int(found[3]) > 12 for found in dates)
    return None if day_first == month_first else day_first


def _time(cell: str, is_day_first: bool | None, days_if_no_time: int) -> datetime:
    """A local time. An end with no time of day takes in the whole of its day."""
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", cell)
    text = text.replace(" 00:00:00 ", " ")  # A spreadsheet's date, and then a column of times.
    for form in _WITH_MONTH_NAME:
        with contextlib.suppress(ValueError):
            text = datetime.strptime(cell, form).date().isoformat()
    found = _DATE.fullmatch(text)
    if not found or 4 not in (len(found[1]), len(found[4])):
        raise MlspError(f"{cell!r} is not a local date, such as 2024-05-03 or 2024-05-03 18:30.")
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
