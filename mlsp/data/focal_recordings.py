"""BirdCLEF's training recordings, each made of one animal, and its lists of species."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlsp._plumbing.errors import MlspError, counted, some
from mlsp._plumbing.files import file_digest, stamp
from mlsp.audio.clip import Clip
from mlsp.audio.decode import find_audio
from mlsp.data.dataset import Item
from mlsp.data.keys import FILE, plain_id
from mlsp.data.label_set import LabelSet
from mlsp.data.names import find_path, name_key, portable_path, unify
from mlsp.data.positions import with_positions
from mlsp.data.problems import Problems
from mlsp.data.species import SpeciesList, parse_labels, species_list
from mlsp.data.table import Table, find_table, read_table
from mlsp.data.text import read_text

PRIMARY = "primary_label"
_TABLES = ("train_metadata", "train")
_NOBODY = ("", "unknown", "anonymous", "nan", "none")
# A rating is from 0.5 to 5, and 0 is none. A poor recording still shows the bird, so it stays.
_USUAL_RATING, _LEAST_WEIGHT, _BEST_RATING = 4, 0.5, 5


class Labelled(NamedTuple):
    """The recordings of one table. Groups and any sample weights are by id."""

    path: Path
    items: list[Item]
    label_sets: list[LabelSet]
    groups: dict[str, str]
    sample_weight: dict[str, float]


def read_focal(
    folder: Path, audio_folders: Sequence[str], listed: SpeciesList, problems: Problems
) -> Labelled:
    """A secondary label is unknown, as that species may be in any window or in none."""
    table = _focal_table(folder, problems)
    if table is None:
        raise MlspError(
            f"{folder} is laid out for BirdCLEF, but has no {' or '.join(_TABLES)}.csv."
        )
    audio = next(filter(None, (find_path(folder, name) for name in audio_folders)), None)
    if audio is None:
        raise MlspError(f"{folder} is laid out for BirdCLEF, but has no {audio_folders[0]} folder.")
    table.check_widths()
    if not table.rows or table.find(*FILE) is None:
        cause = "is no column named filename" if table.rows else "are no rows"
        raise MlspError(f"{table.path}: there {cause}.")
    files = [portable_path(cell) for cell in table.text(table.find(*FILE))]
    codes, known, items = _codes(table), set(map(name_key, listed.names)), []
    for row, (file, code) in enumerate(zip(files, codes, strict=True)):
        key = file if "/" in file else f"{code}/{file}"
        path = find_path(audio, key) or find_path(audio, file)
        if not code:
            table.error(row, f"{PRIMARY} is empty")
        elif listed.path and name_key(code) not in known:
            table.error(row, f"{code!r} is not in {listed.path.name}")
        if not (file and path and path.is_file()):
            table.error(row, f"there is no file {key!r} in {audio}")
            path = None
        items.append(Item(key, Clip(path) if path else None))
    table.check_unique([item.id for item in items], "recording")
    used = {item.clip.path for item in items if item.clip}
    if unused := [path for path in find_audio(audio)[0] if path not in used]:
        problems.warnings.append(
            f"{table.path} has no row for {counted(len(unused), 'file')}, which will not be "
            f"learnt from: {some(unused, 3)}."
        )
    cells = table.text(table.find("secondary_labels"))
    label_sets = [
        LabelSet((code,), more.present)
        for code, more in zip(codes, parse_labels(cells, SpeciesList(), table.error), strict=True)
    ]
    authors = [name_key(name) for name in table.text(table.find("author", "recordist"))]
    groups = {
        item.id: item.id if author in _NOBODY else f"by {author}"
        for item, author in zip(items, authors, strict=True)
    }
    by_rating = dict(zip(groups, _rated_weights(table), strict=False))
    return Labelled(table.path, with_positions(items, table), label_sets, groups, by_rating)


def copies_among(items: Sequence[Item]) -> dict[str, str]:
    """The first of each file's exact copies, which are often filed under other names."""
    by_size = defaultdict(list)
    for item in items:
        if item.clip and item.clip.path:
            by_size[stamp(item.clip.path)[0]].append((item.id, item.clip.path))
    alike = [pair for pairs in by_size.values() if len(pairs) > 1 for pair in pairs]
    firsts: dict[str, str] = {}
    originals = {key: firsts.setdefault(file_digest(path), key) for key, path in alike}
    return {key: original for key, original in originals.items() if key != original}


def read_taxonomy(folder: Path, problems: Problems) -> SpeciesList:
    """The species of ``taxonomy.csv``, or else those of the training table, with their names."""
    path = find_table(folder, "taxonomy", problems)
    table = read_table(path, (PRIMARY,), problems) if path else _focal_table(folder, Problems())
    if table is None:
        return SpeciesList()
    codes = _codes(table)
    if path:
        table.check_unique([name_key(code) for code in codes], "species")
    common, scientific = (table.text(table.find(n)) for n in ("common_name", "scientific_name"))
    return species_list(path, codes, common, scientific)


def read_scored_birds(folder: Path) -> tuple[Path | None, list[str]]:
    """The file of the only species that 2022 asks about, and those."""
    if (path := find_path(folder, "scored_birds.json")) is None:
        return None, []
    try:
        birds = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise MlspError(f"{path}, line {error.lineno}: {error.msg}.") from None
    if not (isinstance(birds, list) and all(isinstance(bird, str) for bird in birds)):
        raise MlspError(f"{path}: it must be a list of species' codes.")
    return path, list(dict.fromkeys(birds))


def _focal_table(folder: Path, problems: Problems) -> Table | None:
    path = next(filter(None, (find_table(folder, name, problems) for name in _TABLES)), None)
    return read_table(path, (PRIMARY,), problems) if path else None


def _codes(table: Table) -> list[str]:
    return unify([plain_id(cell) for cell in table.text(table.find(PRIMARY))])


def _rated_weights(table: Table) -> list[float]:
    """Empty if there are no ratings."""
    if (column := table.find("rating")) is None:
        return []
    ratings = table.numbers(column, blank=0)
    for row in np.flatnonzero((ratings < 0) | (ratings > _BEST_RATING)).tolist():
        table.error(row, f"rating is {ratings[row]:g}, not from 0 to {_BEST_RATING}")
    return list(np.where(ratings > 0, np.maximum(ratings / _USUAL_RATING, _LEAST_WEIGHT), 1))
