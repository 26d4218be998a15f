"""BirdNET 2.4, with its spectrograms and its last layer worked out here.

Two thirds of the stock file's time go to the FFT inside it, and it reads the last layer's 26 MB
for each window. So the graph is cut down to its convolutions. The numbers of tensors and
operators below are those of the one file that has this digest.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mlsp.networks.real_spectrogram import RealSpectrogram
from mlsp.networks.runtimes import Run, packed, tflite_runner, tflite_schema

SHA256 = "55f3e4055b1a13bfa9a2452731d0d34f6a02d6b775a334362665892794165e4c"
EMBEDDING, SCORES = 545, 546
_BANDS, _FRAMES = 96, 511
_IMAGE = 265
_KEPT_OPERATORS = slice(95, -1)
_IMAGE_SCALES, _IMAGE_OFFSETS, _HEAD_MATRIX, _HEAD_BIAS = 163, 162, 164, 142
_HOPS, _TAPERS, _MEL_GAINS, _POWERS = (278, 280), (129, 126), (166, 168), (165, 167)
_WINDOWS_AT_ONCE = 2  # More overflow the cache, and gain nothing.
_ROWS_AT_ONCE = 32  # Always so many, or a row's last digits would depend on how many there are.


class CutBirdnet:
    """The network in three parts, which together give what the stock file does."""

    def __init__(self, path: Path) -> None:
        model = tflite_schema().ModelT.InitFromPackedBuf(path.read_bytes(), 0)
        tensors = model.subgraphs[0].tensors

        def taken(number: int) -> np.ndarray:
            buffer = model.buffers[tensors[number].buffer]
            values, buffer.data = buffer.data.view(np.float32), None
            return np.array(values.reshape(tensors[number].shape))

        self.head, self.bias = taken(_HEAD_MATRIX), taken(_HEAD_BIAS)
        self.spectrograms = [
            RealSpectrogram(hop, taken(taper), taken(gains)[::-1])
            for hop, taper, gains in zip(_HOPS, _TAPERS, _MEL_GAINS, strict=True)
        ]
        by_channel = (
            np.hstack([taken(power) for power in _POWERS]),
            taken(_IMAGE_SCALES),
            taken(_IMAGE_OFFSETS),
        )
        self.powers, self.scales, self.offsets = (np.tile(pair, _FRAMES) for pair in by_channel)
        _cut(model)
        self.content = packed(model)

    def runner(self) -> Run:
        """A function from windows to their embeddings, for one thread at a time."""

        @functools.cache
        def convolutions(batch: int) -> Callable[[np.ndarray], list[np.ndarray]]:
            return tflite_runner(self.content, [batch, _BANDS, _FRAMES, 2], [EMBEDDING])

        def run(windows: Sequence[np.ndarray]) -> Iterator[list[np.ndarray]]:
            for batch in itertools.batched(windows, _WINDOWS_AT_ONCE):
                images = np.stack([self._image(window) for window in batch])
                yield from ([row] for row in convolutions(len(batch))(images)[0])

        return run

    def _image(self, window: np.ndarray) -> np.ndarray:
        samples = window - window.min()
        samples /= samples.max() + np.float32(1e-6)
        samples -= 0.5
        samples *= 2
        squares = cv2.merge([each.squares(samples, _FRAMES) for each in self.spectrograms])
        # Several times as fast as a power.
        image = cv2.exp(cv2.log(squares.reshape(_BANDS, -1)) * self.powers)
        return np.asarray(image * self.scales + self.offsets)

    def logits(self, embeddings: np.ndarray, classes: list[int] | None) -> np.ndarray:
        """From (windows, 1024) to (windows, classes)."""
        if classes is not None:
            return np.asarray(embeddings @ self.head[classes].T.astype(float) + self.bias[classes])
        rows = np.pad(embeddings, ((0, -len(embeddings) % _ROWS_AT_ONCE), (0, 0)))
        blocks = [block @ self.head.T for block in np.split(rows, len(rows) // _ROWS_AT_ONCE)]
        return np.asarray(np.vstack(blocks)[: len(embeddings)] + self.bias)


def _cut(model: Any) -> None:
    """Keep the convolutions. With every shape a constant, XNNPACK runs them all in one piece."""
    graph, kinds = model.subgraphs[0], tflite_schema().BuiltinOperator
    kept = []
    for operator in graph.operators[_KEPT_OPERATORS]:
        code = model.operatorCodes[operator.opcodeIndex]
        kind = max(code.builtinCode, code.deprecatedBuiltinCode)
        if kind == kinds.RESHAPE:
            shape = np.array([-1, *graph.tensors[operator.outputs[0]].shape[1:]], np.int32)
            model.buffers[graph.tensors[operator.inputs[1]].buffer].data = shape.view(np.uint8)
        if kind not in (kinds.SHAPE, kinds.STRIDED_SLICE, kinds.PACK):
            kept.append(operator)
    graph.operators, graph.inputs, graph.outputs = kept, [_IMAGE], [EMBEDDING]
    model.signatureDefs = None
