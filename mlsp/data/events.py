"""One table for sounds at known times, whichever tool or model marked them."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlsp._plumbing.display import Shown
from mlsp._plumbing.errors import counted
from mlsp.data.names import tidy

ALL_CHANNELS = 0
BOX_COLUMNS = ("start", "end", "low_hz", "high_hz")


class Event(NamedTuple):
    """One marked sound: a row of ``Events``.

    Parameters
    ----------
    file : pathlib.Path
        The recording.
    start, end : float
        In seconds from the start of the file.
    label : str
        As typed, so ``Wren?`` is a doubt, and an empty one is a sound that nobody identified.
    source : str
        Who says so: the file and line of an annotation, or the name of a model.
    channel : int
        Counted from 1. 0 means all.
    low_hz, high_hz : float
        The band in Hz, or NaN.
    score : float
        A model's score, or NaN.
    sure : bool
        False if a reviewer has not confirmed it.

    Examples
    --------
    >>> mlsp.Event(Path("dawn.wav"), 1.5, 2.25, "Wren", low_hz=3000, high_hz=8000).label
    'Wren'
    """

    file: Path
    start: float
    end: float
    label: str
    source: str = ""
    channel: int = ALL_CHANNELS
    low_hz: float = math.nan
    high_hz: float = math.nan
    score: float = math.nan
    sure: bool = True


class Checked(NamedTuple):
    """A stretch of audio that was listened to, so that what has no event there is absent.

    Parameters
    ----------
    file : pathlib.Path
        The recording.
    start, end : float
        In seconds from the start of the file. By default, all of it.
    species : tuple of str, optional
        The only species that were listened for. By default, any.

    Examples
    --------
    >>> mlsp.Checked(Path("dawn.wav"), 0, 60, species=("Wren",)).end
    60
    """

    file: Path
    start: float = 0.0
    end: float = math.inf
    species: tuple[str, ...] | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Events(Shown):
    """Marked sounds, and what was checked for them. Make one with ``Events.of``.

    Parameters
    ----------
    table : pandas.DataFrame
        A row for each sound, with the fields of ``Event`` as columns.
    checked : tuple of Checked
        Outside these stretches and species nothing is known, which differs from absent.

    Examples
    --------
    >>> dawn = Path("dawn.wav")
    >>> events = mlsp.Events.of([mlsp.Event(dawn, 1.5, 2.25, "Wren")], checked=[dawn])
    >>> events.table[["start", "end", "label"]]
       start   end label
    0    1.5  2.25  Wren
    """

    table: pd.DataFrame
    checked: tuple[Checked, ...]

    @classmethod
    def of(cls, events: Iterable[Event], checked: Iterable[Checked | Path]) -> Events:
        """From rows. A plain path in ``checked`` is a whole file, checked for any species."""
        spans = [span if isinstance(span, Checked) else Checked(span) for span in checked]
        spans = [span._replace(species=_as_names(span.species)) for span in spans]
        return cls(pd.DataFrame(events, columns=Event._fields), tuple(dict.fromkeys(spans)))

    @property
    def files(self) -> list[Path]:
        """The recordings of which any part was checked."""
        return list(dict.fromkeys(span.file for span in self.checked))

    def rows(self) -> list[Event]:
        """The table's rows."""
        return list(map(Event._make, self.table.itertuples(index=False)))

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        return f"{counted(len(self.table), 'event')} in {counted(len(self.files), 'file')}.", [
            self.table
        ]


def boxes_of_events(events: Iterable[Event]) -> np.ndarray:
    """Each one's start, end, and low and high Hz: (events, 4)."""
    return np.array([(e.start, e.end, e.low_hz, e.high_hz) for e in events], float).reshape(-1, 4)


def _as_names(species: Iterable[object] | None) -> tuple[str, ...] | None:
    if species is None:
        return None
    return (species,) if isinstance(species, str) else tuple(map(str, species))


def single_line(text: str) -> str:
    """Text that stays in one cell of a tab-separated file whose readers know no quoting."""
    return tidy(text).replace('"', "'")
