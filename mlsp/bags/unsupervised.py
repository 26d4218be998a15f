"""Segmenters that need no painted examples."""

from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from mlsp.audio.clip import Clip
from mlsp.audio.noise import row_medians, whiten_for_segmentation
from mlsp.audio.spectrogram import PAPER_2012, Spectrogram, decibels
from mlsp.bags.segmenter import Segmenter

_TINY = 1e-9
_SQUARE = np.ones((3, 3), np.uint8)


class MedianClipping(Segmenter):
    """Pixels above a multiple of both their row's and their column's median.

    They are then closed, dilated and median-filtered, each over 3 × 3 pixels.
    """

    name = "median-clipping"

    factor: PositiveFloat = 3.0

    def scores(self, clip: Clip) -> np.ndarray:
        image = self.spectrogram.of(clip)
        ratios: np.ndarray = image / (
            np.maximum(row_medians(image), row_medians(image.T).T) + _TINY
        )
        return ratios

    def select(self, scores: np.ndarray) -> np.ndarray:
        closed = cv2.morphologyEx((scores > self.factor).view(np.uint8), cv2.MORPH_CLOSE, _SQUARE)
        return cv2.medianBlur(cv2.dilate(closed, _SQUARE), 3)


class GradientOutline(Segmenter):
    """Team beluga's: smooth, keep the steepest pixels as outlines, and fill their holes."""

    name = "gradient"

    spectrogram: Spectrogram = Spectrogram(window=0.032, hop=0.008)
    min_pixels: PositiveInt = 99
    scale: Literal["linear", "log"] = "linear"
    low_hz: NonNegativeFloat = 1750.0
    sigma: PositiveFloat = 3.0
    radius: PositiveInt = 3
    percentile: Annotated[float, Field(gt=0, lt=100)] = 90.0

    def scores(self, clip: Clip) -> np.ndarray:
        image = self.spectrogram.of(clip)
        low = min(
            int((self.spectrogram.frequencies(clip.rate) < self.low_hz).sum()), len(image) - 1
        )
        band = decibels(image[low:]) if self.scale == "log" else image[low:]
        across, down = np.ogrid[-self.radius : self.radius + 1, -self.radius : self.radius + 1]
        disc = (across**2 + down**2 <= self.radius**2).astype(np.uint8)
        smooth = cv2.GaussianBlur(band, (0, 0), self.sigma)
        gradient = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, disc)
        above = gradient - np.percentile(gradient, self.percentile)
        return np.pad(above / (gradient.mean() + _TINY), ((low, 0), (0, 0)), constant_values=-10)

    def select(self, scores: np.ndarray) -> np.ndarray:
        outlines = np.pad(scores > 1e-6, 1).astype(np.uint8)
        cv2.floodFill(outlines, np.zeros(np.add(outlines.shape, 2), np.uint8), (0, 0), (2,))
        return outlines[1:-1, 1:-1] != 2


class SubBandEnergy(Segmenter):
    """Team Herbal Candy's: coarse bands whose energy is ``ratio`` times their median.

    Pre-emphasis, a high-pass and a 3 × 3 median filter come first.
    """

    name = "sub-band"

    spectrogram: Spectrogram = Spectrogram(window=0.032, hop=0.008)
    bands: PositiveInt = 16
    low_hz: NonNegativeFloat = 500.0
    pre_emphasis: Annotated[float, Field(ge=0, le=1)] = 0.97
    ratio: PositiveFloat = 3.0

    def scores(self, clip: Clip) -> np.ndarray:
        hz = self.spectrogram.frequencies(clip.rate)
        # The response of y[n] = x[n] - a x[n - 1], applied to the magnitudes.
        response = np.abs(
            1 - self.pre_emphasis * np.exp(-1j * np.pi * np.arange(len(hz)) / len(hz))
        )
        gains = (response * (hz >= self.low_hz)).astype(np.float32)
        image = cv2.medianBlur(self.spectrogram.of(clip) * gains[:, None], 3)
        band_of_row = np.arange(len(hz)) * min(self.bands, len(hz)) // len(hz)
        energy = np.add.reduceat(np.square(image), np.unique(band_of_row, return_index=True)[1])
        ratios: np.ndarray = energy / (row_medians(energy) + _TINY**2)
        return ratios[band_of_row]

    def select(self, scores: np.ndarray) -> np.ndarray:
        return scores > self.ratio


class CannyPerimeter(Segmenter):
    """Team JM-JD's: threshold the blurred, whitened image, and keep regions by their Canny edge.

    ``threshold`` is in multiples of the noise floor. A recipe's grid can tune it.
    """

    name = "canny"

    spectrogram: Spectrogram = PAPER_2012
    min_pixels: PositiveInt = 1
    sigma: PositiveFloat = 2.0
    threshold: PositiveFloat = 2.0
    min_perimeter: PositiveInt = 20

    def scores(self, clip: Clip) -> np.ndarray:
        whitened = whiten_for_segmentation(self.spectrogram.of(clip))
        return cv2.GaussianBlur(whitened, (0, 0), self.sigma)

    def select(self, scores: np.ndarray) -> np.ndarray:
        mask = np.pad(scores > self.threshold, 2).astype(np.uint8)
        count, labels = cv2.connectedComponents(mask)
        # An edge pixel may lie just outside its region.
        owners = cv2.dilate(labels.astype(np.float32), _SQUARE)
        on_edges = owners[cv2.Canny(mask * 255, 100, 200) > 0]
        perimeters = np.bincount(on_edges.astype(int), minlength=count)
        kept = labels > 0
        kept[kept] = perimeters[labels[kept].astype(int)] >= self.min_perimeter
        return kept[2:-2, 2:-2]
