"""mlsp's folds, as a scikit-learn splitter."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from mlsp._plumbing.choices import GroupBy
from mlsp._plumbing.errors import MlspError, some
from mlsp.audio.given import one_by_one
from mlsp.data.dataset import Item
from mlsp.data.label_tables import truth_table
from mlsp.data.load import Data, load_dataset
from mlsp.data.matching_rows import matching_ids
from mlsp.evaluation.folds import DEFAULT_FOLDS, assign_folds, training_set
from mlsp.scoring.splits import held_out, make_folds


class Folds:
    """The folds of ``cross_validate``, for the ``cv=`` of scikit-learn.

    Parameters
    ----------
    data : path or Dataset, optional
        Whose folds to give. Rows are matched to it by id, as a recording's, a table's index or a
        file's path. If they have no names, they must be in the order of its ``labels``. Without it,
        folds are stratified on the ``y`` and ``groups`` that ``split`` is given, many labels to a
        row.
    folds : int, optional
        How many to make. By default, the data's own, or else 5.
    group_by : {"group", "site", "file", "none"}
        What must stay on one side of a split.
    seed : int
        For making folds.

    Examples
    --------
    >>> from sklearn.model_selection import cross_val_predict
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from sklearn.pipeline import make_pipeline
    >>> data = mlsp.load_dataset(mlsp.make_demo_data("demo", recordings=16))
    >>> pipeline = make_pipeline(mlsp.make_plugin("texture"), KNeighborsClassifier(3))
    >>> cross_val_predict(pipeline, data.labelled, data.labels, cv=mlsp.Folds(data, folds=2)).shape
    (8, 19)
    """

    def __init__(
        self,
        data: Data | None = None,
        *,
        folds: int | None = None,
        group_by: GroupBy = "group",
        seed: int = 0,
    ) -> None:
        if isinstance(data, int):
            raise MlspError(f"Give the number of folds by name, as in Folds(folds={data}).")
        self.folds, self.group_by, self.seed = folds, group_by, seed
        self.dataset = None if data is None else load_dataset(data)
        if self.dataset is not None:
            self._training = training_set(self.dataset, group_by)
            self._assigned = assign_folds(self.dataset, self._training, folds, group_by, seed)
        elif group_by not in ("group", "none"):
            raise MlspError(f"To group by {group_by}, give the data, or pass groups= to split.")

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each fold's training and test rows, as positions in ``X``."""
        if self.dataset is None:
            for held in held_out(self._stratified(len(X), y, groups)):
                yield np.flatnonzero(~held), np.flatnonzero(held)
            return
        if groups is not None:
            raise MlspError("These folds follow the data's own groups, so pass no others.")
        training, ids = self._training, self._ids(X, y)
        for held in held_out(self._assigned):
            train_ids = training.labels.index[training.rows_without(held)]
            test_ids = training.scored.labels.index[held]
            yield np.flatnonzero(ids.isin(train_ids)), np.flatnonzero(ids.isin(test_ids))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """How many folds ``split`` gives. With fewer groups than folds, each group is one."""
        if self.dataset is not None:
            return len(np.unique(self._assigned))
        if X is None:
            return self.folds or DEFAULT_FOLDS
        return len(np.unique(self._stratified(len(X), y, groups)))

    def _stratified(self, rows: int, y: Any, groups: Any) -> np.ndarray:
        labels = truth_table(y, rows).fillna(False).to_numpy(bool)
        is_grouped = groups is not None and self.group_by != "none"
        numbers = pd.factorize(np.asarray(groups, object))[0] if is_grouped else None
        count = DEFAULT_FOLDS if self.folds is None else self.folds
        return make_folds(labels, count, groups=numbers, seed=self.seed)

    def _ids(self, X: Any, y: Any) -> pd.Index:
        """The recording that each row is."""
        assert self.dataset is not None
        count = X.shape[0] if hasattr(X, "shape") else len(X)
        clues = list(_row_names(X, y))
        for names in clues:
            ids = matching_ids(names, self.dataset.items)
            if None not in ids:
                return pd.Index(ids)
        if clues:
            raise MlspError(
                f"Rows named {some(clues[0], 3)} cannot be matched to {self.dataset.path}, whose "
                f"ids are like {self.dataset.items[0].id}. To go by position, pass plain arrays."
            )
        for in_order in (self.dataset.labels.index, self._training.labels.index):
            if len(in_order) == count:
                return in_order
        raise MlspError(
            f"X has {count:,} rows, and {self.dataset.path} has {len(self.dataset.labels):,} "
            "labelled recordings. Index X or y by their ids, or give them all, in order."
        )

    def __repr__(self) -> str:
        data = f"{str(self.dataset.path)!r}, " if self.dataset else ""
        return f"Folds({data}folds={self.folds}, group_by={self.group_by!r}, seed={self.seed})"


def _row_names(X: Any, y: Any) -> Iterator[list[object]]:
    """Each way in which the rows say which they are."""
    rows = [] if hasattr(X, "shape") and X.shape[1:] > (1,) else one_by_one(X)
    if rows and all(isinstance(row, Item | str | os.PathLike) for row in rows):
        yield [row.id if isinstance(row, Item) else row for row in rows]
    for table in (X, y):
        if isinstance(table, pd.DataFrame | pd.Series):
            index = table.index
            if index.name is None and pd.api.types.is_integer_dtype(index):
                if not index.is_monotonic_increasing:  # Shuffled row numbers, which are not ids.
                    yield [f"row {number}" for number in index]
            else:
                yield list(index)
