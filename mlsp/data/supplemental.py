"""The contest's ``supplemental_data``: segment features, rectangles and histograms."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.files import write_text
from mlsp.data.dataset import UNLABELLED_INSTANCE, Bag, Dataset, TableRow
from mlsp.data.names import find_path, name_key
from mlsp.data.numbered import row_ids, rows_by_id, value_matrix
from mlsp.data.problems import Problems
from mlsp.data.table import read_numbered
from mlsp.data.writing import write_exact

HISTOGRAM_TABLE = "histogram_of_segments"
_FEATURES = "supplemental_data/segment_features.txt"
_RECTANGLES = "supplemental_data/segment_rectangles.txt"
_SEGMENT_LABELS = "supplemental_data/segment_labels.txt"
_HISTOGRAMS = f"supplemental_data/{HISTOGRAM_TABLE}.txt"
_SEGMENT = ("rec_id", "segment_id")
_BOX = ("min_x", "max_x", "min_y", "max_y")


def has_supplemental(folder: Path) -> bool:
    """Whether the folder holds stored bags or histograms."""
    return bool(find_path(folder, _FEATURES) or find_path(folder, _HISTOGRAMS))


def add_supplemental(dataset: Dataset, numbers: Sequence[str], problems: Problems) -> Dataset:
    """The data set with its stored bags and histograms. ``numbers`` are the items' ``rec_id``."""
    items = dataset.items
    names = _FEATURES, _RECTANGLES, _HISTOGRAMS, _SEGMENT_LABELS
    features, rectangles, histograms, segment_labels = (find_path(dataset.path, n) for n in names)
    with problems.collect():
        if features:
            bags = _read_bags(features, rectangles, numbers, problems)
            if segment_labels:
                bags |= _with_segment_labels(bags, segment_labels, dataset.species, problems)
            items = [replace(item, bag=bags[n]) for item, n in zip(items, numbers, strict=True)]
    with problems.collect():
        if histograms:
            rows = _read_histograms(histograms, numbers, problems)
            items = [
                replace(item, tables={HISTOGRAM_TABLE: rows[number]})
                for item, number in zip(items, numbers, strict=True)
            ]
    read_from = [path for path in (features, rectangles, histograms, segment_labels) if path]
    return replace(dataset, items=items, read_from=dataset.read_from + read_from)


def write_supplemental(
    folder: Path, numbers: Sequence[str], bags: Sequence[Bag], histograms: np.ndarray | None
) -> None:
    """Write bags, and their boxes and histograms where there are any."""
    features, rectangles = ["rec_id,segment_id,[segment features]"], [",".join(_SEGMENT + _BOX)]
    for number, bag in zip(numbers, bags, strict=True):
        features += [f"{number},{i},{_joined(row)}" for i, row in enumerate(bag.instances)]
        if bag.boxes is not None:
            rectangles += [f"{number},{i},{_joined(row)}," for i, row in enumerate(bag.boxes)]
    write_text(folder / _FEATURES, "\n".join(features) + "\n")
    if all(bag.boxes is not None for bag in bags):
        write_text(folder / _RECTANGLES, "\n".join(rectangles) + "\n")
    if histograms is not None:
        rows = [f"{n},{_joined(row)}\n" for n, row in zip(numbers, histograms, strict=True)]
        write_text(folder / _HISTOGRAMS, "rec_id,[histogram of segments]\n" + "".join(rows))


def write_segment_labels(
    folder: Path, numbers: Sequence[str], bags: Sequence[Bag], species: Sequence[str]
) -> None:
    """Write the species of each segment that has one, if any does."""
    rows = [
        (number, segment, species[position])
        for number, bag in zip(numbers, bags, strict=True)
        for segment, position in enumerate([] if bag.species is None else bag.species)
        if position != UNLABELLED_INSTANCE
    ]
    if rows:
        write_exact(pd.DataFrame(rows, columns=[*_SEGMENT, "species"]), folder / _SEGMENT_LABELS)


def _with_segment_labels(
    bags: dict[str, Bag], path: Path, species: list[str], problems: Problems
) -> dict[str, Bag]:
    """The bags that have labelled segments. A segment's number is its place in its bag, from 0."""
    table = read_numbered(path, (*_SEGMENT, "species"), problems)
    position = {name_key(code): index for index, code in enumerate(species)}
    found: dict[str, np.ndarray] = {}
    rows = zip(row_ids(table, bags), table.numbers(1), table.text(2), strict=True)
    for row, (number, segment, code) in enumerate(rows):
        size = len(bags[number].instances) if number in bags else 0
        if name_key(code) not in position or segment not in range(size):
            table.error(row, f"there is no segment {segment:g}, or no species {code!r}")
            continue
        labels = found.setdefault(number, np.full(size, UNLABELLED_INSTANCE))
        labels[int(segment)] = position[name_key(code)]
    return {
        number: replace(bags[number], species=labels, identified=labels != UNLABELLED_INSTANCE)
        for number, labels in found.items()
    }


def _joined(values: np.ndarray) -> str:
    return ",".join(str(value) for value in values.tolist())


def _read_bags(
    features: Path, rectangles: Path | None, numbers: Sequence[str], problems: Problems
) -> dict[str, Bag]:
    table = read_numbered(features, _SEGMENT, problems)
    ids, instances = row_ids(table, set(numbers)), value_matrix(table, 2)
    segments = list(zip(ids, table.text(1), strict=True))
    table.check_unique(segments, "segment")
    boxes = None
    if rectangles:
        table = read_numbered(rectangles, _SEGMENT + _BOX, problems)
        keys = zip(row_ids(table), table.text(1), strict=True)
        box_of = dict(zip(keys, np.nan_to_num(value_matrix(table, 2)[:, :4]), strict=True))
        if missing := [segment for segment in segments if segment not in box_of]:
            raise MlspError(f"{rectangles}: no rectangle for the segments {some(missing)}.")
        boxes = np.array([box_of[segment] for segment in segments], int).reshape(-1, 4)
    return {
        number: Bag(instances[rows], None if boxes is None else boxes[rows])
        for number, rows in rows_by_id(ids, numbers).items()
    }


def _read_histograms(path: Path, numbers: Sequence[str], problems: Problems) -> dict[str, TableRow]:
    table = read_numbered(path, ("rec_id",), problems)
    ids, values = row_ids(table, set(numbers)), value_matrix(table, 1)
    table.check_unique(ids, "recording")
    columns = tuple(f"cluster{index}" for index in range(values.shape[1]))
    return {
        number: TableRow(columns, values[rows].sum(axis=0))
        for number, rows in rows_by_id(ids, numbers).items()
    }
