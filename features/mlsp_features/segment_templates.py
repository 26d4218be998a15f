"""Templates cut from a segmenter's segments, as the 2013 teams did."""

import math
from collections.abc import Sequence
from typing import Literal, Self

import cv2
import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from mlsp.audio.clip import Clip
from mlsp.audio.matching import BLOCK_STEP
from mlsp.audio.spectrogram import Spectrogram, decibels
from mlsp.bags.segmenter import Segmenter
from mlsp.bags.unsupervised import MedianClipping
from mlsp.plugin.recording import Recording
from mlsp_features._matching import Template, TemplateMatching


class SegmentTemplates(TemplateMatching):
    """Cross-correlation with the segments of training recordings, the largest first.

    The image is the segmenter's spectrogram above ``low_hz``, on a ``scale``, blurred by ``sigma``
    pixels and made ``shrink`` times smaller. ``shift`` counts its rows. Segments are padded by
    ``margin`` pixels of the full spectrogram and cut to ``max_seconds``.
    """

    name = "segment-templates"
    source = "Teams beluga and windmills, 2013"

    segmenter: Segmenter = MedianClipping()
    sources: Literal["all", "any-species", "single-species"] = "any-species"
    scale: Literal["linear", "root", "log"] = "root"
    low_hz: NonNegativeFloat = 0.0
    sigma: PositiveFloat = 1.5
    shrink: PositiveInt = 2
    shift: NonNegativeInt = 2
    margin: NonNegativeInt = 6
    max_seconds: PositiveFloat = 0.8

    def fit(self, recordings: Sequence[Recording], labels: pd.DataFrame) -> Self:
        self._fitted_segmenter = self.segmenter.clone().fit(recordings, self.seed)
        self.spectrogram_: Spectrogram = self._fitted_segmenter.spectrogram
        frames = [
            r.audio.seconds / self.spectrogram_.frame_seconds(r.audio.rate) for r in recordings
        ]
        # In steps, so that folds agree on it, and can share their scores.
        steps = math.ceil(np.median(frames or [1]) / self.shrink / BLOCK_STEP)
        self.usual_frames_ = steps * BLOCK_STEP
        return super().fit(recordings, labels)

    def prepare(self, recording: Recording, *, training: bool) -> None:
        if not training:  # Before fitting, the segmenter's spectrogram is not yet known.
            super().prepare(recording, training=training)

    def image_key(self) -> str:
        settings = self.cache_key("scale", "low_hz", "sigma", "shrink")
        return f"{settings} {self.spectrogram_.cache_key()}"

    def image(self, clip: Clip) -> np.ndarray:
        band = self.spectrogram_.of(clip)[self._lowest_row(clip.rate) :]
        if self.scale != "linear":
            band = np.sqrt(band) if self.scale == "root" else decibels(band)
        blurred = cv2.GaussianBlur(band, (0, 0), self.sigma)
        return np.ascontiguousarray(blurred[:: self.shrink, :: self.shrink])

    def row_hz(self, sample_rate: int) -> np.ndarray:
        hz = self.spectrogram_.frequencies(sample_rate)
        return hz[self._lowest_row(sample_rate) :: self.shrink]

    def cut(self, clip: Clip) -> list[Template]:
        image, lowest = self.cached_image(clip), self._lowest_row(clip.rate)
        longest = max(round(self.max_seconds / self.spectrogram_.frame_seconds(clip.rate)), 1)
        boxes = self._fitted_segmenter.boxes(clip)
        areas = (boxes[:, 1] - boxes[:, 0] + 1) * (boxes[:, 3] - boxes[:, 2] + 1)
        templates = []
        for first, last, low, high in boxes[np.argsort(-areas, kind="stable")]:
            start, top = max(first - self.margin, 0), max(low - lowest - self.margin, 0)
            end, bottom = min(last + self.margin, start + longest - 1), high - lowest + self.margin
            top, bottom, start, end = (edge // self.shrink for edge in (top, bottom, start, end))
            if high >= lowest:
                templates.append(Template(top, image[top : bottom + 1, start : end + 1]))
        return templates

    def cut_key(self) -> str:
        return f"{self.cache_key()} {self._fitted_segmenter.key()}"

    def _lowest_row(self, sample_rate: int) -> int:
        hz = self.spectrogram_.frequencies(sample_rate)
        return min(int((hz < self.low_hz).sum()), len(hz) - 1)
