"""The one pass over every stored sound that a search makes."""

from typing import Any

import numpy as np
from numba import njit

from mlsp._numeric.jit import compiled
from mlsp._numeric.simd import LANES, convert, if_greater, load, splat, store, total


@compiled
def best_products(
    raw: np.ndarray,
    scales: np.ndarray,
    edges: np.ndarray,
    centre: np.ndarray,
    soft_length: float,
    probes: np.ndarray,
) -> np.ndarray:
    """Each window's highest product of a centred, softened sound with each probe.

    ``raw`` is (sounds, bytes), and each row ends in its codes. ``edges`` are the windows' first
    sounds. ``probes`` is (width, probes), a multiple of ``LANES`` by one of twice that.
    """
    (width, count), row_bytes = probes.shape, raw.shape[1]
    best = np.full((len(edges) - 1, count), -np.inf, np.float32)
    pairs, zero = np.empty((width // 2, 2), np.float32), splat(np.float32(0))
    for window in range(len(best)):
        for sound in range(edges[window], edges[window + 1]):
            codes, scale, squares = (sound + 1) * row_bytes - width, splat(scales[sound]), zero
            for at in range(0, width, LANES):
                part = convert(load(raw, codes + at), np.float32) * scale - load(centre, at)
                squares = squares + part * part
                store(pairs, at, part)
            factor = splat(np.float32(1 / np.sqrt(total(squares) + soft_length**2)))
            for first in range(0, count, 2 * LANES):
                # Four sums, so that none waits for its last addition.
                low = high = next_low = next_high = zero
                for pair in range(width // 2):
                    row = 2 * pair * count + first
                    even, odd = splat(pairs[pair, 0]), splat(pairs[pair, 1])
                    low = low + even * load(probes, row)
                    high = high + even * load(probes, row + LANES)
                    next_low = next_low + odd * load(probes, row + count)
                    next_high = next_high + odd * load(probes, row + count + LANES)
                _keep_higher(best, window * count + first, (low + next_low) * factor)
                _keep_higher(best, window * count + first + LANES, (high + next_high) * factor)
    return best


@njit(inline="always")
def _keep_higher(values: np.ndarray, at: int, new: Any) -> None:
    old = load(values, at)
    store(values, at, if_greater(new, old, new, old))
