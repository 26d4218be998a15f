"""A network's classes, and which of them a user's names mean."""

from __future__ import annotations

import difflib
import functools
from dataclasses import dataclass
from pathlib import Path

from mlsp._plumbing.errors import MlspError
from mlsp.data.dataset import Dataset
from mlsp.data.names import name_key, tidy
from mlsp.data.problems import Problems
from mlsp.data.table import column_key, read_table
from mlsp.data.text import read_text

_TITLE_LINES, _LIKENESS = 50, 0.85
_SCIENTIFIC, _COMMON = ("scientific name", "sci name"), ("common name", "com name")


@dataclass(frozen=True)
class Classes:
    """In the order of the scores: each one's scientific or only name, and any other."""

    species: list[str]
    common_names: list[str]

    def find_all(self, name: str) -> list[int]:
        """The classes with this name, or with this line in one of BirdNET's lists."""
        scientific = name.partition("_")[0]
        spellings = (
            name,
            scientific if " " in scientific or name == f"{scientific}_{scientific}" else "",
        )
        return next(filter(None, (self._by_key.get(_key(each)) for each in spellings)), [])

    def find(self, *names: str) -> int | None:
        """The class of the first of these names that has one."""
        return next((number for name in names for number in self.find_all(name)), None)

    def nearest(self, name: str) -> list[str]:
        """The names that hold this one, or are spelt much like it."""
        names = {_key(each): each for each in (*self.species, *self.common_names) if each}
        holding = [key for key in names if f" {_key(name)} " in f" {key} "]
        nearest = holding or difflib.get_close_matches(_key(name), names, cutoff=_LIKENESS)
        return [names[key] for key in sorted(nearest, key=len)]

    @functools.cached_property
    def scientific(self) -> Classes:
        """The same, without the common names."""
        return Classes(self.species, [""] * len(self.species))

    def of_species(self, dataset: Dataset) -> dict[str, int]:
        """The class of each species that has one: by scientific name, or else by code or name."""
        found = {}
        for code in dataset.species:
            scientific = dataset.scientific_names.get(code, "")
            binomial = " ".join(scientific.split()[:2])  # Without a subspecies or an author.
            name = dataset.species_names.get(code, "")
            if (number := self.find(scientific, binomial, code, name)) is not None:
                found[code] = number
        by_code: dict[int, str] = {}
        for code in found:
            # Only a code that is wholly a name, as a song and a call may well be told apart.
            for own in self._by_key.get(_key(code), []):
                if by_code.setdefault(own, code) != code:
                    raise _two_names(dataset, by_code[own], code)
        return found

    @functools.cached_property
    def _by_key(self) -> dict[str, list[int]]:
        by_key: dict[str, list[int]] = {}
        for names in (self.species, self.common_names):
            for number, name in enumerate(names):
                if name:
                    by_key.setdefault(_key(name), []).append(number)
        return by_key


def read_classes(path: Path, count: int) -> Classes:
    """A table, or a line for each class, as ``name`` or ``Scientific name_Common name``."""
    lines = [] if path.suffix.lower() == ".xlsx" else read_text(path).splitlines()
    lines = [tidy(line) for line in lines if tidy(line)]
    if not lines or any(
        column_key(name) in column_key(" ".join(lines[:_TITLE_LINES])) for name in _SCIENTIFIC
    ):
        table = read_table(path, _SCIENTIFIC, Problems())
        scientific, common = (
            list(map(tidy, table.text(table.find(*names)))) for names in (_SCIENTIFIC, _COMMON)
        )
        species = [one or other for one, other in zip(scientific, common, strict=True)]
    else:
        species, common = _split(
            lines[1:] if len(lines) == count + 1 and _is_header(lines) else lines
        )
    if len(species) != count:
        raise MlspError(f"{path} names {len(species):,} classes, and the network has {count:,}.")
    first: dict[str, int] = {}
    for number, name in enumerate(species):
        if first.setdefault(name, number) != number:  # Each must have a column of its own.
            species[number] = f"{name} (class {number})"
    return Classes(species, common)


def _two_names(dataset: Dataset, one: str, other: str) -> MlspError:
    return MlspError(
        f"{dataset.path}: {one!r} and {other!r} are two names of one species, which would be "
        "learnt and scored as rivals. Use one of them throughout."
    )


def _is_header(lines: list[str]) -> bool:
    """Whether the first line is plainly no class. Perch's names the data that it was trained on."""
    words = ("species", "label", "labels", "class", "classes", "name", "names", "inat2024fsd50k")
    return column_key(lines[0]) in words


def _split(lines: list[str]) -> tuple[list[str], list[str]]:
    """Lines such as wren_song are one name, as few have a space before the mark."""
    parts = [line.partition("_") for line in lines]
    doubled_or_binomial = sum(" " in first or first == last for first, _, last in parts)
    if all(mark for _, mark, _ in parts) and 2 * doubled_or_binomial >= len(lines):
        return [first for first, _, _ in parts], [last for _, _, last in parts]
    return lines, [""] * len(lines)


def _key(name: str) -> str:
    return (
        name_key(name.replace("_", " ").replace("-", " ")).replace("grey", "gray").replace("'", "")
    )
