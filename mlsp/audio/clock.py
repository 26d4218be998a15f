"""When, where and by which recorder a file was made, from its header or name. Never a feature."""

import contextlib
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from typing import NamedTuple

from mlsp.audio.decode import probe

_AUDIOMOTH = re.compile(
    r"Recorded at (\d\d:\d\d:\d\d)(?:\.\d+)? (\d\d/\d\d/\d{4}) \(UTC([+-]\d+(?::\d+)?)?\)"
)
_SERIAL = re.compile(r"(?:AudioMoth|deployment) ([0-9A-F]{16})")
_GUANO = re.compile(rb"GUANO\|Version:[^\0]*")
_IN_NAME = re.compile(
    r"(?<!\d)(?P<year>19\d\d|2[01]\d\d)[-_.]?(?P<month>\d\d)[-_.]?(?P<day>\d\d)"
    r"(?P<mark>-birdnet-|[_T$ -]{0,2})"
    r"(?P<hour>\d\d)[-_:.h]?(?P<minute>\d\d)(?:[-_:.m]?(?P<second>\d\d)(?P<fraction>\.\d{1,6})?)?"
    r"(?!\d)(?:[ _]?(?P<half>[AaPp])[Mm](?![A-Za-z\d]))?"
    r"(?P<zone>Z|_?UTC(?![+-])|(?:[_(]|_?UTC)?[+-](?:0\d|1[0-4]):?(?:00|30|45)(?!\d)|\+[01]\d$)?"
)
_TIME_ALONE = re.compile(r"\d\d[-_.]?\d\d[-_.]?\d\d")
# The first AudioMoths named a file for its Unix time.
_HEXADECIMAL = re.compile(r"(?=.*[A-F])(5[89A-F]|6[0-9A-F])[0-9A-F]{6}")
_METADATA_BYTES = 16_384
_LAST_UNSET_YEAR = 1980  # Clocks that were never set start from 1970, or from 1980.


class Origin(NamedTuple):
    """``time`` is the recorder's own, with a UTC offset only where the file gives one.

    ``impossible_time`` is the stamp as written, when it is one that cannot be true.
    """

    time: datetime | None = None
    impossible_time: str = ""
    serial: str = ""
    longitude: float | None = None


def read_origin(path: Path) -> Origin:
    """From an AudioMoth comment, a GUANO chunk or a time stamp in the name, in that order."""
    comment, guano = probe(path).comment, _guano_fields(path)
    stamps = list(_stamps(path, comment, guano.get("Timestamp")))
    time = next(filter(None, map(_possible_time, stamps)), None)
    serial = _SERIAL.search(comment)
    longitude = None
    with contextlib.suppress(ValueError, IndexError):
        longitude = float(guano.get("Loc Position", "").split()[1])
    return Origin(
        time,
        stamps[0] if stamps and not time else "",
        serial[1] if serial else guano.get("Serial", ""),
        longitude if longitude and abs(longitude) <= 180 else None,
    )


def recorder_prefix(path: Path) -> str | None:
    """What stands before the time stamp in a file's name, without a Song Meter's channels."""
    stamps = (found for found in _IN_NAME.finditer(path.stem) if found["second"] or found["mark"])
    if (first := next(stamps, None)) is None or re.match(r"S\d{8}T", path.stem):
        return None
    return re.sub(r"(__\d_|_\d\+\d)?[_$ -]*$", "", path.stem[: first.start()]) or None


def parse_offset(text: str) -> timezone:
    """A zone from an offset such as ``-5``, ``+0530`` or ``-3:30``. Raises ValueError."""
    if not (found := re.fullmatch(r"([+-]?)(\d\d?)(?::?([0-5]\d))?", text)):
        raise ValueError(text)
    offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
    return timezone(-offset if found[1] == "-" else offset)


def _stamps(path: Path, comment: str, guano_stamp: str | None) -> Iterator[str]:
    """Every stamp that the file has, as ISO 8601 text that may not be a real time."""
    if found := _AUDIOMOTH.search(comment):
        day, month, year = found[2].split("/")
        with contextlib.suppress(ValueError):
            zone = str(parse_offset(found[3] or "0")).removeprefix("UTC") or "Z"
            yield f"{year}-{month}-{day}T{found[1]}{zone}"
    if guano_stamp:
        # fromisoformat refuses an offset with one digit for the hours, such as -4:00.
        yield re.sub(r"(?<=:\d\d)([+-])(\d:\d\d)$", r"\g<1>0\2", guano_stamp)
    name = f"{path.parent.name}_{path.stem}" if _TIME_ALONE.fullmatch(path.stem) else path.stem
    for found in _IN_NAME.finditer(name):
        zone = found["zone"] or ""
        if zone.startswith("-") and found["mark"] != "T":
            zone = ""  # It could as well be the time at which the recording ends.
        date = "-".join(found.group("year", "month", "day"))
        zone = re.sub(r"^[_(]*(UTC(?=.))?", "", zone).replace("UTC", "Z")
        hour = int(found["hour"])
        if found["half"]:
            hour = hour % 12 + (12 if found["half"] in "Pp" else 0)
        clock = f"{hour:02}:{found['minute']}:{found['second'] or '00'}"
        stamp = f"{date}T{clock}{found['fraction'] or ''}{zone}"
        if (found["mark"] and found["second"]) or _possible_time(stamp):  # Or it is just a number.
            yield stamp
    if _HEXADECIMAL.fullmatch(path.stem) and path.suffix == ".WAV":
        yield datetime.fromtimestamp(int(path.stem, 16), UTC).isoformat()


def _possible_time(stamp: str) -> datetime | None:
    try:
        time = datetime.fromisoformat(stamp)
    except ValueError:
        return None
    is_future = time.replace(tzinfo=None) > datetime.now() + timedelta(days=2)
    return None if time.year <= _LAST_UNSET_YEAR or is_future else time


def _guano_fields(path: Path) -> dict[str, str]:
    """Found by its first line, as the ``guano`` package cannot open float or unfinished files."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        ends = file.read(_METADATA_BYTES)
        file.seek(max(path.stat().st_size - _METADATA_BYTES, 0))
        if chunk := _GUANO.search(ends + b"\0" + file.read()):
            lines = (line.partition(":") for line in chunk[0].decode(errors="replace").splitlines())
            return {key.strip(): value.strip() for key, _, value in lines}
    return {}
