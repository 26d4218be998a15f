"""Summing a spectrum's power into bands."""

import numpy as np

from mlsp._numeric.jit import compiled
from mlsp._numeric.simd import LANES, aligned_zeros, load, splat, store, total


class FilterBank:
    """Gains (bands, rows), stored so that each band reads only the rows that it covers."""

    def __init__(self, gains: np.ndarray) -> None:
        self.rows = gains.shape[1]
        # In the packed order of a spectrum, padded to whole vectors.
        doubled = np.pad(np.repeat(gains, 2, axis=1)[:, 1:], ((0, 0), (0, 1)))
        self._gains = aligned_zeros((len(gains), -(-doubled.shape[1] // LANES), LANES))
        self._gains.reshape(len(gains), -1)[:, : doubled.shape[1]] = doubled
        used = np.abs(self._gains).sum(axis=2) > 0
        ends = (used.shape[1] - used[:, ::-1].argmax(axis=1)) * used.any(axis=1)
        self._spans = np.column_stack([used.argmax(axis=1), ends])

    def power(self, spectra: np.ndarray) -> np.ndarray:
        """From OpenCV's packed float32 spectra (frames, 2 × rows) to (frames, bands)."""
        if spectra.shape[1] != 2 * self.rows:
            raise ValueError(f"the bands cover {self.rows} rows, not {spectra.shape[1] // 2}")
        return _band_sums(np.ascontiguousarray(spectra), self._gains, self._spans)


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
def _band_sums(parts: np.ndarray, gains: np.ndarray, spans: np.ndarray) -> np.ndarray:
    sums = np.empty((len(parts), len(gains)), np.float32)
    width, vectors = parts.shape[1], gains.shape[1]
    squares = np.zeros(vectors * LANES, np.float32)
    for frame in range(len(parts)):
        for vector in range(width // LANES):
            values = load(parts, frame * width + vector * LANES)
            store(squares, vector * LANES, values * values)
        for index in range(width // LANES * LANES, width):
            squares[index] = parts[frame, index] ** 2
        for band in range(len(gains)):
            running = splat(np.float32(0))
            for vector in range(spans[band, 0], spans[band, 1]):
                gain = load(gains, (band * vectors + vector) * LANES)
                running = running + gain * load(squares, vector * LANES)
            sums[frame, band] = total(running)
    return sums
