"""How each band's level is distributed, and how it pulses."""

import functools

import numpy as np
import scipy.fft

from mlsp.audio.clip import Clip
from mlsp.audio.filter_bank import triangular_bands
from mlsp.audio.front_ends.bands import Bands
from mlsp.audio.front_ends.base import FrontEnd
from mlsp.audio.image import blur, row_quantiles
from mlsp_features._banded import Banded, by_band

_QUANTILES = (0.1, 0.9, 0.98, 1.0)
_PULSE_EDGES_HZ = np.geomspace(0.7, 86, 18)
_BANDS_PER_GROUP = 4


class Texture(Banded):
    """Quantiles of each band's level over its noise, and a rhythm spectrum from 0.7 to 86 Hz."""

    name = "texture"
    source = "Ours"

    front_end: FrontEnd = Bands()

    def layout(self, sample_rate: int) -> list[tuple[str, float]]:
        hz = self.front_end.frequencies(sample_rate)
        levels = by_band(hz, *(f"q{100 * q:.0f}" for q in _QUANTILES), "std")
        return levels + by_band(_grouped(hz), *(f"pulse{p:.1f}" for p in _PULSE_EDGES_HZ[1:-1]))

    def measure(self, clip: Clip) -> np.ndarray:
        level = self.front_end.level(clip).heard
        quantiles = row_quantiles(blur(level, 0.5, 0.5), _QUANTILES)
        envelopes = _grouped(self.front_end.fine_level(clip).heard)
        envelopes -= envelopes.mean(axis=1, keepdims=True)
        length = max(2048, 1 << (envelopes.shape[1] - 1).bit_length())
        waves = scipy.fft.rfft(envelopes, length)
        spectra = (np.square(waves.real) + np.square(waves.imag)) / envelopes.shape[1]
        levels = np.column_stack([quantiles, level.std(axis=1)])
        pulses = spectra @ _pulse_bands(length, self.front_end.frame_seconds()).T
        features: np.ndarray = np.log(np.append(levels, pulses) + 1e-9)
        return features


def _grouped(rows: np.ndarray) -> np.ndarray:
    count = len(rows) // _BANDS_PER_GROUP
    whole = rows[: count * _BANDS_PER_GROUP].reshape(count, _BANDS_PER_GROUP, *rows.shape[1:])
    return np.asarray(whole.mean(axis=1))


@functools.cache
def _pulse_bands(length: int, frame_seconds: float) -> np.ndarray:
    return triangular_bands(_PULSE_EDGES_HZ, np.fft.rfftfreq(length, frame_seconds))
