"""The parts of an image that an editor or a codec left almost empty.

They would pass for the noise floor, and make the real noise look like sound.
"""

import math

import numpy as np

from mlsp.audio.image import row_quantiles

_PER_DECIBEL = math.log(10) / 10
_BLOCK_SECONDS, _SHORTEST_PADDING_BLOCKS, _FEWEST_STEADY_BLOCKS = 0.046, 3, 12
# The quantile at which the real noise may lie, how far below it padding must then be, and how flat.
# Where most of a clip is quiet, the rest may be a broad rasp, so the quiet must be white.
_FLOORS_DROPS_AND_SPREADS_DB = ((0.5, 6, np.inf), (0.8, 12, 3))
_MOST_RUNS = 3  # More are the gaps in a rhythm.
_STEADY_DB, _STEADY_SHARE, _SHARE_OF_ROWS, _AUDIBLE_DB = 1.5, 0.2, 0.65, 4
_DITHER_PEAK_DB, _CALL_DB = 6, 20
_CLIFF_DB, _CLIFF_ROWS, _LOWEST_CLIFF_HZ, _LOWEST_FLOOR_HZ = 12, 3, 3_000, 1_000


def is_padding(power: np.ndarray, frame_seconds: float) -> np.ndarray:
    """The frames of dither or of a fade: far below a steady noise floor, with nothing in them."""
    (rows, frames), size = power.shape, max(round(_BLOCK_SECONDS / frame_seconds), 1)
    if (count := frames // size) < _FEWEST_STEADY_BLOCKS:
        return np.zeros(frames, bool)
    sums = sum(power[:, offset : count * size : size] for offset in range(size))
    blocks = np.log(sums) / np.float32(_PER_DECIBEL)
    # Calls seldom fill half the rows, so this follows the noise.
    noise = row_quantiles((blocks - blocks.mean(axis=1, keepdims=True)).T, (0.5,))[:, 0]
    ordered, is_hushed = np.sort(noise), np.zeros(count, bool)
    for quantile, drop, spread in _FLOORS_DROPS_AND_SPREADS_DB:
        floor = ordered[int(quantile * (count - 1))]
        is_steady = np.abs(noise - floor) < _STEADY_DB
        enough = max(_STEADY_SHARE * count, _FEWEST_STEADY_BLOCKS)
        if ordered[0] < floor - drop and is_steady.sum() >= enough:
            heights = blocks - row_quantiles(blocks[:, is_steady], (0.5,))
            is_low = (heights < -drop).sum(axis=0) >= _SHARE_OF_ROWS * rows
            if is_low.any() and np.ptp(row_quantiles(blocks[:, is_low], (0.5,))) < spread:
                # In a band that a codec emptied, dither is the louder, but it is steady.
                hush = np.maximum(row_quantiles(heights[:, is_low], (0.5,)) + _DITHER_PEAK_DB, 0)
                is_hushed |= is_low & (heights < hush + _AUDIBLE_DB).all(axis=0)
    return _long_runs(is_hushed)[np.minimum(np.arange(frames) // size, count - 1)]


def _long_runs(is_hushed: np.ndarray) -> np.ndarray:
    """The runs that are no mere gap between notes, with the block on each side that they reach."""
    edges = np.flatnonzero(np.diff(is_hushed, prepend=False, append=False)).reshape(-1, 2)
    is_kept = np.zeros_like(is_hushed)
    if len(edges) > _MOST_RUNS:
        return is_kept
    for first, last in edges:
        if last - first >= _SHORTEST_PADDING_BLOCKS or first == 0 or last == len(is_hushed):
            is_kept[max(first - 1, 0) : last + 1] = True
    return is_kept


def rows_below_cliff(power: np.ndarray, row_hz: np.ndarray) -> int:
    """How many rows a codec or a resampler left. Above them, all falls away at once."""
    floor = np.log(row_quantiles(power[:, ::4], (0.5,))[:, 0]) / _PER_DECIBEL
    # The lowest so far, as the top of an insect's steady band is a cliff too.
    below = np.minimum.accumulate(np.where(row_hz < _LOWEST_FLOOR_HZ, np.inf, floor))
    above = np.maximum.accumulate(floor[::-1])[::-1]
    drops = below[:-_CLIFF_ROWS] - above[_CLIFF_ROWS:]
    cliffs = np.flatnonzero((drops > _CLIFF_DB) & (row_hz[:-_CLIFF_ROWS] > _LOWEST_CLIFF_HZ))
    if not len(cliffs):
        return len(power)
    last = int(cliffs[0])
    # Where a filter has only thinned the noise, calls still stand above the cliff.
    loudest = np.log(power[last + _CLIFF_ROWS + 1 :].max(initial=1e-30)) / _PER_DECIBEL
    is_empty = loudest < below[last] + _CALL_DB
    return last + 1 if is_empty else len(power)
