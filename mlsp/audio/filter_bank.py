"""Summing a spectrum's power into bands."""

import numpy as np

from mlsp._numeric.fft import COMPLEX, Plan, load_complex, plan_for, real_pair, transform
from mlsp._numeric.jit import compiled
from mlsp._numeric.simd import LANES, aligned_zeros, load, splat, store

_DEALT_AT_ONCE = 256  # So that they stay in the cache.


class FilterBank:
    """Gains (bands, rows), stored so that each band reads only the rows that it covers."""

    def __init__(self, gains: np.ndarray) -> None:
        self._gains = np.ascontiguousarray(gains, np.float32)
        self._spans = used_spans(gains).astype(np.uint64)

    def power(self, samples: np.ndarray, taper: np.ndarray, hop: int) -> np.ndarray:
        """(bands, frames), from float32 samples. The FFT is twice as long as there are rows."""
        length, frames = 2 * self._gains.shape[1], 1 + (len(samples) - len(taper)) // hop
        if len(taper) > length:
            raise ValueError(f"the bands cover {length // 2} rows, not {len(taper) // 2}")
        # Each vector lane takes its own run of the frames.
        run = -(-frames // LANES)
        dealt = aligned_zeros(((run - 1) * hop + length, LANES))
        _deal(samples, run * hop, dealt)
        sums, halved = np.empty((len(self._gains), run, LANES), np.float32), np.zeros(length, "f4")
        halved[: len(taper)] = taper / 2
        scratch = aligned_zeros((length, LANES)), aligned_zeros((length // 2 + 1, LANES))
        _band_sums(dealt, hop, halved, plan_for(length), self._gains, self._spans, *scratch, sums)
        in_order = sums.transpose(0, 2, 1).reshape(len(sums), run * LANES)
        return np.ascontiguousarray(in_order[:, :frames])


def used_spans(gains: np.ndarray) -> np.ndarray:
    """Each band's first row with any gain, and the row after its last: (bands, 2)."""
    is_used = gains != 0
    ends = (gains.shape[1] - is_used[:, ::-1].argmax(axis=1)) * is_used.any(axis=1)
    return np.column_stack([is_used.argmax(axis=1), ends])


def mel_edges(bands: int, low_hz: float, high_hz: float) -> np.ndarray:
    """The ``bands + 2`` corners of triangular bands, even in mel = 2595 log10(1 + Hz / 700)."""
    edges: np.ndarray = np.geomspace(700 + low_hz, 700 + high_hz, bands + 2) - 700
    return edges


def triangular_bands(edges: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Gains (bands, rows) that average the rows under each triangle.

    A triangle narrower than the rows' spacing is widened to it, so that no band is empty.
    """
    centres, spacing = edges[1:-1, None], frequencies[1]
    widths = np.maximum(np.diff(edges), spacing)[:, None]
    slopes = np.maximum((centres - frequencies) / widths[:-1], (frequencies - centres) / widths[1:])
    gains = np.maximum(1 - slopes, 0)
    return (gains / np.maximum(gains.sum(axis=1, keepdims=True), 1e-12)).astype(np.float32)


@compiled
def _deal(samples: np.ndarray, stride: int, dealt: np.ndarray) -> None:
    """Each lane gets the samples from ``stride`` after those of the lane before."""
    for first in range(0, len(dealt), _DEALT_AT_ONCE):
        for lane in range(LANES):
            own, target = samples[lane * stride + first :], dealt[first : first + _DEALT_AT_ONCE]
            for at in range(min(len(own), len(target))):
                target[at, lane] = own[at]


@compiled
def _band_sums(
    dealt: np.ndarray,
    hop: int,
    halved_taper: np.ndarray,
    plan: Plan,
    gains: np.ndarray,
    spans: np.ndarray,
    values: np.ndarray,
    powers: np.ndarray,
    sums: np.ndarray,
) -> None:
    half, run = len(plan.places), sums.shape[1]
    for frame in range(run):
        for k in range(half):
            even, odd = load_complex(dealt, (frame * hop + 2 * k) * LANES)
            at = plan.places[k] * COMPLEX
            store(values, at, even * splat(halved_taper[2 * k]))
            store(values, at + LANES, odd * splat(halved_taper[2 * k + 1]))
        transform(values, plan)
        for k in range(half // 2 + 1):
            low, high = real_pair(values, plan, k)
            store(powers, (half - k) * LANES, high[0] * high[0] + high[1] * high[1])
            store(powers, k * LANES, low[0] * low[0] + low[1] * low[1])
        for band in range(len(gains)):
            running = splat(np.float32(0))
            for row in range(spans[band, 0], spans[band, 1]):
                running = running + splat(gains[band, row]) * load(powers, np.int64(row) * LANES)
            store(sums, (band * run + frame) * LANES, running)
