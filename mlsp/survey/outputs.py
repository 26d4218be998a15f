"""Writing detections, file by file, as a table or in an annotation format."""

import functools
import logging
import os
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import pandas as pd

from mlsp._plumbing import cache, ledger
from mlsp._plumbing.errors import MlspError, counted, some
from mlsp._plumbing.files import PathLike, atomic, real_path
from mlsp._plumbing.plugin_files import blaming
from mlsp.data.annotation_files import unchecked_format
from mlsp.data.formats.base import AnnotationFormat
from mlsp.data.outputs import (
    DETECTIONS,
    FOLDER,
    check_outputs,
    check_suffix,
    check_writable,
    replacing,
)
from mlsp.data.writing import open_table
from mlsp.inference.finding import absolute, below
from mlsp.survey.detections import DetectionReader
from mlsp.survey.files import SurveyFile

log = logging.getLogger("mlsp")

TABLE_FORMAT = "csv"
_FRAMES_AT_ONCE = 64


class _KeptError(Exception):
    """A person's file is where a table would go."""


@dataclass
class Output:
    """Where detections go: a table, or with a ``form``, annotations. Those are one file if the path
    has the format's extension, and otherwise a folder with a file for each recording.

    ``kept`` gathers people's tables that were left alone, and ``unwritten`` each other failure.
    """

    path: Path
    form: AnnotationFormat | None
    force: bool
    kept: list[Path] = field(default_factory=list)
    unwritten: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, path: PathLike, format: str, force: bool) -> "Output":
        if (name := format.lower()) == TABLE_FORMAT:
            return cls(Path(path), None, force)
        kinds = {
            key.lower(): k for key, k in AnnotationFormat.registered().items() if k.can_write()
        }
        if name not in kinds:
            raise MlspError(
                f"The format must be {TABLE_FORMAT}, {' or '.join(kinds)}, not {format!r}."
            )
        return cls(Path(path), kinds[name](), force)

    @property
    def is_folder(self) -> bool:
        return self.form is not None and self.path.suffix.lower() != self.form.extension()

    @property
    def resume_name(self) -> Path:
        """What the folder of finished pieces is named after."""
        return self.path / "scan" if self.is_folder else self.path

    def check(self, inputs: list[Path]) -> None:
        """Refuse, before any audio is read, what could not be written."""
        if self.form is None:
            check_outputs({DETECTIONS: self.path}, inputs, force=self.force)
        elif self.is_folder:
            check_writable([self.resume_name.with_suffix(".lock")], [])
            if not self.path.is_dir():
                check_suffix(FOLDER, self.path)
        else:
            check_writable([self.path], inputs)
            if _is_a_persons(self.path):
                raise self._refusal()

    def check_fits(self, files: list[SurveyFile]) -> None:
        """Refuse one recording's file for many recordings."""
        is_one_file = self.form and not (self.is_folder or self.form.holds_many_recordings)
        if self.form and is_one_file and len(files) > 1:
            raise MlspError(
                f"A file in the format {self.form.name} covers one recording. "
                "Name a folder with -o."
            )

    def write(self, files: list[SurveyFile], base: Path, reader: DetectionReader) -> None:
        """Write every file atomically, holding little of it in memory."""
        if self.form is None:
            self._write_table(files, reader)
        elif not self.is_folder:
            try:
                self._write_annotations(self.path, files, reader)
            except _KeptError:
                raise self._refusal() from None
        else:
            for file, target in zip(files, self._targets(files, base), strict=True):
                self._write_beside_others(file, target, reader)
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

    def _write_table(self, files: list[SurveyFile], reader: DetectionReader) -> None:
        frames = (frame for file in files for frame in reader.frames(file))
        with (
            replacing(DETECTIONS, self.path, force=self.force) as partial,
            open_table(partial, self.path) as table,
        ):
            table.for_spreadsheet(pd.DataFrame(columns=reader.columns))
            while waiting := list(islice(frames, _FRAMES_AT_ONCE)):
                table.for_spreadsheet(pd.concat(waiting), header=False)

    def _targets(self, files: list[SurveyFile], base: Path) -> list[Path]:
        """Beside audio that lies in the output folder, or else in a mirror of the scanned tree."""
        assert self.form is not None
        real_output = real_path(self.path)

        @functools.cache
        def is_inside(folder: Path) -> bool:
            places = (real_path(place) for place in (folder, *folder.parents))
            return real_output in places or real_path(folder).is_relative_to(real_output)

        places = [
            file.typed
            if is_inside(absolute(file.typed).parent)
            else self.path / below(file.typed, base)
            for file in files
        ]
        twins = Counter(str(place.with_suffix("")).casefold() for place in places)
        stems = [
            p if twins[str(p.with_suffix("")).casefold()] > 1 else p.with_suffix("") for p in places
        ]
        return [stem.with_name(stem.name + self.form.suffix) for stem in stems]

    def _write_beside_others(self, file: SurveyFile, target: Path, reader: DetectionReader) -> None:
        """Write one table of many. Whatever happens to it, its recording is tallied."""
        frames = list(reader.frames(file))
        try:
            if reader.has_scores(file):  # An empty table would say that nothing is there.
                self._check_place(file, target)
                self._write_annotations(target, [file], reader, frames)
                if target.parent != file.typed.parent:
                    for line in _claims(file, target):
                        ledger.add(line, ledger.user_ledgers())
        except _KeptError:
            self.kept.append(target)
        except MlspError as error:
            self.unwritten[file.name] = str(error).removesuffix(".")

    def _check_place(self, file: SurveyFile, target: Path) -> None:
        """Recorders reuse names, so a scan of another site may have had this table's place."""
        if target.parent == file.typed.parent:
            if not target.parent.is_dir():
                raise MlspError("its folder has gone, so it has no table")
        elif os.path.exists(target):
            is_taken, is_ours = (
                ledger.holds(c, ledger.user_ledgers()) for c in _claims(file, target)
            )
            if is_taken and not is_ours and (not self.force or _is_a_persons(target)):
                raise MlspError(
                    f"{target} is the table of another recording with that name. "
                    "Scan the sites together, or give each a folder of its own"
                )

    def _write_annotations(
        self,
        target: Path,
        files: list[SurveyFile],
        reader: DetectionReader,
        frames: list[pd.DataFrame] | None = None,
    ) -> None:
        assert self.form is not None
        parts = (
            part
            for file in files
            for part in reader.events(file, reader.frames(file) if frames is None else frames)
        )
        with atomic(target) as partial:
            with blaming(self.form):
                self.form.write(partial, parts)
            if _is_a_persons(target):  # At the last moment, as it may just have been saved.
                raise _KeptError
            self.form.mark_unchecked(partial, target)


def _claims(file: SurveyFile, target: Path) -> tuple[str, str]:
    """Ledger lines that say that a place was written for some recording, and for this one."""
    return cache.digest(real_path(target)), cache.digest(real_path(target), file.path)


def _is_a_persons(path: Path) -> bool:
    return os.path.exists(path) and not unchecked_format(path)
