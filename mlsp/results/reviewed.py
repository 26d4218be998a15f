"""Which rows of a table the verdicts speak for, even if they were given on another scan."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from mlsp._numeric.units import rows_by_unit
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import PathLike, path_list, stamp
from mlsp.data import keys
from mlsp.data.names import name_key
from mlsp.data.problems import Problems
from mlsp.data.table import Table, read_table
from mlsp.data.verdict_log import NAMED_INSTEAD, Verdict, logged_verdicts, standing
from mlsp.data.verdicts import verdict_column
from mlsp.results.detections import Detections

Verdicts = PathLike | Iterable[PathLike] | None
UNREVIEWED, RIGHT, WRONG, UNSURE = range(4)
_OUTCOMES = {"right": RIGHT, "wrong": WRONG, "unsure": UNSURE}
_SAME_SECONDS, _SAME_SCORE = 0.01, 1e-4
_SHARE_TO_CARRY_OVER = 0.75


def usual_verdict_file(table: Path) -> Path:
    """It is the same for all the tables in a folder, so that a rescan finds it under any name."""
    return table.with_name("verdicts.csv")


def verdict_files(table: Path, named: Verdicts) -> list[Path]:
    """Those that were named, or else the usual one if it exists."""
    usual = usual_verdict_file(table)
    return path_list(named or ()) or ([usual] if usual.is_file() else [])


def read_verdict_files(paths: Iterable[Path]) -> list[Verdict]:
    """Every row of them, in order."""
    return [verdict for _, verdicts in read_verdict_tables(paths) for verdict in verdicts]


def read_verdict_tables(paths: Iterable[Path]) -> list[tuple[Table, list[Verdict]]]:
    """Each file that is not empty, with its rows."""
    problems, found = Problems(), []
    for path in paths:
        if not stamp(path)[0]:
            continue
        table = read_table(path, keys.FILE, problems)
        if verdict_column(table) is None:
            raise MlspError(f"{path} has no column named verdict or Valid, so it has no verdicts.")
        found.append((table, logged_verdicts(table)))
    problems.report()
    return found


class Reviewed:
    """``outcome`` has each row's, and ``by_row`` the verdict behind it.

    ``standing`` has each file's verdicts, with those that match no row. A row ``is_direct``
    if it was itself judged, and ``offered_by`` has its queue if that was at the score it has here.
    """

    def __init__(self, detections: Detections, verdicts: Iterable[Verdict]) -> None:
        self.detections = detections
        self.outcome = np.zeros(len(detections), np.int8)
        self.is_direct = np.zeros(len(detections), bool)
        self.by_row: dict[int, Verdict] = {}
        self.standing: dict[int, list[Verdict]] = {}
        self._history: dict[int, list[Verdict]] = defaultdict(list)
        self.offered_by: dict[int, str] = {}
        self._number_of_file = functools.cache(detections.number_of_file)
        self._subjects = detections.file * len(detections.species) + detections.kind
        self.add([*_in_own_column(detections), *verdicts])

    def add(self, verdicts: Iterable[Verdict]) -> None:
        """Take in further rows of the log."""
        changed = set()
        for verdict in verdicts:
            file = self._number_of_file(verdict.file, verdict.audio)
            if file is None or verdict.channel != self.detections.channel:
                continue
            history = self._history[file]
            species = self.detections.code_of(verdict.species, verdict.common_name)
            instead = self.detections.code_of(verdict.instead)
            path = history[0].file if history else verdict.file
            history.append(verdict._replace(file=path, species=species, instead=instead))
            changed.add(file)
        said: dict[int, list[Verdict]] = {}
        for file in changed:
            self.standing[file] = standing(self._history[file])
            for verdict in self._history[file]:  # What no longer stands must be cleared.
                said |= {s: [] for s in self._subjects_of(file, verdict.species, verdict.instead)}
            for verdict in self.standing[file]:
                for subject in self._subjects_of(file, verdict.species):
                    said[subject].append(verdict)
        rows = np.flatnonzero(np.isin(self._subjects, list(said)))
        if len(rows):
            for own in rows_by_unit(self._subjects[rows]):
                self._match(rows[own], said[self._subjects[rows[own[0]]]])

    def chosen_by(self, *queues: str) -> np.ndarray:
        """The rows that these queues offered."""
        rows = [row for row, queue in self.offered_by.items() if queue in queues]
        return np.array(sorted(rows), int)

    def confirmed(self) -> Iterator[tuple[int, Verdict]]:
        """Each verdict of right, after the number of its file."""
        for file, verdicts in self.standing.items():
            yield from ((file, verdict) for verdict in verdicts if verdict.verdict == "right")

    def _subjects_of(self, file: int, *names: str) -> list[int]:
        kinds = (self.detections.kind_of.get(name_key(name)) for name in names)
        return [file * len(self.detections.species) + kind for kind in kinds if kind is not None]

    def _match(self, rows: np.ndarray, verdicts: list[Verdict]) -> None:
        """For one species in one file. A verdict on the very row outranks one that carries over."""
        for row in rows[self.outcome[rows] != UNREVIEWED].tolist():
            self.outcome[row], self.is_direct[row] = UNREVIEWED, False
            del self.by_row[row]
            self.offered_by.pop(row, None)
        starts, ends = self.detections.start[rows], self.detections.end[rows]
        carried: dict[int, Verdict] = {}
        exact: dict[int, Verdict] = {}
        for verdict in verdicts:
            gaps = np.maximum(abs(starts - verdict.start), abs(ends - verdict.end))
            if (is_same := gaps < _SAME_SECONDS).any():
                exact |= dict.fromkeys(rows[is_same].tolist(), verdict)
                continue
            # The call must be in the row, or the row in what was found empty.
            shared = np.minimum(ends, verdict.end) - np.maximum(starts, verdict.start)
            whole = verdict.end - verdict.start if verdict.verdict == "right" else ends - starts
            carried |= dict.fromkeys(rows[shared >= _SHARE_TO_CARRY_OVER * whole].tolist(), verdict)
        for row, verdict in (carried | exact).items():
            self.outcome[row], self.by_row[row] = _OUTCOMES[verdict.verdict], verdict
        for row, verdict in exact.items():
            self.is_direct[row] = verdict.queue != NAMED_INSTEAD
            is_rescored = abs(verdict.score - self.detections.score[row]) > _SAME_SCORE
            if self.is_direct[row] and not is_rescored:
                self.offered_by[row] = verdict.queue


def _in_own_column(detections: Detections) -> list[Verdict]:
    """Those that someone typed into the table itself."""
    if (table := detections.marked_table) is None:
        return []
    rows = dict(zip(table.lines, range(len(table.lines)), strict=True))
    copy = replace(table)
    verdicts = logged_verdicts(copy)
    table.problems.report()
    return [
        verdict._replace(
            file=detections.audio(detections.file[rows[line]]), channel=detections.channel
        )
        for verdict, line in zip(verdicts, copy.lines, strict=True)
    ]
