"""Anil Thomas's band features."""

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from mlsp.audio.clip import Clip
from mlsp.audio.noise import whiten_for_segmentation
from mlsp.audio.spectrogram import PAPER_2012
from mlsp_features._banded import Banded, by_band


class ThresholdedBands(Banded):
    """In each of 16 even bands, the mean of the pixels above a threshold, or 0 if there are none.

    The spectrogram is whitened, so ``threshold`` is in multiples of the noise floor.
    """

    name = "thresholded-bands"
    source = "Anil Thomas, 2013; the threshold is ours"

    bands: PositiveInt = 16
    threshold: PositiveFloat = 4.0

    def layout(self, sample_rate: int) -> list[tuple[str, float]]:
        return by_band((np.arange(self.bands) + 0.5) * sample_rate / 2 / self.bands, "mean")

    def measure(self, clip: Clip) -> np.ndarray:
        image = whiten_for_segmentation(PAPER_2012.of(clip))
        loud = [band[band > self.threshold] for band in np.array_split(image, self.bands)]
        return np.array([pixels.mean() if pixels.size else 0 for pixels in loud])
