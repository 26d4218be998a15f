"""The plain layout: ``labels.csv``, with an optional ``species.csv``."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mlsp._plumbing.errors import MlspError, some
from mlsp.audio.clip import Clip
from mlsp.audio.decode import probe
from mlsp.data import keys as key_columns
from mlsp.data.annotation_files import SCAN_COLUMNS, Annotations
from mlsp.data.dataset import Dataset, Item, MaskFile, label_fields
from mlsp.data.event_tables import is_of_calls, table_events
from mlsp.data.label_set import LabelSet, read_term
from mlsp.data.layouts.annotated import windows_from_events
from mlsp.data.layouts.base import DataFolder, Layout, WindowRule
from mlsp.data.layouts.reviewed import dataset_of_verdicts
from mlsp.data.names import find_path, name_key, natural_order, portable_path, unify
from mlsp.data.positions import with_positions
from mlsp.data.problems import Problems
from mlsp.data.row_columns import NO, ROW_COLUMNS, YES, read_row_columns, row_columns
from mlsp.data.species import (
    SpeciesList,
    likely_joined_names,
    likely_split_names,
    parse_labels,
    read_species_list,
    uses_separator,
)
from mlsp.data.supplemental import add_supplemental, has_supplemental
from mlsp.data.table import Table, column_key, find_table, read_table
from mlsp.data.verdict_log import is_verdict_log
from mlsp.data.verdicts import SCORE, read_verdicts, verdict_column
from mlsp.data.writing import write_exact

HIDDEN = "?"
_LABELS = ("labels", "label", "species")
_PLAIN_VERDICTS = frozenset(("y", "n", "yes", "no", "right", "wrong"))
_OTHER = (
    *key_columns.KEY_COLUMNS,
    *key_columns.START,
    *key_columns.END,
    "site",
    "fold",
    "group",
    *ROW_COLUMNS,
)
LabelSets = list[LabelSet | None]


class Plain(Layout):
    """A table of labels."""

    name = "plain"
    order = 10
    sign = "labels.csv"

    def detect(self, folder: DataFolder) -> bool:
        return bool(find_table(folder.path, "labels", Problems()))

    def read(self, folder: DataFolder) -> Dataset:
        path = folder.path
        table = path if path.is_file() else find_table(path, "labels", folder.problems)
        if table is None:
            raise MlspError(f"{path} has no labels.csv.")
        rows = read_table(table, (*key_columns.KEY_COLUMNS, *_LABELS), folder.problems)
        if is_verdict_log(rows):
            return dataset_of_verdicts(rows, folder.rule)
        _refuse_detections(rows)
        if is_of_calls(rows) and verdict_column(rows) is not None:
            return _from_reviewed_calls(rows, folder.rule)
        return _read_plain(rows)


def _from_reviewed_calls(table: Table, rule: WindowRule) -> Dataset:
    """A call is far too short to be a clip, so it labels the window that it is in."""
    events = table_events(table)
    table.problems.raise_errors()
    if events.table.empty:
        raise MlspError(f"{table.path}: no row has a verdict.")
    reviewed = Annotations(events, [table.path], [])
    return windows_from_events(table.path.parent, reviewed, table.problems, rule)


def _read_plain(table: Table) -> Dataset:
    """Read a labels table and the folder around it."""
    path, folder, problems = table.path, table.path.parent, table.problems
    listed = SpeciesList()
    with problems.collect():
        listed = read_species_list(folder, problems)
    if (column := table.find(*_LABELS)) is not None:
        label_sets = _reviewed(table, _labels_from_text(table, column, listed))
        species = listed.species_in(label_sets)
    else:
        label_sets, species = _labels_from_columns(table, listed)
    keys = _keys(table)
    table.check_unique(keys.ids, "recording")
    for row, cell in enumerate(table.text(keys.columns[0])):
        if not cell:
            table.error(row, f"{table.header[keys.columns[0]]} is empty")
    labels, unsure = label_fields(keys.ids, label_sets, species)
    clips = _clips(table, folder)
    sites = unify(table.text(table.find("site")))
    if both := sorted({name_key(site) for site in sites} & {name_key(code) for code in species}):
        problems.warnings.append(
            f"{path}: {some(both)} is both a site and a species. Are quotes missing around labels?"
        )
    items = [
        Item(key, clip, site or None, mask=_mask(folder, clip) if clip else None)
        for key, clip, site in zip(keys.ids, clips, sites, strict=True)
    ]
    dataset = Dataset(
        folder,
        "plain",
        with_positions(items, table),
        labels,
        keys.frame,
        listed.names,
        groups=_groups(table, keys.ids),
        read_from=[path, *([listed.path] if listed.path else [])],
        unsure=unsure,
        scientific_names=listed.scientific_names,
    )
    dataset = read_row_columns(dataset, table)
    dataset = replace(dataset, folds=_folds(table, dataset))
    numbers = table.text(table.find("rec_id", "id"))
    return add_supplemental(dataset, numbers, problems)


def write_plain(dataset: Dataset, folder: Path, extra: dict[str, list[str]]) -> None:
    """Write ``labels.csv``, with any ``extra`` columns, and ``species.csv``."""
    frame = dataset.keys.loc[[item.id for item in dataset.items]].assign(**extra)
    frame = frame.rename(columns={"row_id": "id"})
    separator = "; " if any(" " in code for code in dataset.species) else " "
    codes = np.array(dataset.species)
    typed = {
        key: separator.join(codes[present])
        for key, present in zip(dataset.labels.index, dataset.labels.to_numpy(), strict=True)
    }
    typed |= {key: separator.join(labels.terms()) for key, labels in dataset.unsure.items()}
    frame["labels"] = [typed.get(key, HIDDEN) for key in frame.index]
    if any(item.site for item in dataset.items):
        frame["site"] = [item.site for item in dataset.items]
    if any(item.position for item in dataset.items):
        frame[["latitude", "longitude"]] = [i.position or (np.nan, np.nan) for i in dataset.items]
    for name, column in (("fold", dataset.folds), ("group", dataset.groups)):
        if column is not None:
            frame[name] = column
    write_exact(frame.assign(**row_columns(dataset)), folder / "labels.csv")
    names = [dataset.species_names.get(code, "") for code in dataset.species]
    species = pd.DataFrame({"code": dataset.species, "name": names})
    if dataset.scientific_names:
        species["scientific_name"] = [dataset.scientific_names.get(c, "") for c in dataset.species]
    write_exact(species, folder / "species.csv")


def _keys(table: Table) -> key_columns.Keys:
    choices = key_columns.key_choices(table)
    if not choices or not table.rows:
        cause = "are no rows" if choices else "is no column named file"
        raise MlspError(f"{table.path}: there {cause}.")
    return choices[0]


def _refuse_detections(table: Table) -> None:
    header = {"species" if key in _LABELS else key for key in map(column_key, table.header)}
    if header - {"site", "time", "commonname", "lowhz", "highhz", "", "unnamed:0"} == set(
        SCAN_COLUMNS
    ):
        raise MlspError(
            f"{table.path} holds a model's own unchecked guesses, which are not labels. "
            "Check them with mlsp review, or add a column named Valid, with yes or no on each row "
            "that you have checked."
        )
    if table.find("primary_label") is not None and table.find(*_LABELS) is None:
        raise MlspError(f"{table.path} is a BirdCLEF table. Name the folder that holds it.")


def _reviewed(table: Table, label_sets: LabelSets) -> LabelSets:
    """The labels as a reviewer's column leaves them. Rows about one window become one."""
    column, has_scores = verdict_column(table), table.find(*SCORE) is not None
    if column is None:
        return label_sets
    if not has_scores and _PLAIN_VERDICTS.isdisjoint(map(name_key, table.text(column))):
        table.problems.warnings.append(
            f"{table.path}: {table.header[column]} is ignored, as it may mark a validation set. "
            "For a reviewer's verdicts, write yes and no in it."
        )
        return label_sets
    merged: dict[str, LabelSet | None] = {}
    ids, is_first = _keys(table).ids, []
    for key, labels, verdict in zip(ids, label_sets, read_verdicts(table), strict=True):
        if labels and verdict is False:
            labels = LabelSet(absent=labels.present, is_partial=True)
        elif labels:
            # A detection, right or not, says nothing of the other species in its window.
            labels = replace(labels if verdict else labels.doubted(), is_partial=has_scores)
        is_first.append(key not in merged)
        earlier = merged.get(key)
        merged[key] = earlier | labels if earlier and labels else earlier or labels
    table.keep(is_first)
    return list(merged.values())


