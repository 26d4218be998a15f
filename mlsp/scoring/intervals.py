"""Bootstrap intervals over recordings. Using the same resamples for all entries pairs them."""

import numpy as np

from mlsp._plumbing.errors import MlspError

RESAMPLES = 1000
_MOST_RESAMPLES = 100_000
FEWEST_GROUPS = 5
_Z = 1.96


def bootstrap_draws(
    recordings: int, groups: np.ndarray | None, resamples: int, seed: int
) -> np.ndarray:
    """How often each recording is drawn: (resamples, recordings).

    Groups are drawn whole, if there are enough of them to give a spread.
    """
    if not 1 <= resamples <= _MOST_RESAMPLES:
        raise MlspError(f"resamples must be from 1 to {_MOST_RESAMPLES:,}, not {resamples}.")
    if groups is None or len(np.unique(groups)) < FEWEST_GROUPS:
        groups = np.arange(recordings)
    distinct, unit_of = np.unique(groups, return_inverse=True)
    random, count = np.random.default_rng(seed), len(distinct)
    draws = [
        np.bincount(random.integers(count, size=count), minlength=count).astype(np.uint8)
        for _ in range(resamples)
    ]
    return np.array(draws)[:, unit_of]


def wilson(hits: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's 95% interval of each share, which stays wide when all or none of a few are hits."""
    counts = np.where(counts > 0, counts, np.nan)
    centre = (hits + _Z**2 / 2) / (counts + _Z**2)
    reach = _Z * np.sqrt(hits * (counts - hits) / counts + _Z**2 / 4) / (counts + _Z**2)
    return np.clip(centre - reach, 0, 1), np.clip(centre + reach, 0, 1)


def interval(values: np.ndarray) -> tuple[float, float]:
    """The central 95% of the resamples in which the metric is defined."""
    defined = values[~np.isnan(values)]
    low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) else (np.nan, np.nan)
    return float(low), float(high)
