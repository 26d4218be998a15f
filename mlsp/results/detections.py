"""A table that ``scan``, ``search`` or ``discover`` wrote, with its record and its audio."""

from __future__ import annotations

import contextlib
import logging
import operator
import os
from collections import defaultdict
from functools import cached_property
from itertools import takewhile
from pathlib import Path, PurePosixPath

import numpy as np

from mlsp._plumbing.errors import MlspError, counted, some, suggestion
from mlsp._plumbing.files import PathLike, real_path, record_path, sampled_digest
from mlsp.data.calibrations import Thresholds, read_thresholds, usual_calibration_file
from mlsp.data.events import ALL_CHANNELS, BOX_COLUMNS
from mlsp.data.names import find_path, name_key, portable_path
from mlsp.data.scan_record import ScanFacts
from mlsp.data.species import SpeciesList
from mlsp.results.table_reading import read_rows

log = logging.getLogger("mlsp")

_FILES_TRIED = 20


class Detections:
    """``file``, ``kind`` and ``place`` are each row's in ``files``, ``species`` and ``sites``.

    With a record, ``files`` also has those in which nothing was found.
    """

    def __init__(
        self,
        path: PathLike,
        *,
        record: PathLike | None = None,
        audio: PathLike | None = None,
        channel: int | None = None,
    ) -> None:
        self.path = Path(path)
        self.rows, self.marked_table = read_rows(self.path)
        self.files, self.species, self.sites = (
            list(self.rows[name].cat.categories) for name in ("file", "species", "site")
        )
        self.file, self.kind, self.place = (
            self.rows[name].cat.codes.to_numpy(np.int64) for name in ("file", "species", "site")
        )
        self.start, self.end, self.low_hz, self.high_hz, self.score = (
            self.rows[name].to_numpy() for name in (*BOX_COLUMNS, "score")
        )
        self.record_path = Path(record) if record else record_path(self.path)
        has_record = record or self.record_path.is_file()
        self.record = ScanFacts.read(self.record_path) if has_record else None
        scanned = self.record.files if self.record else []
        self._scanned = {portable_path(file.name): file for file in scanned}
        if self.record:
            self._check_against(self.record)
        else:
            self.refuse_if_empty()
        self.files += sorted(self._scanned.keys() - set(self.files))
        self.channel = channel or (self.record and self.record.channel) or ALL_CHANNELS
        self._located: dict[int, Path] = {}
        self._base, self._dropped, self.has_audio = self._whereabouts(audio)

    def __len__(self) -> int:
        return len(self.rows)

    def refuse_if_empty(self) -> None:
        if not len(self):
            raise MlspError(
                f"{self.path} has no detections. To see what came closest, scan with a lower "
                "--min-score."
            )

    def inputs(self) -> list[Path]:
        return [self.path, self.record_path]

    def audio(self, file: int) -> Path:
        """Where a file should be."""
        if file not in self._located:
            self._located[file] = _under(self._base, self.files[file], self._dropped)
        return self._located[file]

    def digest(self, file: int) -> str:
        """What the file is known by if it moves. The letter keeps it text in a spreadsheet."""
        with contextlib.suppress(MlspError):
            scanned = self._scanned.get(self.files[file])
            whole = scanned.audio if scanned else sampled_digest(self.audio(file))
            return f"a{whole[:15]}"
        return ""

    def number_of_file(self, path: Path, digest: str) -> int | None:
        """The file at this place, or else the only one with this name and content."""
        alike = self._files_by_name.get(name_key(path.name), [])
        for spelling in (Path, real_path):  # Following links is slow, and seldom needed.
            wanted = spelling(path)
            for number in alike:
                if spelling(self.audio(number)) == wanted:
                    return number
        copies = [number for number in alike if digest and self.digest(number) == digest]
        return copies[0] if len(copies) == 1 else None

    def usual_calibration(self) -> Thresholds | None:
        """The one that ``calibrate`` left beside the table, unless it is an earlier scan's."""
        if not (path := usual_calibration_file(self.path)).is_file():
            return None
        thresholds = read_thresholds(path)
        if self.record and not thresholds.are_for(self.record.scores_digest):
            log.warning("%s is for an earlier scan's scores, and is not used.", path)
            return None
        return thresholds

    def is_in_a_copy(self) -> np.ndarray:
        """For each row, whether its file is a second copy, which is neither offered nor counted."""
        copies = {name for name, file in self._scanned.items() if file.is_copy}
        return np.array([name in copies for name in self.files], bool)[self.file]

    def scan_thresholds(self) -> np.ndarray:
        """For each species. It is infinite if the scan had none, or left no record."""
        known = self.record.thresholds if self.record else {}
        return np.array([known.get(name, np.inf) for name in self.species])

    def code_of(self, name: str, common_name: str = "") -> str:
        """What the table calls a species of either name. Any other keeps its own."""
        codes = self._codes_by_name
        return codes.get(name_key(name)) or codes.get(name_key(common_name), name)

    def own_common_name(self, code: str) -> str:
        """It is empty if classes share it, as a bird's song and its call may."""
        name = self.names.get(code, "")
        return name if self.code_of(name) == code else ""

    def number_of_species(self, name: str) -> int:
        """By its name or its common name."""
        if (number := self.kind_of.get(name_key(self.code_of(name)))) is None:
            hint = suggestion(name, filter(None, [*self.species, *self.common_names]))
            raise MlspError(f"{self.path} has no species {name!r}. {hint}")
        return number

    @cached_property
    def kind_of(self) -> dict[str, int]:
        """Each species' number, by the key of its name."""
        return {name_key(name): number for number, name in enumerate(self.species)}

    @cached_property
    def common_names(self) -> list[str]:
        """For each species. It is empty where none is known."""
        column, last = self.rows["common_name"].cat, np.zeros(len(self.species), int)
        last[self.kind] = column.codes
        known = self.record.names if self.record else {}
        names = zip(self.species, column.categories[last], strict=True)
        return [name or known.get(species, "") for species, name in names]

    @cached_property
    def place_of_file(self) -> np.ndarray:
        """The number of each file's site, or -1 for a file with no rows."""
        places = np.full(len(self.files), -1)
        places[self.file] = self.place
        return places

    def by_species(self, rows: np.ndarray) -> list[np.ndarray]:
        """Some rows, split by their species, in order within each."""
        kinds = self.kind[rows].astype(np.min_scalar_type(len(self.species)))
        counts = np.bincount(kinds, minlength=len(self.species))
        return np.split(rows[np.argsort(kinds, kind="stable")], counts.cumsum())[:-1]

    @cached_property
    def best_first(self) -> np.ndarray:
        """All the rows, from the highest score down."""
        return np.argsort(-self.score)

    @cached_property
    def names(self) -> dict[str, str]:
        """The common name of every species that has one, of the table or of its model."""
        own = zip(self.species, self.common_names, strict=True)
        return (self.record.names if self.record else {}) | {
            code: name for code, name in own if name
        }

    @cached_property
    def _codes_by_name(self) -> dict[str, str]:
        species = [*self.species, *(self.record.thresholds if self.record else ())]
        return SpeciesList(dict.fromkeys(species, "") | self.names).codes_by_key()

    @cached_property
    def _files_by_name(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for number, name in enumerate(self.files):
            found[name_key(name.rpartition("/")[2])].append(number)
        return found

    def _check_against(self, record: ScanFacts) -> None:
        if strangers := [name for name in self.files if name not in self._scanned]:
            raise MlspError(
                f"{self.path} has files that its record, {self.record_path}, lacks: "
                f"{some(strangers, 2)}. Scan all the audio in one command, or delete the record."
            )
        if record.rows != len(self):
            log.warning(
                "%s has %s, and its scan wrote %s. Any that were deleted count as not detected.",
                self.path,
                counted(len(self), "row"),
                f"{record.rows:,}",
            )

    def _whereabouts(self, audio: PathLike | None) -> tuple[Path, int, bool]:
        """A folder, how many parts of each name to drop below it, and whether audio is there.

        Only folders that all the names share are dropped, as recorders reuse their files' names.
        """
        beside = real_path(self.path).parent
        options = [(beside / self.record.folder, 0)] if self.record else []
        options += [(beside, 0), (Path(), 0)]
        if audio is not None:
            if not os.path.isdir(audio):
                raise MlspError(f"{audio} is not a folder.")
            ends = [PurePosixPath(name).parent.parts for name in (min(self.files), max(self.files))]
            shared = len(list(takewhile(bool, map(operator.eq, *ends))))
            options = [(Path(audio), dropped) for dropped in range(shared, -1, -1)]
        tried = self.files[:: max(len(self.files) // _FILES_TRIED, 1)]
        hits = [sum(_under(base, n, drop).is_file() for n in tried) for base, drop in options]
        return *options[int(np.argmax(hits))], any(hits)


def _under(base: Path, name: str, dropped: int) -> Path:
    relative = "/".join(PurePosixPath(name).parts[dropped:]) if dropped else name
    return Path(os.path.abspath(find_path(base, relative) or base / relative))
