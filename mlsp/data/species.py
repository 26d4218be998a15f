"""Species lists, and turning typed labels into species."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from mlsp.data.names import fold, natural_order, spellings, tidy
from mlsp.data.problems import Problems
from mlsp.data.table import find_table, read_table
from mlsp.errors import suggestion

_CODE = ("code", "species code", "species", "label", "name", "common name")
_NAME = ("name", "common name", "species")
_SEPARATORS = re.compile("[,;|\n\uff0c\uff1b\u3001]")


@dataclass
class SpeciesList:
    """Species codes in order, with their names. It is empty when the data has no list."""

    names: dict[str, str] = field(default_factory=dict)
    path: Path | None = None

    def codes_by_key(self) -> dict[str, str]:
        """Each code by its own key, and by that of its name where no other code shares it."""
        codes_of = defaultdict(list)
        for code, name in self.names.items():
            codes_of[fold(name)].append(code)
        by_name = {name: codes[0] for name, codes in codes_of.items() if name and len(codes) == 1}
        return by_name | {fold(code): code for code in self.names}


def read_species_list(folder: Path, problems: Problems) -> SpeciesList:
    """The folder's ``species.csv``, if it has one."""
    path = find_table(folder, "species", problems)
    if path is None:
        return SpeciesList()
    table = read_table(path, _CODE, problems)
    codes = [tidy(code) for code in table.text(table.find(*_CODE))]
    table.check_unique([fold(code) for code in codes], "species")
    for row, code in enumerate(codes):
        if not code:
            table.error(row, "the species has no code")
    names = map(tidy, table.text(table.find(*_NAME)))
    return SpeciesList({code: name for code, name in zip(codes, names, strict=True) if code}, path)


def parse_labels(
    cells: Sequence[str],
    listed: SpeciesList,
    report: Callable[[int, str], None],
    *,
    spaces_separate: bool = True,
) -> tuple[list[list[str]], list[str]]:
    """Each cell's species, and all the species in order. ``report`` gets a row and its fault.

    Commas and semicolons always separate labels. With a species list, the longest listed name
    is taken at each word. Without one, spaces separate labels unless some cell uses another mark.
    """
    if listed.names:
        known = {_words(key): code for key, code in listed.codes_by_key().items()}
        return [_listed(cell, known, row, report) for row, cell in enumerate(cells)], list(
            listed.names
        )
    pieces = [[tidy(p) for p in _SEPARATORS.split(cell) if tidy(p)] for cell in cells]
    if spaces_separate and not uses_separator(cells):
        pieces = [tidy(cell).split() for cell in cells]
    commonest = spellings(name for names in pieces for name in names)
    label_sets = [[commonest[fold(name)] for name in names] for names in pieces]
    return label_sets, sorted(commonest.values(), key=natural_order)


def uses_separator(cells: Sequence[str]) -> bool:
    """Whether any cell separates labels by something other than spaces."""
    return any(_SEPARATORS.search(cell) for cell in cells)


def likely_split_names(label_sets: Sequence[Sequence[str]]) -> list[str]:
    """Neighbouring words of which one never occurs without the other beside it."""
    rows_of: dict[str | tuple[str, str], set[int]] = defaultdict(set)
    for row, names in enumerate(label_sets):
        keys: list[str | tuple[str, str]] = [*names, *pairwise(names)]
        for key in keys:
            rows_of[key].add(row)
    return [
        " ".join(pair)
        for pair, rows in rows_of.items()
        if isinstance(pair, tuple)
        and sum(rows == rows_of[word] for word in pair) >= (1 if len(rows) > 2 else 2)
    ]


def likely_joined_names(species: Sequence[str]) -> list[str]:
    """Names made wholly of other species' names."""
    alone = {fold(name) for name in species}
    return [name for name in species if " " in name and set(fold(name).split()) <= alone]


def _words(text: str) -> tuple[str, ...]:
    """The words, with each separator as a comma of its own."""
    return tuple(tidy(_SEPARATORS.sub(" , ", text)).split())


def _listed(
    cell: str, known: dict[tuple[str, ...], str], row: int, report: Callable[[int, str], None]
) -> list[str]:
    typed, words = _words(cell), _words(fold(cell.replace("\n", ",")))
    codes, at = [], 0
    while at < len(words):
        end = next((end for end in range(len(words), at, -1) if words[at:end] in known), None)
        if end:
            codes.append(known[words[at:end]])
        elif words[at] != ",":
            end = (*words, ",").index(",", at)
            unknown = " ".join(typed[at:end])
            hint = suggestion(unknown, known.values()).removesuffix(".")
            report(row, f"{unknown!r} is not in the species list. {hint}")
        at = end or at + 1
    return codes
