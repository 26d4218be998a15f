"""The plain layout: ``labels.csv``, with an optional ``species.csv``."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mlsp.audio.clip import Clip
from mlsp.audio.decode import probe
from mlsp.data import keys as key_columns
from mlsp.data.dataset import Dataset, Item, MaskFile, label_frame
from mlsp.data.names import find_path, fold, natural_order, portable_path, unify
from mlsp.data.problems import Problems
from mlsp.data.species import (
    SpeciesList,
    likely_joined_names,
    likely_split_names,
    parse_labels,
    read_species_list,
    uses_separator,
)
from mlsp.data.supplemental import add_supplemental, has_supplemental
from mlsp.data.table import Table, column_key, read_table
from mlsp.data.writing import write_exact
from mlsp.errors import MlspError, some

HIDDEN = "?"
_LABELS = ("labels", "label", "species")
_OTHER = (*key_columns.KEY_COLUMNS, *key_columns.START, *key_columns.END, "site", "fold", "group")
_PRESENT = {"1", "1.0", "1,0", "true", "yes", "x"}
_ABSENT = {"0", "0.0", "0,0", "false", "no", ""}

LabelSets = list[list[str] | None]


def read_plain(path: Path, problems: Problems) -> Dataset:
    """Read a labels table and the folder around it."""
    folder = path.parent
    table = read_table(path, (*key_columns.KEY_COLUMNS, *_LABELS), problems)
    choices = key_columns.key_choices(table)
    if not choices or not table.rows:
        raise MlspError(f"{path}: there {'are no rows' if choices else 'is no column named file'}.")
    keys = choices[0]
    table.check_unique(keys.ids, "recording")
    for row, cell in enumerate(table.text(keys.columns[0])):
        if not cell:
            table.error(row, f"{table.header[keys.columns[0]]} is empty")
    listed = SpeciesList()
    with problems.collect():
        listed = read_species_list(folder, problems)
    if (column := table.find(*_LABELS)) is not None:
        label_sets, species = _labels_from_text(table, column, listed)
    else:
        label_sets, species = _labels_from_columns(table, listed)
    labels = label_frame(keys.ids, label_sets, species)
    clips = _clips(table, folder)
    sites = unify(table.text(table.find("site")))
    if both := sorted({fold(site) for site in sites} & {fold(code) for code in species}):
        problems.warnings.append(
            f"{path}: {some(both)} is both a site and a species. Are quotes missing around labels?"
        )
    items = [
        Item(key, clip, site or None, mask=_mask(folder, clip) if clip else None)
        for key, clip, site in zip(keys.ids, clips, sites, strict=True)
    ]
    dataset = Dataset(
        folder, "plain", items, labels, keys.frame, listed.names,
        folds=_folds(table, keys.ids, label_sets),
        groups=_groups(table, keys.ids),
        sources=[path, *([listed.path] if listed.path else [])],
    )  # fmt: skip
    numbers = table.text(table.find("rec_id", "id"))
    return add_supplemental(dataset, numbers, problems)


def write_plain(dataset: Dataset, folder: Path, extra: dict[str, list[str]]) -> None:
    """Write ``labels.csv``, with any ``extra`` columns, and ``species.csv``."""
    frame = dataset.keys.assign(**extra)
    separator = "; " if any(" " in code for code in dataset.species) else " "
    codes = np.array(dataset.species)
    text = [separator.join(codes[present]) for present in dataset.labels.to_numpy()]
    frame["labels"] = pd.Series(text, dataset.labels.index).reindex(frame.index, fill_value=HIDDEN)
    if any(item.site for item in dataset.items):
        frame["site"] = [item.site for item in dataset.items]
    for name, column in (("fold", dataset.folds), ("group", dataset.groups)):
        if column is not None:
            frame[name] = column
    write_exact(frame, folder / "labels.csv")
    names = [dataset.species_names.get(code, "") for code in dataset.species]
    write_exact(pd.DataFrame({"code": dataset.species, "name": names}), folder / "species.csv")


def _labels_from_text(
    table: Table, column: int, listed: SpeciesList
) -> tuple[LabelSets, list[str]]:
    if column == len(table.header) - 1 and table.delimiter in ",;":
        # Typed by hand, labels in the last column may be separated as the cells are.
        cells = [",".join(row[column:]) for row in table.rows]
    else:
        table.check_widths()
        cells = table.text(column)
    hidden = [fold(cell) in (HIDDEN, "\uff1f") for cell in cells]
    cells = ["" if hide else cell for cell, hide in zip(cells, hidden, strict=True)]
    label_sets, species = parse_labels(cells, listed, table.error)
    for row, names in enumerate(label_sets):
        if HIDDEN in names:
            table.error(row, f"{HIDDEN!r} hides a whole row, so it cannot stand beside a label")
    if not listed.names:
        separated = uses_separator(cells)
        doubtful = likely_joined_names(species) if separated else likely_split_names(label_sets)
        if doubtful:
            reading = "one species each" if separated else "likely split names, one species a word"
            table.problems.warnings.append(
                f"{table.path}: {some(map(repr, doubtful))}: read as {reading}. If that is wrong, "
                "list the species in species.csv, or put semicolons between labels."
            )
    return [
        None if hide else names for names, hide in zip(label_sets, hidden, strict=True)
    ], species


def _labels_from_columns(table: Table, listed: SpeciesList) -> tuple[LabelSets, list[str]]:
    table.check_widths()
    known = listed.codes_by_key()
    reserved = {column_key(name) for name in _OTHER}
    marks = _PRESENT | _ABSENT | {HIDDEN}
    columns: dict[str, list[str]] = {}
    for column, name in enumerate(table.header):
        cells = [cell.casefold() for cell in table.text(column)]
        filled = [cell for cell in cells if cell]
        looks_binary = 2 * sum(cell in marks for cell in filled) > len(filled)
        is_species = fold(name) in known if known else bool(name) and looks_binary
        if column_key(name) in reserved or not is_species:
            if looks_binary and column_key(name) not in reserved:
                table.problems.warnings.append(f"{table.path}: {name!r} is not a listed species.")
            continue
        table.find(name)  # Refuses a repeated column.
        columns[known.get(fold(name), name)] = cells
        for row, cell in enumerate(cells):
            if cell not in marks:
                table.error(row, f"{name} is {table.rows[row][column]!r}, not 0, 1 or {HIDDEN}")
    if not columns:
        raise MlspError(f"{table.path}: no column named labels, and no species columns of 0 and 1.")
    label_sets: LabelSets = []
    for row, values in enumerate(zip(*columns.values(), strict=True)):
        if HIDDEN in values and not set(values) <= {HIDDEN, ""}:
            table.error(row, f"{HIDDEN!r} hides a whole row, so it cannot stand beside 0 or 1")
        names = [code for code, value in zip(columns, values, strict=True) if value in _PRESENT]
        label_sets.append(None if HIDDEN in values else names)
    return label_sets, list(listed.names) or sorted(columns, key=natural_order)


def _clips(table: Table, folder: Path) -> list[Clip | None]:
    column = table.find(*key_columns.FILE)
    files = [portable_path(cell) for cell in table.text(column)]
    paths = [find_path(folder, file) if file else None for file in files]
    other_features = has_supplemental(folder) or find_path(folder, "tables")
    clips: list[Clip | None] = [None] * len(files)
    if column is None or (other_features and not any(paths)):
        return clips
    starts, ends, _ = key_columns.read_window(table)
    for row, path in enumerate(paths):
        try:
            if path is None or not path.is_file():
                raise MlspError(f"there is no file {files[row]!r} in {folder}")
            clips[row] = clip = Clip(path)
            if starts is not None and ends is not None:
                clips[row] = _window(clip, starts[row], ends[row], probe(path).seconds)
        except MlspError as error:
            table.error(row, str(error).removesuffix("."))
    return clips


def _window(clip: Clip, start: float, end: float, seconds: float) -> Clip:
    start = 0.0 if np.isnan(start) else float(start)
    if start < 0 or end <= start:
        raise MlspError(f"the window from {start:g} to {end:g} s is not a stretch of time")
    if start >= seconds:
        raise MlspError(f"the window starts at {start:g} s, and the audio ends at {seconds:g} s")
    return replace(clip, start=start, end=None if np.isnan(end) else float(end))


def _mask(folder: Path, clip: Clip) -> MaskFile | None:
    if clip.path is None or clip.start or clip.end or not (folder / "masks").is_dir():
        return None
    found = (find_path(folder / "masks", clip.path.stem + suffix) for suffix in (".bmp", ".png"))
    return next((MaskFile(path) for path in found if path), None)


def _folds(table: Table, ids: list[str], label_sets: LabelSets) -> pd.Series | None:
    # A column of whole numbers with blanks comes back from pandas as 1.0, 2.0.
    cells = [cell.removesuffix(".0") for cell in unify(table.text(table.find("fold")))]
    rows = [row for row, names in enumerate(label_sets) if names is not None]
    if not any(cells[row] for row in rows):
        return None
    for row in rows:
        if not cells[row]:
            table.error(row, "this labelled recording has no fold, and others have one")
    return pd.Series({ids[row]: cells[row] for row in rows})


def _groups(table: Table, ids: list[str]) -> pd.Series | None:
    """The group column. Where it is silent, the windows of one file are a group."""
    given = unify(table.text(table.find("group")))
    files = [portable_path(cell) for cell in table.text(table.find(*key_columns.FILE))]
    groups = [group or file or key for group, file, key in zip(given, files, ids, strict=True)]
    return pd.Series(dict(zip(ids, groups, strict=True))) if len(set(groups)) < len(ids) else None
