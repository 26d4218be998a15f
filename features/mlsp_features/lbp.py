"""Spectrogram texture as local binary patterns."""

from itertools import product

import numpy as np
from pydantic import PositiveInt

from mlsp._numeric.jit import compiled
from mlsp.audio.clip import Clip
from mlsp.audio.image import blur
from mlsp.audio.spectrogram import PAPER_2012, decibels
from mlsp_features._banded import Banded, by_band

_PATTERNS = 59  # The uniform patterns of 8 neighbours, and one for all others.
_RADIUS = 2
_TURNS = np.arange(8) * np.pi / 4
# Rows down and columns across, rounded as scikit-image rounds them.
_NEIGHBOURS = np.round(_RADIUS * np.column_stack([-np.sin(_TURNS), np.cos(_TURNS)]), 5)


class LocalBinaryPatterns(Banded):
    """Histograms of uniform patterns (8 neighbours, radius 2) in even ``zones`` of frequency."""

    name = "lbp"
    source = "Costa et al. 2012, used by Tap and Huttunen; the zones are ours"

    zones: PositiveInt = 8

    def layout(self, sample_rate: int) -> list[tuple[str, float]]:
        hz = (np.arange(self.zones) + 0.5) * sample_rate / 2 / self.zones
        return by_band(hz, *(f"pattern{pattern}" for pattern in range(_PATTERNS)))

    def measure(self, clip: Clip) -> np.ndarray:
        levels = np.rint(blur(decibels(PAPER_2012.of(clip)), 1, 1)).astype(np.int16)
        zones = [zone.ravel() for zone in np.array_split(uniform_patterns(levels), self.zones)]
        return np.ravel(
            [np.bincount(zone, minlength=_PATTERNS) / max(len(zone), 1) for zone in zones]
        )


def uniform_patterns(image: np.ndarray) -> np.ndarray:
    """Each pixel's pattern, as scikit-image's ``nri_uniform`` numbers it, several times as fast."""
    numbers = np.full(256, _PATTERNS - 1)
    numbers[[0, 255]] = 0, _PATTERNS - 2
    for number, (ones, turns) in enumerate(product(range(1, 8), range(8)), start=1):
        numbers[sum(1 << (bit - turns) % 8 for bit in range(ones))] = number
    return np.asarray(numbers[_neighbours_above(np.pad(image.astype(float), _RADIUS + 1))])


@compiled
def _neighbours_above(padded: np.ndarray) -> np.ndarray:
    """A bit for each neighbour that, by bilinear interpolation, is no lower than the pixel."""
    edge = _RADIUS + 1
    bits = np.zeros((len(padded) - 2 * edge, padded.shape[1] - 2 * edge), np.uint8)
    for bit, (down, across) in enumerate(_NEIGHBOURS):
        left, places = edge + int(np.floor(across)), np.arange(bits.shape[1]) + across
        rightness = places - np.floor(places)
        for row, own_bits in enumerate(bits):
            top, lowness = edge + int(np.floor(row + down)), row + down - np.floor(row + down)
            upper, lower = padded[top, left:], padded[top + 1, left:]
            centre = padded[edge + row, edge:]
            for at in range(len(own_bits)):
                share = rightness[at]
                above = (1 - share) * upper[at] + share * upper[at + 1]
                below = (1 - share) * lower[at] + share * lower[at + 1]
                own_bits[at] |= ((1 - lowness) * above + lowness * below >= centre[at]) << bit
    return bits
