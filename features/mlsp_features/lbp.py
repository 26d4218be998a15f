"""Spectrogram texture as local binary patterns."""

import numpy as np
from pydantic import PositiveInt

from mlsp.audio.clip import Clip
from mlsp.audio.image import blur
from mlsp.audio.spectrogram import PAPER_2012, decibels
from mlsp_features._banded import Banded, by_band

_PATTERNS = 59  # The uniform patterns of 8 neighbours, and one for all others.


class LocalBinaryPatterns(Banded):
    """Histograms of uniform patterns (8 neighbours, radius 2) in even ``zones`` of frequency."""

    name = "lbp"
    source = "Costa et al. 2012, used by Tap and Huttunen; the zones are ours"

    zones: PositiveInt = 8

    def layout(self, sample_rate: int) -> list[tuple[str, float]]:
        hz = (np.arange(self.zones) + 0.5) * sample_rate / 2 / self.zones
        return by_band(hz, *(f"pattern{pattern}" for pattern in range(_PATTERNS)))

    def measure(self, clip: Clip) -> np.ndarray:
        from skimage.feature import local_binary_pattern

        levels = np.rint(blur(decibels(PAPER_2012.of(clip)), 1, 1)).astype(np.int16)
        patterns = local_binary_pattern(levels, 8, 2, "nri_uniform").astype(int)
        zones = [zone.ravel() for zone in np.array_split(patterns, self.zones)]
        return np.ravel(
            [np.bincount(zone, minlength=_PATTERNS) / max(len(zone), 1) for zone in zones]
        )
