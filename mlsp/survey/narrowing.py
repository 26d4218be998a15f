"""Which of a model's species a scan looks for in each file: those listed, or those in range."""

from __future__ import annotations

import datetime
import functools
import logging
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlsp._plumbing.errors import MlspError, some
from mlsp.inference.detector import Detector
from mlsp.inference.pretrained import NetworkModel
from mlsp.networks.ranges import RangeModel, week_of
from mlsp.survey.deployments import parse_day
from mlsp.survey.files import SurveyFile
from mlsp.survey.species_list import SpeciesChoice, listed_species

log = logging.getLogger("mlsp")

_USUAL_OCCURRENCE = 0.03  # The makers' own default.
_FAR_DEGREES = 2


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
        self.listed = None if species is None else listed_species(model, species)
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
            self._in_range[key] = self._range_model.occurrence(*key) >= self._least()
        return np.asarray(wanted & self._in_range[key])

    def announce(self, files: Sequence[SurveyFile]) -> str:
        """Say what a network will look for, or refuse a scan that would look for nothing."""
        if not isinstance(self.model, NetworkModel):
            return ""
        is_ranged = self.uses_range and self._check_positions(files)
        if not any(self.wanted(file).any() for file in files):
            raise MlspError(
                "None of the species is in range. Check the position, whose longitude is negative "
                "in the west, or lower --min-occurrence."
            )
        placed = [file for file in files if not is_ranged or self._position(file)]
        sought = int(functools.reduce(np.logical_or, map(self.wanted, placed)).sum())
        line = f"{self.model.name} looks for {sought:,} of its {len(self.model.species):,} classes"
        if is_ranged:
            place = (
                "{:g}, {:g}".format(*self.given.position) if self.given.position else "each site"
            )
            day = f" on {self.given.day:%Y-%m-%d}" if self.given.day else ""
            line += f", by a range score of {self._least():g} at {place}{day}"
            if len(placed) < len(files):
                line += ". Files with no position are not narrowed"
            self._warn_of_listed_strays(files)
        elif self.ranges and self.uses_range:
            line += (
                ". With --latitude and --longitude, or --species, far fewer detections are false"
            )
        log.info("%s.", line)
        return f"{line}."

    def _check_positions(self, files: Sequence[SurveyFile]) -> bool:
        """Whether the range model narrows any file."""
        unplaced = [file.name for file in files if not self._position(file)]
        if len(unplaced) == len(files):
            if self.given.is_asked_for():
                raise MlspError(
                    "The range model needs a position. Give --latitude and --longitude."
                )
            return False
        if not self.ranges:
            log.warning("%s So positions do not narrow its species.", self._lack_of_ranges())
        elif unplaced:
            log.warning("With no position, so not narrowed by range: %s.", some(unplaced, 4))
        if given := self.given.position:
            rows = (file.deployment for file in files if file.deployment)
            far = {
                r.where for r in rows if r.position and math.dist(r.position, given) > _FAR_DEGREES
            }
            if far:
                places = some(sorted(far), 2)
                log.warning(
                    "--latitude and --longitude overrule a far-off position in: %s.", places
                )
        return bool(self.ranges)

    def _warn_of_listed_strays(self, files: Sequence[SurveyFile]) -> None:
        if self.listed is not None:
            is_stray = self.listed & ~functools.reduce(np.logical_and, map(self.wanted, files))
            if is_stray.any():
                names = some(self.model.species["species"][is_stray])
                log.warning("Listed, but not looked for where they are out of range: %s.", names)

    def _least(self) -> float:
        return self.given.min_occurrence or _USUAL_OCCURRENCE

    def _position(self, file: SurveyFile) -> tuple[float, float] | None:
        return self.given.position or (file.deployment.position if file.deployment else None)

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
        return (
            "Only a scan with BirdNET 2.4 itself has a range model. For this one, list --species."
        )
