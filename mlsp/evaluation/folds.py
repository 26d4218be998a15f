"""Which recordings are held out together."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mlsp._plumbing.choices import GroupBy, check_choice
from mlsp._plumbing.errors import MlspError, some
from mlsp.data.dataset import Dataset
from mlsp.plugin.training import Training
from mlsp.plugin.unlabelled import Unlabelled
from mlsp.scoring.splits import held_out, make_folds

log = logging.getLogger("mlsp")

DEFAULT_FOLDS = 5


class TiedTogetherError(MlspError):
    """Copies join all the groups into one."""


def training_set(dataset: Dataset, group_by: GroupBy = "group") -> Training:
    """The labelled recordings, grouped by the data's own groups, by site, by file or not at all."""
    check_choice("group_by", group_by, GroupBy)
    training = Training.of(dataset)
    if not training.is_scored.any():
        raise MlspError(f"{dataset.path}: no labelled recording can be held out and scored.")
    items = training.items
    names: list[Any]
    if group_by == "site":
        if "site" not in dataset.holds():
            raise MlspError(f"{dataset.path} has no sites to group by.")
        names = [item.site or "" for item in items]
        if dataset.soundscapes and training.groups is not None:  # Only its soundscapes have sites.
            names = [name or group for name, group in zip(names, training.groups, strict=True)]
        training = replace(training, unlabelled=Unlabelled(dataset, is_by_site=True))
    elif group_by == "file":
        names = [str(item.clip.path) if item.clip and item.clip.path else item.id for item in items]
    elif group_by == "group" and training.groups is not None:
        names = list(training.groups)
    else:
        return training.grouped_by(None)
    if len(set(names)) < 2 and group_by == "group":
        log.warning("All the recordings are one group, so held-out scores will be optimistic.")
        if training.families is not None:
            return training.grouped_by(None)
        names = list(np.arange(len(names)) * DEFAULT_FOLDS // len(names))  # Consecutive stretches.
    elif len(set(names)) < 2:
        raise MlspError(f"{dataset.path}: there is one {group_by}, so none can be held out.")
    grouped = training.grouped_by(names)
    if grouped.groups is not None and not grouped.groups.any():
        raise TiedTogetherError(
            f"{dataset.path}: copy_of ties every {group_by} to the others, so none can be held out."
        )
    return grouped


def assign_folds(
    dataset: Dataset, training: Training, folds: int | None, group_by: GroupBy, seed: int
) -> np.ndarray:
    """Each scored row's fold: the data's own, unless a number or another grouping is asked for."""
    scored = training.scored
    if dataset.folds is not None and folds is None and group_by == "group":
        given = _given_folds(dataset, dataset.folds, scored.labels.index)
        if given.nunique() < 2:
            raise MlspError(f"{dataset.path}: every recording has the same fold. Use --folds.")
        if scored.groups is not None and given.groupby(scored.groups).nunique().max() > 1:
            log.warning("The data's folds split a group or a file, which flatters the scores.")
        return given.to_numpy(str)
    count = DEFAULT_FOLDS if folds is None else folds
    made = make_folds(scored.labels.to_numpy(), count, groups=scored.groups, seed=seed)
    if folds is not None and made.max() + 1 < folds:
        log.warning("There are groups for only %d of the %d folds.", made.max() + 1, folds)
    return made


def at_chance_where_unmet(scores: np.ndarray, training: Training, folds: np.ndarray) -> np.ndarray:
    """Out-of-fold scores, in which a species that a fold's model never met has an AUC of a half.

    That model scores it lower than the others do, and its only positives would come last.
    """
    scores, occurs = scores.copy(), training.labels.to_numpy().any(axis=0)
    for held in held_out(folds):
        is_unmet = occurs & ~training.met_without(held)
        scores[np.ix_(held, is_unmet)] = np.median(scores[~held][:, is_unmet], axis=0)
    return scores


def _given_folds(dataset: Dataset, folds: pd.Series, ids: pd.Index) -> pd.Series:
    """A copy is in its original's fold, whatever its own row says."""
    stated = folds[folds != ""].dropna()
    originals = ids.map(dataset.original_of)
    by_original = stated.groupby(stated.index.map(dataset.original_of)).first()
    given = pd.Series(stated.combine_first(by_original).reindex(originals).to_numpy(), ids)
    if given.hasnans:
        raise MlspError(f"{dataset.path}: there is no fold for {some(ids[given.isna()])}.")
    return given