def _labels_from_text(table: Table, column: int, listed: SpeciesList) -> LabelSets:
    if column == len(table.header) - 1 and table.delimiter in ",;":
        # Typed by hand, labels in the last column may be separated as the cells are.
        cells = [",".join(row[column:]) for row in table.rows]
    else:
        table.check_widths()
        cells = table.text(column)
    hidden = [name_key(cell) in (HIDDEN, "\uff1f") for cell in cells]
    cells = ["" if hide else cell for cell, hide in zip(cells, hidden, strict=True)]
    is_detections = table.find(*SCORE) is not None and verdict_column(table) is not None
    label_sets = parse_labels(cells, listed, table.error, spaces_separate=not is_detections)
    # BirdCLEF's word for species that may be heard behind the one that was recorded.
    secondary = parse_labels(table.text(table.find("secondary_labels")), SpeciesList(), table.error)
    label_sets = [
        labels | more.doubted() if more.present else labels
        for labels, more in zip(label_sets, secondary, strict=True)
    ]
    if not (listed.names or is_detections):
        separated = uses_separator(cells)
        if separated:
            doubtful = likely_joined_names(listed.species_in(label_sets))
        else:
            doubtful = likely_split_names([labels.present for labels in label_sets])
        if doubtful:
            reading = "one species each" if separated else "likely split names, one species a word"
            table.problems.warnings.append(
                f"{table.path}: {some(map(repr, doubtful))}: read as {reading}. If that is wrong, "
                "list the species in species.csv, or put semicolons between labels."
            )
    return [None if hide else labels for labels, hide in zip(label_sets, hidden, strict=True)]


