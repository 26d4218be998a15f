"""The frequency of the loudest bin over time."""

import numpy as np
from pydantic import PositiveInt

from mlsp.audio.clip import Clip
from mlsp.audio.image import blur
from mlsp.audio.noise import whiten_for_segmentation
from mlsp.audio.spectrogram import PAPER_2012
from mlsp.plugin.base import Plugin


class PeakTrack(Plugin):
    """The frequency of the whitened spectrogram's peak, at ``points`` times and as a histogram.

    The histogram weighs frames by their peak's power, and does not depend on when a bird sings.
    """

    name = "peak-track"
    source = "Tap and Huttunen, 2013; the fixed length and the histogram are ours"

    points: PositiveInt = 32
    bins: PositiveInt = 48

    def columns(self) -> list[str]:
        return [f"hz-{n}" for n in range(self.points)] + [f"share-{n}" for n in range(self.bins)]

    def measure(self, clip: Clip) -> np.ndarray:
        image = blur(whiten_for_segmentation(PAPER_2012.of(clip)), 1, 1)
        hz, peaks = PAPER_2012.frequencies(clip.rate)[image.argmax(axis=0)], image.max(axis=0)
        stretches = np.array_split(np.arange(len(hz)), self.points)
        track = [hz[part[peaks[part].argmax()]] if len(part) else 0 for part in stretches]
        weights = np.square(peaks, dtype=float)
        shares = np.histogram(hz, self.bins, (0, clip.rate / 2), weights=weights)[0]
        return np.append(track, shares / (shares.sum() or 1))
