"""Which recordings are held out together."""

import logging
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import pandas as pd

from mlsp.data.dataset import Dataset
from mlsp.errors import MlspError
from mlsp.recipes.pipeline import Fold, Training, held_out, search_grid
from mlsp.recipes.recipe import Recipe
from mlsp.scoring.splits import make_folds

log = logging.getLogger("mlsp")

DEFAULT_FOLDS = 5
GroupBy = Literal["group", "site", "file", "none"]


def training_set(dataset: Dataset, group_by: GroupBy = "group") -> Training:
    """The labelled recordings, grouped by the data's own groups, by site, by file or not at all."""
    training = Training.of(dataset)
    items = training.items
    names: list[Any]
    if group_by == "site":
        if "site" not in dataset.holds():
            raise MlspError(f"{dataset.path} has no sites to group by.")
        names = [item.site or "" for item in items]
    elif group_by == "file":
        names = [str(item.clip.path) if item.clip else item.id for item in items]
    elif group_by == "group" and dataset.groups is not None:
        names = list(dataset.groups[training.labels.index])
    elif group_by in ("group", "none"):
        return training._replace(groups=None)
    else:
        raise MlspError(
            f"Recordings can be grouped by group, site, file or none, not {group_by!r}."
        )
    if len(set(names)) < 2 and group_by == "group":
        log.warning("All the recordings are one group, so held-out scores will be optimistic.")
        names = list(np.arange(len(names)) * DEFAULT_FOLDS // len(names))  # Consecutive stretches.
    elif len(set(names)) < 2:
        raise MlspError(f"{dataset.path}: there is one {group_by}, so none can be held out.")
    return training._replace(groups=pd.Index(names).factorize()[0])


def assign_folds(
    dataset: Dataset, training: Training, folds: int | None, group_by: GroupBy, seed: int
) -> np.ndarray:
    """The data's own folds, unless a number of folds or another grouping is asked for."""
    if dataset.folds is not None and folds is None and group_by == "group":
        given = dataset.folds[training.labels.index]
        if given.nunique() < 2:
            raise MlspError(f"{dataset.path}: every recording has the same fold. Use --folds.")
        if training.groups is not None and given.groupby(training.groups).nunique().max() > 1:
            log.warning("The data's folds split a group or a file, which flatters the scores.")
        return given.to_numpy(str)
    count = DEFAULT_FOLDS if folds is None else folds
    made = make_folds(training.labels.to_numpy(), count, groups=training.groups, seed=seed)
    if folds is not None and made.max() + 1 < folds:
        log.warning("There are groups for only %d of the %d folds.", made.max() + 1, folds)
    return made


def extract_folds(
    recipe: Recipe, training: Training, folds: np.ndarray
) -> Iterator[tuple[Fold, Recipe, dict[str, Any]]]:
    """Each fold's features, with the recipe and the grid point chosen inside its training part."""
    for number, held in enumerate(held_out(folds), start=1):
        log.info("Fold %d of %d", number, len(np.unique(folds)))
        point, fixed = search_grid(recipe, training.take(~held))
        yield Fold.extract(fixed, training, held), fixed, point
