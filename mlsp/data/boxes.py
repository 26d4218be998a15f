"""A labelled stretch of a recording, as annotation tools store it."""

from typing import NamedTuple

from mlsp.data.names import tidy


class Box(NamedTuple):
    """Seconds from the start of the file, the label as typed, and where it was read."""

    start: float
    end: float
    label: str
    where: str


def single_line(text: str) -> str:
    """Text that stays in one cell of a tab-separated file whose readers know no quoting."""
    return tidy(text).replace('"', "'")
