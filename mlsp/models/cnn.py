"""Maxim Milakov's convolutional net on raw spectrograms. It needs the ``cnn`` extra."""

import math
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from mlsp._plumbing.errors import import_extra
from mlsp._plumbing.parallel import parallel_map
from mlsp.audio import memo
from mlsp.audio.clip import Clip
from mlsp.audio.spectrogram import Spectrogram, decibels
from mlsp.models.base import Model
from mlsp.plugin.inputs import Inputs

_ROWS = 64
_FRAMES_PER_STEP = 8  # The net's stride in time.


class ConvolutionalNet(Model):
    """A net that scores ``intervals`` overlapping stretches of a clip, and takes the maximum.

    Clips are shifted at random in training, and ``shifts`` shifts are averaged in prediction.
    Every clip is looped or cut into pieces of the median training length.
    """

    name = "cnn"
    reads = "audio"
    fits_on_one_thread = True

    spectrogram: Spectrogram = Spectrogram(window=0.016, hop=0.008)
    intervals: Annotated[int, Field(ge=1, le=512)] = 32
    channels: Annotated[int, Field(ge=2, le=256)] = 16
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.3
    epochs: PositiveInt = 40
    batch: PositiveInt = 16
    learning_rate: PositiveFloat = 0.005
    shifts: PositiveInt = 5

    def learn(self, inputs: Inputs, labels: np.ndarray) -> None:
        import_extra("torch", "cnn")
        from mlsp.models._cnn_torch import train

        self.seconds_ = float(np.median([r.audio.seconds for r in inputs.recordings]))
        self.seed_ = inputs.seed
        pieces = self._pieces(inputs)
        self.weights_ = train(self, pieces, labels, self.prior_, inputs.seed)

    def infer(self, inputs: Inputs) -> np.ndarray:
        import_extra("torch", "cnn")
        from mlsp.models._cnn_torch import predict

        pieces = self._pieces(inputs)
        shifts = np.random.default_rng(self.seed_).integers(pieces[0].shape[2], size=self.shifts)
        return predict(self, pieces, shifts)

    def _pieces(self, inputs: Inputs) -> list[np.ndarray]:
        def of(clip: Clip) -> np.ndarray:
            key = f"{self.cache_key('spectrogram', 'intervals')} {self.seconds_}"
            return memo.remember(clip, key, lambda: self._cut(clip), disk=False)

        return parallel_map(
            of, [recording.audio for recording in inputs.recordings], "Spectrograms"
        )

    def _cut(self, clip: Clip) -> np.ndarray:
        """Log spectrograms of a fixed size: (pieces, rows, frames)."""
        width = self.intervals * _FRAMES_PER_STEP
        frames = max(round(width * clip.seconds / self.seconds_), 1)
        frames = width if abs(frames - width) < width / 20 else frames
        power = np.square(self.spectrogram.of(clip))
        image = decibels(np.sqrt(cv2.resize(power, (frames, _ROWS), interpolation=cv2.INTER_AREA)))
        count = math.ceil(frames / width)
        looped = np.take((image - np.median(image)) / 20, range(count * width), axis=1, mode="wrap")
        return np.array(np.split(looped, count, axis=1), np.float32)