def _labels_from_columns(table: Table, listed: SpeciesList) -> tuple[LabelSets, list[str]]:
    table.check_widths()
    known = listed.codes_by_key()
    reserved = {column_key(name) for name in _OTHER}
    marks = YES | NO | {HIDDEN}
    verdicts = verdict_column(table)
    columns: dict[str, list[str]] = {}
    for column, name in enumerate(table.header):
        cells = [cell.casefold() for cell in table.text(column)]
        filled = [cell for cell in cells if cell]
        looks_binary = 2 * sum(cell in marks for cell in filled) > len(filled)
        is_species = name_key(name) in known if known else bool(name) and looks_binary
        if column == verdicts and name_key(name) not in known:
            continue
        if column_key(name) in reserved or not is_species:
            if looks_binary and column_key(name) not in reserved:
                table.problems.warnings.append(f"{table.path}: {name!r} is not a listed species.")
            continue
        table.find(name)  # Refuses a repeated column.
        columns[known.get(name_key(name), name)] = cells
        for row, cell in enumerate(cells):
            if cell not in marks:
                table.error(row, f"{name} is {table.rows[row][column]!r}, not 0, 1 or {HIDDEN}")
    if not columns:
        raise MlspError(f"{table.path}: no column named labels, and no species columns of 0 and 1.")
    terms = {name: ("present", name) if known else read_term(name) for name in columns}
    label_sets: LabelSets = []
    for values in zip(*columns.values(), strict=True):
        labels = LabelSet()
        for (meaning, name), value in zip(terms.values(), values, strict=True):
            if value in YES:
                labels |= LabelSet.of(meaning, name)  # type: ignore[arg-type]
            elif value == HIDDEN and name:
                labels |= LabelSet.of("maybe", name)
        label_sets.append(None if HIDDEN in values and set(values) <= {HIDDEN, ""} else labels)
    species = [name for meaning, name in terms.values() if meaning == "present"]
    return label_sets, list(listed.names) or sorted(species, key=natural_order)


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


def _folds(table: Table, dataset: Dataset) -> pd.Series | None:
    # A column of whole numbers with blanks comes back from pandas as 1.0, 2.0.
    cells = [cell.removesuffix(".0") for cell in unify(table.text(table.find("fold")))]
    ids, labelled = [item.id for item in dataset.items], {*dataset.labels.index, *dataset.unsure}
    rows = [row for row, key in enumerate(ids) if key in labelled]
    if not any(cells[row] for row in rows):
        return None
    for row in rows:
        if not (cells[row] or ids[row] in dataset.training_only or ids[row] in dataset.copy_of):
            table.error(row, "this labelled recording has no fold, and others have one")
    return pd.Series({ids[row]: cells[row] for row in rows})


def _groups(table: Table, ids: list[str]) -> pd.Series | None:
    """The group column. Where it is silent, the windows of one file are a group."""
    given = unify(table.text(table.find("group")))
    files = [portable_path(cell) for cell in table.text(table.find(*key_columns.FILE))]
    groups = [group or file or key for group, file, key in zip(given, files, ids, strict=True)]
    return pd.Series(dict(zip(ids, groups, strict=True))) if len(set(groups)) < len(ids) else None
