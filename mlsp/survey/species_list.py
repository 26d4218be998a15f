"""A user's list of the species to look for."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mlsp._plumbing.errors import MlspError, counted, some
from mlsp._plumbing.files import PathLike
from mlsp.data.table import Row, read_rows
from mlsp.inference.detector import Detector
from mlsp.networks.classes import Classes

log = logging.getLogger("mlsp")

SpeciesChoice = PathLike | Iterable[str]
_HEADER_WORDS = ("species", "name", "label", "code", "taxon", "list")
# As in "1. Song Thrush", "Song Thrush (Turdus philomelos)" and "Song Thrush - Turdus philomelos".
_BETWEEN_NAMES = re.compile(r"^(?:\d+[.)]|[-*\u2022]) |[()]| [-\u2013\u2014] ")
_MOST_NAMED, _MOST_HINTS = 20, 3


def species_file(species: SpeciesChoice | None) -> Path | None:
    """The list's file, if it is one."""
    return Path(species) if isinstance(species, str | os.PathLike) else None


def listed_species(model: Detector, species: SpeciesChoice) -> np.ndarray:
    """For each of the model's species, whether it is on the list."""
    classes = Classes(list(model.species["species"]), list(model.species["name"]))
    path, rows = species_file(species), _rows(species, classes)
    is_listed, unknown = np.zeros(len(classes.species), bool), []
    for line, cells in rows:
        found = _named_in(cells, classes)
        is_listed[found] = True
        is_header = not is_listed.any() and any(w in " ".join(cells).lower() for w in _HEADER_WORDS)
        if not (found or is_header or cells[0].startswith("#")):
            unknown.append((f"line {line}" if path else "", list(filter(None, cells))))
    names = [_with_hint(*each, classes) for each in unknown[:_MOST_NAMED]]
    shown = some(names + [""] * (len(unknown) - len(names)), _MOST_NAMED)
    where = path or "The list of species"
    if not is_listed.any():
        raise MlspError(f"{where} names no species that the model knows{shown and ': '}{shown}.")
    if unknown:
        amount = counted(len(unknown), "name")
        log.warning(
            "%s has %s that the model does not know, so cannot find: %s.", where, amount, shown
        )
    return is_listed


def _rows(species: SpeciesChoice, classes: Classes) -> list[Row]:
    """A row for each species."""

    def rank(rows: list[Row]) -> tuple[int, int]:
        return sum(classes.find(cell) is not None for _, cells in rows for cell in cells), 0

    if not isinstance(species, str | os.PathLike):
        return [(number, [str(name)]) for number, name in enumerate(species, 1)]
    rows = read_rows(Path(species), rank)[0]
    if len(rows) == 1 and len(rows[0][1]) > 2:  # A whole list on one line.
        return [(rows[0][0], [cell]) for cell in rows[0][1] if cell]
    return rows


def _named_in(cells: list[str], classes: Classes) -> list[int]:
    """By the first scientific name or code, as one common name can mean two birds."""
    names = [*cells, *(part for cell in cells for part in _BETWEEN_NAMES.split(cell))]
    binomials = [" ".join(name.split()[:2]) for name in names]  # Without a subspecies or an author.
    by_own_name = (classes.scientific.find_all(name) for name in names + binomials)
    by_any_name = (classes.find_all(name) for name in names)
    return next(filter(None, by_own_name), None) or next(filter(None, by_any_name), [])


def _with_hint(line: str, cells: list[str], classes: Classes) -> str:
    nearest = classes.nearest(cells[0]) if cells else []
    is_many = len(nearest) > _MOST_HINTS
    hint = f"one of {len(nearest)} such as {nearest[0]}" if is_many else " or ".join(nearest)
    notes = [line, f"perhaps {hint}" if nearest else ""]
    note = "; ".join(filter(None, notes))
    return ", ".join(cells) + (note and f" ({note})")
