"""All the sounds in some audio, from the index where they are in it, for search and discovery."""

from __future__ import annotations

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlsp._numeric.units import rows_by_unit
from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.files import PathLike, path_text
from mlsp.audio.info import spans_text
from mlsp.data.events import Event
from mlsp.inference.descriptions import Describer, SoundScorer, record_type
from mlsp.inference.finding import Found, open_files
from mlsp.inference.mapping import Workers, fill_store
from mlsp.inference.plan import Listening
from mlsp.inference.sound_index import IndexedFile, SoundIndex
from mlsp.inference.workspace import open_workspace
from mlsp.survey.files import SurveyFile, place_columns
from mlsp.survey.whereabouts import Whereabouts, open_survey

log = logging.getLogger("mlsp")

_SLACK_SECONDS = 0.01
_SOUNDS_AT_ONCE, _SAMPLE = 65_536, 16_000


class Run(NamedTuple):
    """The sounds of some windows in a row, whose numbers count on across files."""

    records: np.ndarray
    windows: np.ndarray


@dataclass(frozen=True, eq=False)
class Collection:
    """``skipped`` says why any file, or part of one, is missing."""

    files: list[IndexedFile]
    skipped: dict[str, str]
    found: Found
    listening: Listening

    @cached_property
    def first_windows(self) -> np.ndarray:
        """The number of each file's first window, and then how many there are in all."""
        return np.cumsum([0, *(file.tiling.windows for file in self.files)])

    @cached_property
    def first_sounds(self) -> np.ndarray:
        """The same for sounds."""
        return np.cumsum([0, *(len(file.records) for file in self.files)])

    @property
    def hours(self) -> float:
        return sum(file.tiling.frames / file.tiling.sample_rate for file in self.files) / 3600

    def batches(self) -> Iterator[list[tuple[int, slice]]]:
        """Parts of files, by their numbers, that together are worth a task. No window is split."""
        batch, size = [], 0
        for number, file in enumerate(self.files):
            windows, first = file.records["window"], 0
            while first < len(windows):
                last = first + _SOUNDS_AT_ONCE
                while last < len(windows) and windows[last] == windows[last - 1]:
                    last += 1
                batch.append((number, slice(first, last)))
                size, first = size + len(windows[first:last]), last
                if size >= _SOUNDS_AT_ONCE // 2:
                    yield batch
                    batch, size = [], 0
        if batch:
            yield batch

    def run(self, batch: list[tuple[int, slice]]) -> Run:
        """The sounds of one of the ``batches``."""
        parts = [self.files[number].records[part] for number, part in batch]
        firsts = np.repeat(self.first_windows[[n for n, _ in batch]], [len(p) for p in parts])
        records = parts[0] if len(parts) == 1 else _joined(parts)
        return Run(records, firsts + records["window"])

    def sample(self) -> np.ndarray:
        """Enough sounds to show what is usual, spread evenly."""
        step = max(int(self.first_sounds[-1]) // _SAMPLE, 1)
        files = zip(self.files, self.first_sounds, strict=False)
        return _joined([file.records[-passed % step :: step] for file, passed in files])

    def field(self, name: str) -> np.ndarray:
        """One field of every sound's record."""
        return np.concatenate([file.records[name] for file in self.files])

    def sound_windows(self) -> np.ndarray:
        """Every sound's window, counted across files."""
        firsts = np.repeat(self.first_windows[:-1], np.diff(self.first_sounds))
        return np.asarray(firsts + self.field("window"))

    def records(self, sounds: np.ndarray) -> np.ndarray:
        """Those of some sounds, counted across files."""
        records = np.empty(len(sounds), self.files[0].records.dtype)
        for owner, rows in _by_file(sounds, self.first_sounds):
            records[rows] = self.files[owner].records[sounds[rows] - self.first_sounds[owner]]
        return records

    def windows_within(self, events: Sequence[Event]) -> list[int]:
        """The windows that lie wholly in any of the events that have no band."""
        spans = defaultdict(list)
        for event in events:
            if np.isnan(event.low_hz):
                spans[os.path.abspath(event.file)].append((event.start, event.end))
        windows = []
        for file, first in zip(self.files if spans else (), self.first_windows, strict=False):
            for start, end in spans.get(os.path.abspath(file.path), ()):
                starts, ends = file.window_seconds()
                is_within = (starts > start - _SLACK_SECONDS) & (ends < end + _SLACK_SECONDS)
                windows += list(first + np.flatnonzero(is_within))
        return windows

    def skipped_table(self) -> pd.DataFrame:
        return pd.DataFrame(list(self.skipped.items()), columns=["file", "reason"])

    def table(
        self, windows: np.ndarray, whereabouts: Whereabouts, times: np.ndarray | None = None
    ) -> pd.DataFrame:
        """``file``, ``start`` and ``end`` of these windows, and any ``site`` and ``time``.

        ``times`` are starts and ends to give in place of the windows' own.
        """
        by_owner = dict(_by_file(windows, self.first_windows))
        placed = self.placed([self.files[owner].path for owner in by_owner], whereabouts)
        seconds, texts = np.zeros((2, len(windows))), np.full((3, len(windows)), None)
        for owner, rows in by_owner.items():
            file = self.files[owner]
            own = file.window_seconds()[:, windows[rows] - self.first_windows[owner]]
            seconds[:, rows] = own if times is None else times[rows].T
            texts[0, rows] = path_text(file.path)
            if opened := placed.get(file.path):
                texts[1, rows], texts[2, rows] = opened.site, opened.time_texts(seconds[0, rows])
        table = pd.DataFrame({"file": texts[0], "start": seconds[0], "end": seconds[1]})
        known = place_columns(list(placed.values()))
        return table.join(pd.DataFrame({"site": texts[1], "time": texts[2]})[known])

    def placed(self, paths: list[Path], whereabouts: Whereabouts) -> dict[Path, SurveyFile]:
        """These files with their sites and clocks. Only one of each other folder is opened."""
        candidates = [*(file.path for file in self.files), *paths]
        one_of_each = {os.path.dirname(path): path for path in candidates}
        wanted = list(dict.fromkeys([*paths, *one_of_each.values()]))
        files, _ = open_survey(self.found._replace(files=wanted), self.listening, whereabouts)
        return {file.typed: file for file in files}


def _by_file(numbers: np.ndarray, firsts: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each file that holds some of these windows or sounds, and where in ``numbers`` they are."""
    owners = np.searchsorted(firsts, numbers, side="right") - 1
    return ((int(owners[rows[0]]), rows) for rows in rows_by_unit(owners) if len(rows))


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    """As bytes, since numpy joins records field by field, and far more slowly."""
    kind = parts[0].dtype
    return np.concatenate([part.view((np.void, kind.itemsize)) for part in parts]).view(kind)


def collect(
    found: Found,
    describer: Describer,
    listening: Listening,
    *,
    store: PathLike | None,
    output: PathLike | None,
    where: Workers,
) -> Collection:
    """Describe what the store lacks. With an ``output``, an interrupted run resumes beside it."""
    scorer, skipped = SoundScorer(describer), dict[str, str]()
    with open_workspace(scorer, store, None if output is None else Path(output)) as workspace:
        index = SoundIndex(workspace.store, listening, record_type(describer.width_))
        indexed = index.find(found.files)
        if new := [path for path in found.files if path not in indexed]:
            files, skipped = open_files(new, listening, needs_one=not indexed)
            where = where._replace(last_run_died=workspace.last_run_died)
            failed = fill_store(files, scorer, workspace.store, where)
            added = index.add(files)
            causes = {
                path_text(path): f"damaged from {spans_text(file.damaged)}"
                for path, file in added.items()
                if file.damaged
            }
            lost = {name: f"{name}: {cause}." for name, cause in (causes | failed).items()}
            for reason in lost.values():
                log.warning("Skipped all or part of %s", reason)
            indexed |= {
                p: f for p, f in added.items() if len(f.records) or path_text(p) not in failed
            }
            skipped |= lost
        workspace.is_finished = True  # All that is done is in the store.
    if not indexed:
        raise MlspError(f"None of the files could be read. {next(iter(skipped.values()))}")
    if not any(len(file.records) for file in indexed.values()):
        raise MlspError(f"There is only silence in {some(indexed)}.")
    files_in_order = [indexed[path] for path in found.files if path in indexed]
    return Collection(files_in_order, skipped, found, listening)
