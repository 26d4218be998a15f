"""The default template features."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from pydantic import PositiveInt

from mlsp.audio import memo
from mlsp.audio.clip import Clip
from mlsp.audio.front_ends.bands import Bands
from mlsp.audio.front_ends.base import FrontEnd
from mlsp.audio.image import blur
from mlsp.audio.noise import row_medians
from mlsp.plugin.recording import Recording
from mlsp_features._matching import Template, TemplateMatching

_REACH, _MARGIN = 12, 4  # In pixels of the band image.
_FAINTEST_PEAK, _SHARE_OF_PEAK = 0.2, 0.4


class Templates(TemplateMatching):
    """Cross-correlation with the most salient sounds of the training recordings.

    Up to ``per_recording`` patches are cut around peaks of a sharpened band spectrogram. A column
    is the square of a template's best correlation, within ``shift`` bands of its own.
    """

    name = "templates"
    source = "After teams beluga and windmills, 2013; the front end is ours"

    front_end: FrontEnd = Bands()
    per_recording: PositiveInt = 8

    def image_key(self) -> str:
        return self.cache_key("front_end")

    def image(self, clip: Clip) -> np.ndarray:
        soft = blur(self.front_end.level(clip).heard, 0.5, 0.5)
        return soft - np.float32(0.8) * blur(soft, 1.5, 1.5)

    def row_hz(self, sample_rate: int) -> np.ndarray:
        return self.front_end.frequencies(sample_rate)

    def prepare(self, recording: Recording, *, training: bool) -> None:
        super().prepare(recording, training=training)
        if training and not memo.has(recording.audio, self.cut_key()):
            self.candidates(recording.audio)

    def cut(self, clip: Clip) -> list[Template]:
        image, boxes = self.cached_image(clip), self._boxes(self.front_end.level(clip).heard)
        return [Template(rows.start, image[rows, frames]) for rows, frames in boxes]

    def cut_key(self) -> str:
        return f"peak templates {self.cache_key('front_end', 'per_recording')}"

    def transform(self, recordings: Sequence[Recording]) -> np.ndarray:
        squares: np.ndarray = np.square(np.maximum(super().transform(recordings), 0))
        return squares

    def _boxes(self, level: np.ndarray) -> Iterator[tuple[slice, slice]]:
        height = blur(level, 1, 1.5)
        height -= row_medians(height)
        height -= np.maximum(row_medians(height.T).T, 0)  # Clicks and rain fill whole columns.
        untaken = height.copy()
        for rank in range(self.per_recording):
            row, frame = divmod(int(untaken.argmax()), untaken.shape[1])
            if untaken[row, frame] < (_FAINTEST_PEAK if rank else 1e-3):
                return
            top, start = max(row - _REACH, 0), max(frame - _REACH, 0)
            near = height[top : row + _REACH, start : frame + _REACH]
            high = (near >= _SHARE_OF_PEAK * height[row, frame]).astype(np.uint8)
            scratch = np.zeros(np.add(high.shape, 2), np.uint8)
            x, y, wide, tall = cv2.floodFill(
                high, scratch, (frame - start, row - top), (2,), flags=8
            )[3]
            box = (
                slice(max(top + y - _MARGIN, 0), top + y + tall + _MARGIN),
                slice(max(start + x - _MARGIN, 0), start + x + wide + _MARGIN),
            )
            untaken[box] = 0
            yield box
