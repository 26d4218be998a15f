"""Which of a model's species a scan looks for in each file: those listed, or those in range."""

from __future__ import annotations

import datetime
import functools
import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlsp._plumbing.errors import MlspError, counted, some, suggestion
from mlsp._plumbing.files import PathLike
from mlsp.data.table import Row, read_rows
from mlsp.inference.detector import Detector
from mlsp.inference.pretrained import NetworkModel
from mlsp.networks.classes import Classes
from mlsp.networks.ranges import RangeModel, week_of
from mlsp.survey.deployments import parse_day
from mlsp.survey.files import SurveyFile

log = logging.getLogger("mlsp")

SpeciesChoice = PathLike | Iterable[str]
_USUAL_OCCURRENCE = 0.03  # The makers' own default.
_HEADER_WORDS = ("species", "name", "label", "code", "taxon", "list")


class Range(NamedTuple):
    """What a caller said of where and when all the audio was recorded."""

    position: tuple[float, float] | None
    day: datetime.date | None
    min_occurrence: float | None

    @classmethod
    def of(
        cls,
        latitude: float | None,
        longitude: float | None,
        date: datetime.date | str | None,
        min_occurrence: float | None,
    ) -> Range:
        if (latitude is None) != (longitude is None):
            raise MlspError("Give both a latitude and a longitude, or neither.")
        position = None if latitude is None or longitude is None else (latitude, longitude)
        if position and not (abs(position[0]) <= 90 and abs(position[1]) <= 180):
            raise MlspError("A latitude is from -90 to 90, and a longitude from -180 to 180.")
        if min_occurrence is not None and not 0 <= min_occurrence <= 1:
            raise MlspError("min_occurrence must be from 0 to 1.")
        return cls(position, parse_day(date) if isinstance(date, str) else date, min_occurrence)

    def is_asked_for(self) -> bool:
        return bool(self.position or self.day or self.min_occurrence)


class Narrowing:
    """``listed`` marks the species that were asked for by name, if any were."""

    def __init__(self, model: Detector, species: SpeciesChoice | None, given: Range) -> None:
        self.model, self.given = model, given
        self.listed = None if species is None else _listed(model, species)
        self.ranges = model.located.ranges if isinstance(model, NetworkModel) else None
        if given.is_asked_for() and not self.ranges:
            raise MlspError(self._lack_of_ranges())
        # A list may name rarities on purpose, so a table's positions do not narrow it unasked.
        is_unwanted = self.listed is not None and not given.is_asked_for()
        self.uses_range = not (is_unwanted or given.min_occurrence == 0)
        self._in_range: dict[tuple[float, float, int], np.ndarray] = {}

    def wanted(self, file: SurveyFile) -> np.ndarray:
        """For each species, whether to look for it in a file."""
        wanted = np.ones(len(self.model.species), bool) if self.listed is None else self.listed
        if not (self.ranges and self.uses_range and (position := self._position(file))):
            return wanted
        key = (*position, week_of(self.given.day or file.clock))
        if key not in self._in_range:
            least = self.given.min_occurrence or _USUAL_OCCURRENCE
            self._in_range[key] = self._range_model.occurrence(*key) >= least
        return np.asarray(wanted & self._in_range[key])

    def announce(self, files: Sequence[SurveyFile]) -> str:
        """Say what will be looked for, or refuse a scan that would look for nothing."""
        if not isinstance(self.model, NetworkModel):
            return ""
        unplaced = [file.name for file in files if not self._position(file)]
        if self.given.is_asked_for() and len(unplaced) == len(files):
            raise MlspError("The range model needs a position. Give --latitude and --longitude.")
        if self.uses_range and len(unplaced) < len(files):
            if not self.ranges:
                log.warning("%s So positions do not narrow its species.", self._lack_of_ranges())
            elif unplaced:
                log.warning("With no position, so not narrowed by range: %s.", some(unplaced, 4))
        sought = int(functools.reduce(np.logical_or, map(self.wanted, files)).sum())
        if not sought:
            raise MlspError("None of the species is in range there. Lower --min-occurrence.")
        line = f"{self.model.name} looks for {sought:,} of its {len(self.model.species):,} classes."
        if sought == len(self.model.species) and self.ranges and self.uses_range:
            line += (
                " With --latitude and --longitude, or --species, far fewer detections are false."
            )
        log.info("%s", line)
        return line

    def _position(self, file: SurveyFile) -> tuple[float, float] | None:
        row = file.deployment
        is_placed = row and not np.isnan(row.latitude + row.longitude)
        return self.given.position or ((row.latitude, row.longitude) if row and is_placed else None)

    @functools.cached_property
    def _range_model(self) -> RangeModel:
        assert self.ranges is not None
        return RangeModel(self.ranges, len(self.model.species))

    def _lack_of_ranges(self) -> str:
        located = self.model.located if isinstance(self.model, NetworkModel) else None
        if located and located.known and located.known.ranges:
            return (
                f"The range model, {located.known.ranges[0]}, does not lie beside {located.path}."
            )
        return "Only BirdNET 2.4 has a range model. For any other model, list its --species."


def species_file(species: SpeciesChoice | None) -> Path | None:
    """The list's file, if it is one."""
    return Path(species) if isinstance(species, str | os.PathLike) else None


def _listed(model: Detector, species: SpeciesChoice) -> np.ndarray:
    """A row names the species that any of its cells does."""
    classes = Classes(list(model.species["species"]), list(model.species["name"]))

    def rank(rows: list[Row]) -> tuple[int, int]:
        return sum(classes.find(cell) is not None for _, cells in rows for cell in cells), 0

    path = species_file(species)
    if isinstance(species, str | os.PathLike):
        rows = read_rows(Path(species), rank)[0]
    else:
        rows = [(number, [str(name)]) for number, name in enumerate(species, 1)]
    is_listed, unknown = np.zeros(len(classes.species), bool), []
    for line, cells in rows:
        found = [number for cell in cells for number in classes.find_all(cell)]
        is_listed[found] = True
        is_header = not is_listed.any() and any(w in " ".join(cells).lower() for w in _HEADER_WORDS)
        if not (found or is_header or cells[0].startswith("#")):
            unknown.append((line, ", ".join(filter(None, cells))))
    where = str(path) if path else "The list of species"
    if not is_listed.any():
        hint = (
            suggestion(unknown[0][1], [*classes.species, *classes.common_names]) if unknown else ""
        )
        hint = hint if hint.endswith("?") else ""
        raise MlspError(f"{where} names no species that the model knows. {hint}".strip())
    if unknown:
        names = (f"{name} (line {line})" if path else name for line, name in unknown)
        log.warning(
            "%s has %s that the model does not know, so cannot find: %s.",
            *(where, counted(len(unknown), "name"), some(names, 20)),
        )
    return is_listed
