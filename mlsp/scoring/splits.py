"""Seeded multi-label stratification that keeps groups together."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from mlsp._plumbing.errors import MlspError

_FEWEST_POSITIVES = 10


def recurs(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each species, whether it occurs in more than one group."""
    return np.array([len(np.unique(groups[present])) > 1 for present in labels.T], bool)


def can_hold_out(labels: np.ndarray, groups: np.ndarray) -> bool:
    """Whether most positives, and enough, are of species that occur in more than one group."""
    return bool(labels[:, recurs(labels, groups)].sum() >= max(labels.sum() / 2, _FEWEST_POSITIVES))


def joined_groups(*groupings: Sequence[object] | np.ndarray) -> np.ndarray:
    """Group numbers that keep together whatever any of the groupings does."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components  # Slow to import, and seldom needed.

    count = len(groupings[0])
    numbers = [pd.factorize(np.asarray(grouping, object))[0] for grouping in groupings]
    links = np.concatenate([count * place + found for place, found in enumerate(numbers, start=1)])
    size = count * (len(groupings) + 1)
    edges = np.tile(np.arange(count), len(groupings)), links
    graph = coo_array((np.ones(len(links)), edges), shape=(size, size))
    components: np.ndarray = connected_components(graph, directed=False)[1][:count]
    return components


def stratify(
    labels: np.ndarray, shares: Sequence[float], *, groups: np.ndarray | None = None, seed: int = 0
) -> np.ndarray:
    """Assign each recording to a part, giving each part its share of every species.

    This is iterative stratification (Sechidis, Tsoumakas and Vlahavas 2011) over whole groups:
    the rarest species goes first, each group to the part that most lacks that species. No part
    is left empty.
    """
    random = np.random.default_rng(seed)
    groups_or_rows = np.arange(len(labels)) if groups is None else groups
    group_of = np.unique(groups_or_rows, return_inverse=True)[1]
    count = group_of.max(initial=-1) + 1
    if count < len(shares):
        unit = "recordings" if groups is None else "groups of recordings"
        raise MlspError(f"{count} labelled {unit} cannot be split into {len(shares)} parts.")
    # Two more columns balance the recordings with no species, and the parts' sizes.
    columns = np.column_stack([labels, ~labels.any(axis=1), np.ones(len(labels))])
    holds = np.zeros((count, columns.shape[1]))
    np.add.at(holds, group_of, columns)
    lacking = np.outer(np.divide(shares, sum(shares)), holds.sum(axis=0))
    order = random.permutation(count)
    order = order[np.argsort(-holds[order, -1], kind="stable")]
    part_of = np.full(count, -1)
    left = holds.sum(axis=0)
    while left[-1]:
        rarest = int(np.where(left[:-1] > 0, left[:-1], np.inf).argmin())
        for group in order[(holds[order, rarest] > 0) & (part_of[order] < 0)]:
            # Large groups mix many species, so for them the balance of sizes comes first.
            first, second = (rarest, -1) if holds[group, -1] == 1 else (-1, rarest)
            keys = (
                random.random(len(shares)),
                lacking[:, second].round(6),
                lacking[:, first].round(6),
            )
            part_of[group] = part = np.lexsort(keys)[-1]
            lacking[part] -= holds[group]
            left -= holds[group]
    for empty in np.setdiff1d(np.arange(len(shares)), part_of):
        part_of[order[part_of[order] == np.bincount(part_of).argmax()][-1]] = empty
    parts: np.ndarray = part_of[group_of]
    return parts


def within_budget(labels: np.ndarray, ranks: np.ndarray, budget: int) -> np.ndarray:
    """Which rows to keep, as the species take turns, each offering its lowest ranks first.

    Rows with no species take turns too.
    """
    order = np.lexsort((labels.sum(axis=1), ranks))
    turns = np.full(len(order), len(order))
    for present in (*labels.T, labels.sum(axis=1) == 0):
        offers = np.flatnonzero(present[order])
        turns[offers] = np.minimum(turns[offers], np.arange(len(offers)))
    return np.sort(order[np.argsort(turns, kind="stable")[:budget]])


def held_out(folds: np.ndarray) -> Iterator[np.ndarray]:
    """For each fold, which rows it holds."""
    return (folds == fold for fold in np.unique(folds))


def make_folds(
    labels: np.ndarray, folds: int, *, groups: np.ndarray | None = None, seed: int = 0
) -> np.ndarray:
    """Each recording's fold. With fewer groups than folds, each group is a fold."""
    if folds < 2:
        raise MlspError(f"Cross-validation needs at least 2 folds, not {folds}.")
    units = len(labels) if groups is None else len(np.unique(groups))
    return stratify(labels, [1] * max(min(folds, units), 2), groups=groups, seed=seed)
