"""Where, and in which month, the recordings of a table were made."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from mlsp._plumbing.errors import some
from mlsp.data.dataset import Item
from mlsp.data.table import Table, to_number

Position = tuple[float, float]
_LATITUDE, _LONGITUDE = ("latitude", "lat"), ("longitude", "lon", "lng", "long")
# Xeno-canto writes 00 for a day or a month that is not known.
_DATE = re.compile(r"\d{4}[-/.]?(\d\d?)[-/.]?\d\d?(?!\d)")


def with_positions(items: Sequence[Item], table: Table) -> list[Item]:
    """The items, one for each row, with what its columns of latitude, longitude and date say."""
    latitudes, longitudes = (table.text(table.find(*names)) for names in (_LATITUDE, _LONGITUDE))
    positions = list(map(position_from, latitudes, longitudes))
    if not any(positions):
        return list(items)
    dates = table.text(table.find("date"))
    odd_positions = [
        any(map(str.isdigit, latitude + longitude)) and not position
        for latitude, longitude, position in zip(latitudes, longitudes, positions, strict=True)
    ]
    odd_dates = [bool(date) and not _DATE.match(date) for date in dates]
    for is_odd, cause in (
        (odd_positions, "position is not in decimal degrees"),
        (odd_dates, "date is not as in 2021-05-30"),
    ):
        if lines := [line for line, odd in zip(table.lines, is_odd, strict=True) if odd]:
            table.problems.warnings.append(
                f"{table.path}, line {some(lines, 4)}: the {cause}, and is left out."
            )
    return [
        replace(item, position=position, month=month_from(date))
        for item, position, date in zip(items, positions, dates, strict=True)
    ]


def position_from(latitude: str, longitude: str) -> Position | None:
    """None unless both are degrees on the globe."""
    north, east = (to_number(cell.replace(",", ".")) for cell in (latitude, longitude))
    return (north, east) if abs(north) <= 90 and abs(east) <= 180 else None


def month_from(date: str) -> int | None:
    """The month of a date that starts with its year."""
    month = int(found[1]) if (found := _DATE.match(date)) else 0
    return month if 1 <= month <= 12 else None
