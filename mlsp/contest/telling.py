"""Whether some value of each recording amounts to its labels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

_FEWEST_ROWS = 5
_CODES_PER_LABEL_SET = 2
_SETTLES, _FOLLOWS, _COVERS = 0.9, 0.8, 0.8
_UNLIKELY = 0.05
_IN_ORDER = 0.99


def settles(values: Sequence[object] | np.ndarray, labels: pd.DataFrame) -> bool:
    """Whether rows with equal values nearly always have the same labels."""
    codes, sets = pd.factorize(np.array(values, object), use_na_sentinel=False)[0], _sets(labels)
    commonest = pd.Series(sets).groupby([codes, sets]).size().groupby(level=0).max()
    repeats = len(codes) - len(commonest)  # A value's first row agrees with itself.
    if repeats < _FEWEST_ROWS:
        return False
    return _beyond_chance((commonest.sum() - len(commonest)) / repeats, sets) >= _SETTLES


def follows(values: np.ndarray, labels: pd.DataFrame) -> bool:
    """Whether rows with neighbouring values mostly have the same labels."""
    sets = _sets(labels)
    shuffled = np.random.default_rng(0).permutation(len(values))  # So that ties say nothing.
    in_order = sets[shuffled[np.argsort(values[shuffled], kind="stable")]]
    if (possible := len(sets) - sets.max() - 1) < _FEWEST_ROWS:
        return False
    return _beyond_chance((np.diff(in_order) == 0).sum() / possible, sets) >= _FOLLOWS


def is_a_code(values: np.ndarray, labels: pd.DataFrame) -> bool:
    """Whether a column has about one value for each kind of row, and those give the labels.

    An honest feature may be as telling, but takes many more values.
    """
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) > min(_CODES_PER_LABEL_SET * (_sets(labels).max() + 1), len(values) / 2):
        return False
    if settles(codes, labels):
        return True
    # It may still be the class of each row's first species, or one species' own 0 and 1.
    by_code = labels.groupby(codes)
    sizes, shares = by_code.size().to_numpy(), by_code.mean().to_numpy()
    chance = labels.mean().to_numpy() ** sizes[:, None]
    marked = sizes[((shares == 1) & (chance < _UNLIKELY)).any(axis=1)].sum()
    is_a_species = (shares == 1) & (sizes[:, None] == labels.sum().to_numpy())
    covers_all = marked >= _COVERS * sizes[shares.any(axis=1)].sum()
    return bool(
        marked >= _FEWEST_ROWS and (covers_all or (len(distinct) == 2 and is_a_species.any()))
    )


def numbers_rows(values: np.ndarray, labels: pd.DataFrame) -> bool:
    """Whether a column would undo a shuffle: data is often in order of species."""
    distinct = len(np.unique(values))
    if distinct <= max(len(values) / 2, _FEWEST_ROWS):
        return False
    is_an_id = distinct == len(values) and (values == np.round(values)).all()
    with_order = np.corrcoef(pd.Series(values).rank(), np.arange(len(values)))[0, 1]
    return bool(abs(with_order) >= _IN_ORDER or (is_an_id and follows(values, labels)))


def _sets(labels: pd.DataFrame) -> np.ndarray:
    """A number for each row, equal where the labels are."""
    return pd.factorize(np.array([row.tobytes() for row in labels.to_numpy()], object))[0]


def _beyond_chance(agreement: float, sets: np.ndarray) -> float:
    by_chance = np.bincount(sets).max() / len(sets)
    return float((agreement - by_chance) / (1 - by_chance)) if by_chance < 1 else 0.0
