"""Writing detections, file by file, as a table, Raven tables or Audacity tracks."""

import functools
import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Literal

import pandas as pd

from mlsp import cache, ledger
from mlsp.data import audacity, raven
from mlsp.data.annotation_formats import unchecked_format
from mlsp.data.events import ALL_CHANNELS, Event, Events
from mlsp.data.outputs import (
    DETECTIONS,
    FOLDER,
    check_outputs,
    check_suffix,
    check_writable,
    replacing,
)
from mlsp.data.writing import open_table
from mlsp.errors import MlspError, counted, some
from mlsp.files import atomic, real_path
from mlsp.survey.detections import DetectionReader
from mlsp.survey.plan import Source
from mlsp.survey.sources import absolute, below

log = logging.getLogger("mlsp")

Format = Literal["csv", "raven", "audacity"]
_SUFFIXES = {"raven": raven.SUFFIX, "audacity": audacity.SUFFIX}
_FRAMES_AT_ONCE = 64
_NOT_SCANNED = "unknown (not scanned)"


class _KeptError(Exception):
    """A person's file is where a table would go."""


@dataclass
class Output:
    """Where detections go. Raven and Audacity output is one file if it is named ``.txt``, or else
    a folder with a file for each recording.

    ``kept`` gathers people's tables that were left alone, and ``unwritten`` each other failure.
    """

    path: Path
    form: Format
    force: bool
    kept: list[Path] = field(default_factory=list)
    unwritten: dict[str, str] = field(default_factory=dict)

    @property
    def is_folder(self) -> bool:
        return self.form != "csv" and self.path.suffix.lower() != ".txt"

    @property
    def resume_name(self) -> Path:
        """What the folder of finished pieces is named after."""
        return self.path / "scan" if self.is_folder else self.path

    def check(self, inputs: list[Path]) -> None:
        """Refuse, before any audio is read, what could not be written."""
        if self.form not in ("csv", *_SUFFIXES):
            raise MlspError(f"The format must be csv, raven or audacity, not {self.form!r}.")
        if self.form == "csv":
            check_outputs({DETECTIONS: self.path}, inputs, force=self.force)
        elif self.is_folder:
            check_writable([self.resume_name.with_suffix(".lock")], [])
            if not self.path.is_dir():
                check_suffix(FOLDER, self.path)
        else:
            check_writable([self.path], inputs)
            if _is_a_persons(self.path):
                raise self._refusal()

    def check_fits(self, sources: list[Source]) -> None:
        """Refuse one track for many recordings."""
        if self.form == "audacity" and not self.is_folder and len(sources) > 1:
            raise MlspError("An Audacity track covers one recording. Name a folder with -o.")

    def write(self, sources: list[Source], base: Path, reader: DetectionReader) -> None:
        """Write every file atomically, holding little of it in memory."""
        if self.form == "csv":
            self._write_table(sources, reader)
        elif not self.is_folder:
            try:
                self._write_annotations(self.path, sources, reader)
            except _KeptError:
                raise self._refusal() from None
        else:
            for source, target in zip(sources, self._targets(sources, base), strict=True):
                self._write_beside_others(source, target, reader)
            if self.kept:
                log.warning(
                    "Kept %s that someone has changed or made: %s.",
                    counted(len(self.kept), "table"),
                    some(self.kept, 4),
                )

    def _refusal(self) -> MlspError:
        return MlspError(
            f"{self.path} exists, and may hold corrections, so it is never replaced. "
            "Choose another name."
        )

    def _write_table(self, sources: list[Source], reader: DetectionReader) -> None:
        frames = (frame for source in sources for frame in reader.frames(source))
        with (
            replacing(DETECTIONS, self.path, force=self.force) as partial,
            open_table(partial, self.path) as table,
        ):
            table.for_spreadsheet(pd.DataFrame(columns=reader.columns))
            while waiting := list(islice(frames, _FRAMES_AT_ONCE)):
                table.for_spreadsheet(pd.concat(waiting), header=False)

    def _targets(self, sources: list[Source], base: Path) -> list[Path]:
        """Beside audio that lies in the output folder, or else in a mirror of the scanned tree."""
        real_output = real_path(self.path)

        @functools.cache
        def is_inside(folder: Path) -> bool:
            places = (real_path(place) for place in (folder, *folder.parents))
            return real_output in places or real_path(folder).is_relative_to(real_output)

        places = [
            source.typed
            if is_inside(absolute(source.typed).parent)
            else self.path / below(source.typed, base)
            for source in sources
        ]
        twins = Counter(str(place.with_suffix("")).casefold() for place in places)
        stems = [
            p if twins[str(p.with_suffix("")).casefold()] > 1 else p.with_suffix("") for p in places
        ]
        return [stem.with_name(stem.name + _SUFFIXES[self.form]) for stem in stems]

    def _write_beside_others(self, source: Source, target: Path, reader: DetectionReader) -> None:
        """Write one table of many. Whatever happens to it, its recording is tallied."""
        frames = list(reader.frames(source))
        try:
            if reader.has_scores(source):  # An empty table would say that nothing is there.
                self._check_place(source, target)
                self._write_annotations(target, [source], reader, frames)
                if target.parent != source.typed.parent:
                    for line in _claims(source, target):
                        ledger.add(line, ledger.user_ledgers())
        except _KeptError:
            self.kept.append(target)
        except MlspError as error:
            self.unwritten[source.name] = str(error).removesuffix(".")

    def _check_place(self, source: Source, target: Path) -> None:
        """Recorders reuse names, so a scan of another site may have had this table's place."""
        if target.parent == source.typed.parent:
            if not target.parent.is_dir():
                raise MlspError("its folder has gone, so it has no table")
        elif os.path.exists(target):
            is_taken, is_ours = (
                ledger.holds(c, ledger.user_ledgers()) for c in _claims(source, target)
            )
            if is_taken and not is_ours and (not self.force or _is_a_persons(target)):
                raise MlspError(
                    f"{target} is the table of another recording with that name. "
                    "Scan the sites together, or give each a folder of its own"
                )

    def _write_annotations(
        self,
        target: Path,
        sources: list[Source],
        reader: DetectionReader,
        frames: list[pd.DataFrame] | None = None,
    ) -> None:
        def recordings() -> Iterator[tuple[Events, float, int]]:
            elapsed = 0.0
            for source in sources:
                found = reader.frames(source) if frames is None else frames
                for events in _events(source, found, reader):
                    yield events, elapsed, source.info.channels
                elapsed += source.info.seconds

        with atomic(target) as partial:
            if self.form == "raven":
                raven.write(partial, recordings())
            else:
                audacity.write(partial, (events for events, _, _ in recordings()))
            if _is_a_persons(target):  # At the last moment, as it may just have been saved.
                raise _KeptError
            if self.form == "audacity":
                audacity.enter_as_unchecked(partial, target)


def _claims(source: Source, target: Path) -> tuple[str, str]:
    """Ledger lines that say that a place was written for some recording, and for this one."""
    return cache.digest(real_path(target)), cache.digest(real_path(target), source.path)


def _is_a_persons(path: Path) -> bool:
    return os.path.exists(path) and not unchecked_format(path)


def _events(
    source: Source, frames: Iterable[pd.DataFrame], reader: DetectionReader
) -> Iterator[Events]:
    """A file's detections, and then a box on any part of it that was not scanned."""
    channel, top_hz = source.listening.channel or ALL_CHANNELS, source.info.sample_rate / 2
    whole_band = Event(source.path, 0, 0, _NOT_SCANNED, "", channel, 0, top_hz, 0)
    for frame in frames:
        rows = frame[["start", "end", "species", "score"]].itertuples(index=False)
        found = (whole_band._replace(start=a, end=b, label=name, score=s) for a, b, name, s in rows)
        yield Events.of(found, [source.path])
    gaps = reader.unscanned.get(source.name, [])
    yield Events.of(
        (whole_band._replace(start=start, end=end) for start, end in gaps), [source.path]
    )
