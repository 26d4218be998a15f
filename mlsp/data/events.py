"""One table for sounds at known times, whichever tool or model marked them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlsp.data.names import tidy

ALL_CHANNELS = 0


class Event(NamedTuple):
    """Seconds from the start of the file, the label as typed, and the file and line it is from.

    ``channel`` counts from 1. A label that is not ``sure`` has not been confirmed by its reviewer.
    """

    file: Path
    start: float
    end: float
    label: str
    source: str
    channel: int = ALL_CHANNELS
    low_hz: float = np.nan
    high_hz: float = np.nan
    score: float = np.nan
    sure: bool = True


@dataclass(frozen=True, eq=False)
class Events:
    """``table`` has the columns of ``Event``. In the ``examined`` files, all else is absent."""

    table: pd.DataFrame
    examined: tuple[Path, ...]

    @classmethod
    def of(cls, events: Iterable[Event], examined: Iterable[Path]) -> "Events":
        return cls(pd.DataFrame(events, columns=Event._fields), tuple(dict.fromkeys(examined)))

    def rows(self) -> list[Event]:
        return list(map(Event._make, self.table.itertuples(index=False)))


def single_line(text: str) -> str:
    """Text that stays in one cell of a tab-separated file whose readers know no quoting."""
    return tidy(text).replace('"', "'")
