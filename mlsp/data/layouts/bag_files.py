"""Bags in the format published with Briggs et al. 2012."""

from pathlib import Path

import numpy as np
import pandas as pd

from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import visible_files
from mlsp.data.dataset import UNLABELLED_INSTANCE, Bag, Dataset, Item, label_frame
from mlsp.data.layouts.base import DataFolder, Layout
from mlsp.data.names import name_key, tidy
from mlsp.data.numbered import label_rows, row_ids, rows_by_id, value_matrix, whole
from mlsp.data.problems import Problems
from mlsp.data.table import read_numbered


class BagFiles(Layout):
    """Bags of segment features, with no audio."""

    name = "bags"
    order = 30
    sign = "*bag_labels.txt"

    def detect(self, folder: DataFolder) -> bool:
        return find_bag_file(folder.path, "bag_labels") is not None

    def read(self, folder: DataFolder) -> Dataset:
        return read_bag_files(folder.path, folder.problems)


def find_bag_file(folder: Path, part: str) -> Path | None:
    """The file whose name ends in ``PART.txt``."""
    found = visible_files(folder, [f"{part}.txt"], deep=False)
    if len(found) > 1:
        raise MlspError(f"{folder} holds both {found[0].name} and {found[1].name}. Keep one.")
    return found[0] if found else None


def read_bag_files(folder: Path, problems: Problems) -> Dataset:
    """Read ``*bag_labels.txt``, ``*features.txt``, ``*class_names.txt`` and any instance labels."""
    paths = {}
    for part in ("bag_labels", "features", "class_names"):
        if (path := find_bag_file(folder, part)) is None:
            raise MlspError(f"{folder}: bags need a file whose name ends in {part}.txt.")
        paths[part] = path
    classes = read_numbered(paths["class_names"], ("class", "name"), problems)
    parts = [tidy(" ".join(row[1:])).partition(" - ") for row in classes.rows]
    codes = dict(zip(row_ids(classes), (code for code, _, _ in parts), strict=True))
    classes.check_unique([name_key(code) for code, _, _ in parts], "species")
    label_sets = label_rows(read_numbered(paths["bag_labels"], ("bag_id",), problems), codes)
    features = read_numbered(paths["features"], ("bag_id",), problems)
    owners, instances = row_ids(features, label_sets), value_matrix(features, 1)
    species = None
    if path := find_bag_file(folder, "instance_labels"):
        paths["instance_labels"] = path
        species = _instance_species(path, owners, list(codes), problems)
    items = []
    for key, rows in rows_by_id(owners, label_sets).items():
        if species is None or label_sets[key] is None:
            bag = Bag(instances[rows])
        else:
            bag = Bag(instances[rows], None, species[rows], species[rows] != UNLABELLED_INSTANCE)
        items.append(Item(key, bag=bag))
    ids = list(label_sets)
    return Dataset(
        folder,
        "bags",
        items,
        labels=label_frame(ids, list(label_sets.values()), list(codes.values())),
        keys=pd.DataFrame({"id": ids}, index=pd.Index(ids, name="id")),
        species_names={code: name for code, _, name in parts},
        read_from=list(paths.values()),
    )


def _instance_species(
    path: Path, owners: list[str], classes: list[str], problems: Problems
) -> np.ndarray | None:
    table = read_numbered(path, ("bag_id", "instance_label"), problems)
    if row_ids(table) != owners:
        problems.errors.append(f"{path}: its rows are not those of the features file, in order.")
        return None
    position = {number: index for index, number in enumerate(classes)} | {"-1": UNLABELLED_INSTANCE}
    cells = [whole(cell) or cell for cell in table.text(1)]
    for row, cell in enumerate(cells):
        if cell not in position:
            table.error(row, f"there is no class {cell!r}")
    return np.array([position.get(cell, UNLABELLED_INSTANCE) for cell in cells])
