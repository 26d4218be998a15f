"""When a recording began, from its header or its name. Never a feature."""

import contextlib
import re
from datetime import datetime, timedelta, timezone
from pathlib import Path

from mlsp.audio.decode import probe

_AUDIOMOTH = re.compile(
    r"Recorded at (\d\d:\d\d:\d\d)(?:\.\d+)? (\d\d/\d\d/\d{4}) \(UTC(?:([+-])(\d+)(?::(\d+))?)?\)"
)
_GUANO = re.compile(rb"GUANO\|Version:.*?\nTimestamp: *([^\n\0]+)", re.DOTALL)
_IN_NAME = re.compile(r"(?<!\d)(\d{8})[_T$-](\d{6})(?!\d)")
_METADATA_BYTES = 16_384


def start_time(path: Path) -> datetime | None:
    """From an AudioMoth comment, a GUANO chunk or ``YYYYMMDD_HHMMSS`` in the name, in that order.

    The time is the recorder's own. It carries a UTC offset only where the header gives one.
    """
    with contextlib.suppress(ValueError):
        if found := _AUDIOMOTH.search(probe(path).comment):
            clock, day, sign, hours, minutes = found.groups()
            offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
            zone = timezone(-offset if sign == "-" else offset)
            return datetime.strptime(f"{day} {clock}", "%d/%m/%Y %H:%M:%S").replace(tzinfo=zone)
    with contextlib.suppress(ValueError), path.open("rb") as file:
        ends = file.read(_METADATA_BYTES)
        file.seek(max(path.stat().st_size - _METADATA_BYTES, 0))
        if stamp := _GUANO.search(ends + file.read()):
            return datetime.fromisoformat(stamp[1].decode().strip())
    with contextlib.suppress(ValueError):
        if found := _IN_NAME.search(path.stem):
            return datetime.strptime(found[1] + found[2], "%Y%m%d%H%M%S")
    return None
