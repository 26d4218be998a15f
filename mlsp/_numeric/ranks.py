"""Values as their places among a column's quantiles."""

import numpy as np

from mlsp._numeric.jit import compiled, inlined

_QUANTILES = 101


def quantiles_of(rows: np.ndarray) -> np.ndarray:
    """Every percentile of each column. For so many, sorting is faster than ``np.quantile``."""
    ordered, places = np.sort(rows, axis=0), np.linspace(0, 1, _QUANTILES) * (len(rows) - 1)
    below, above = (ordered[side(places).astype(int)].astype(float) for side in (np.floor, np.ceil))
    return np.asarray(below + (above - below) * (places % 1)[:, None])


def ranks_among(rows: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """From 0 to 1. Tied values get the middle of their ranks, and a constant column gets 0."""
    if rows.shape[1:] != quantiles.shape[1:] or not len(quantiles):
        raise ValueError("a scaler does not fit its columns")
    columns, edges = (np.ascontiguousarray(each.T, float) for each in (rows, quantiles))
    return np.ascontiguousarray(_ranks(columns, edges).T)


@compiled
def _ranks(columns: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    ranks, last = np.zeros(columns.shape, np.float32), quantiles.shape[1] - 1
    for column, edges in enumerate(quantiles):
        if edges[last] <= edges[0]:
            continue
        for row, value in enumerate(columns[column]):
            below = _count_below(edges, value)
            if below <= last and edges[below] == value:
                place = (below + _count_below(edges, np.nextafter(value, np.inf)) - 1) / 2
            elif 0 < below <= last:
                place = below - (edges[below] - value) / (edges[below] - edges[below - 1])
            else:
                place = min(below, last)
            ranks[column, row] = place / last
    return ranks


@inlined
def _count_below(edges: np.ndarray, value: float) -> int:
    """A binary search with no branches for the processor to guess at."""
    first, size = 0, len(edges)
    while size > 1:
        first += size // 2 * (edges[first + size // 2] < value)
        size -= size // 2
    return int(first + (edges[first] < value))
