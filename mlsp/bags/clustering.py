"""k-means++ and k-medoids."""

import warnings

import numpy as np

from mlsp._plumbing.parallel import one_openmp_thread

_MOST_ROUNDS = 100
_MOST_POINTS = 50_000


def k_means(points: np.ndarray, clusters: int, seed: int) -> np.ndarray:
    """Centres from a k-means++ start: fewer than asked if there are fewer distinct points."""
    if clusters == 1:  # A rare species' usual lot, for which the library takes far longer.
        return points.mean(axis=0, keepdims=True)
    from sklearn.cluster import KMeans

    distinct = np.unique(points, axis=0)
    if len(distinct) <= clusters:
        return distinct
    if len(points) > _MOST_POINTS:
        points = np.random.default_rng(seed).choice(points, _MOST_POINTS, replace=False)
    # With several threads, the order of scikit-learn's sums differs from run to run.
    with one_openmp_thread(), warnings.catch_warnings(action="ignore"):
        centres: np.ndarray = KMeans(clusters, random_state=seed).fit(points).cluster_centers_
    return centres


def k_medoids(distances: np.ndarray, clusters: int, seed: int) -> np.ndarray:
    """Indices of medoids, by alternating assignment and update from a random start.

    This is the procedure of the MIML papers. The libraries that offer it are GPL or unmaintained.
    """
    clusters = min(max(clusters, 1), len(distances))
    medoids = np.random.default_rng(seed).choice(len(distances), clusters, replace=False)
    for _ in range(_MOST_ROUNDS):
        owners = distances[:, medoids].argmin(axis=1)
        owners[medoids] = np.arange(clusters)
        costs = (distances * (owners[:, None] == owners)).sum(axis=1)
        order = np.lexsort((costs, owners))
        updated = order[np.searchsorted(owners[order], np.arange(clusters))]
        if np.array_equal(updated, medoids):
            break
        medoids = updated
    return np.sort(medoids)
