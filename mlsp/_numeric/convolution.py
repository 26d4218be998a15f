"""A network's convolutions, on images of (frames, rows, channels).

Values are 16-bit integers, which a processor multiplies two at a time, and sums exactly.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import njit

from mlsp._numeric.jit import compiled
from mlsp._numeric.simd import (
    LANES,
    aligned_zeros,
    convert,
    if_greater,
    load,
    plus_pair_products,
    splat,
    store,
)

UNIT = 1 / 256  # What an image's 1 stands for.
_LARGEST = 2**15 - 1
# As many sums as stay in registers: two vectors of channels for each of six pixels.
_PIXELS_AT_ONCE, _CHANNELS_AT_ONCE = 6, 2 * LANES
Vectors = tuple[Any, Any]


def to_units(values: np.ndarray) -> np.ndarray:
    """Numbers as a layer takes them."""
    return np.asarray(np.rint(np.clip(values / UNIT, -_LARGEST, _LARGEST)), np.int16)


class Convolution:
    """One layer, with its bias and a ReLU.

    ``kernels`` are integers (channels, frames, rows, inputs), with channels a multiple of 16, and
    ``scales`` multiply each channel's. Zeros pad each axis along which a kernel's size is odd. A
    residual layer adds its input before the ReLU.
    """

    def __init__(
        self,
        kernels: np.ndarray,
        scales: np.ndarray,
        bias: np.ndarray,
        stride: tuple[int, int] = (1, 1),
        dilation: int = 1,
        is_residual: bool = False,
    ) -> None:
        self.channels, self.frames, self.rows, self.inputs = kernels.shape
        if np.abs(kernels.astype(int)).sum(axis=(1, 2, 3)).max() * _LARGEST >= 2**31:
            raise ValueError("the layer's sums could overflow")
        if stride[1] * self.inputs % 2 or self.channels % 16:
            raise ValueError("the layer's inputs must come in pairs, and its channels in sixteens")
        self.stride, self.dilation, self.is_residual = stride, dilation, is_residual
        self.padding = [size // 2 * (size % 2) for size in (self.frames, self.rows)]
        self.padding[0] *= dilation
        self.scales = np.asarray(scales, np.float32)
        self.bias = np.asarray(bias / UNIT + 0.5, np.float32)  # The half makes truncation round.
        runs = kernels.reshape(self.channels, self.frames, -1).astype(np.int16)
        runs = np.pad(
            runs, [(0, -self.channels % _CHANNELS_AT_ONCE), (0, 0), (0, runs.shape[2] % 2)]
        )
        pairs = runs.view(np.int32).reshape(-1, _CHANNELS_AT_ONCE, self.frames, runs.shape[2] // 2)
        self.kernels = aligned_zeros((len(pairs), *pairs.shape[2:], _CHANNELS_AT_ONCE), np.int32)
        self.kernels[:] = pairs.transpose(0, 2, 3, 1)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        (frames, rows, inputs), (before, below) = image.shape, self.padding
        if inputs != self.inputs:
            raise ValueError(f"the layer takes {self.inputs} channels, not {inputs}")
        padded_rows = rows + 2 * below
        spare_rows = padded_rows * inputs % 2
        padded = np.zeros((frames + 2 * before, padded_rows + spare_rows, inputs), np.int16)
        padded[before : before + frames, below : below + rows] = image
        reach = (self.frames - 1) * self.dilation
        shape = (
            (len(padded) - reach - 1) // self.stride[0] + 1,
            (padded_rows - self.rows) // self.stride[1] + 1,
            self.channels,
        )
        made = np.array(image, np.int16) if self.is_residual else np.zeros(shape, np.int16)
        pairs = padded.reshape(len(padded), -1).view(np.int32)
        strides = self.stride[0], self.stride[1] * inputs // 2
        _add_products(pairs, self.kernels, self.scales, self.bias, *strides, self.dilation, made)
        return made


@compiled
def _add_products(
    pairs: np.ndarray,
    kernels: np.ndarray,
    scales: np.ndarray,
    bias: np.ndarray,
    frame_stride: int,
    pairs_per_stride: int,
    dilation: int,
    made: np.ndarray,
) -> None:
    """Add to ``made``, and rectify it. In a frame, a kernel covers one run of memory."""
    values, per_frame = pairs.reshape(-1), pairs.shape[1]
    rows, channels = made.shape[1:]
    pixels, run, zero = len(made) * rows, kernels.shape[2], (splat(np.int32(0)), splat(np.int32(0)))
    steps = np.empty(kernels.shape[1] * run, np.uint64)  # From a pixel's corner to each input.
    for index in range(len(steps)):
        steps[index] = index // run * dilation * per_frame + index % run
    # The last few repeat the last pixel, so that every pass is full.
    corners = np.empty(pixels + _PIXELS_AT_ONCE, np.uint64)
    for pixel in range(len(corners)):
        frame, row = divmod(min(pixel, pixels - 1), rows)
        corners[pixel] = frame * frame_stride * per_frame + row * pairs_per_stride
    for channel in range(0, channels, _CHANNELS_AT_ONCE):
        for first in range(0, pixels, _PIXELS_AT_ONCE):
            a, b, c, d, e, f = corners[first : first + _PIXELS_AT_ONCE]
            sums = (zero, zero, zero, zero, zero, zero)
            at = channel * len(steps)
            for step in steps:
                kernel = load(kernels, at), load(kernels, at + LANES)
                sums = (
                    _plus_products(sums[0], kernel, values[a + step]),
                    _plus_products(sums[1], kernel, values[b + step]),
                    _plus_products(sums[2], kernel, values[c + step]),
                    _plus_products(sums[3], kernel, values[d + step]),
                    _plus_products(sums[4], kernel, values[e + step]),
                    _plus_products(sums[5], kernel, values[f + step]),
                )
                at += _CHANNELS_AT_ONCE
            for pixel in range(min(_PIXELS_AT_ONCE, pixels - first)):
                target = (first + pixel) * channels
                _add_rectified(made, target, channel, sums[pixel][0], scales, bias)
                if channel + LANES < channels:
                    _add_rectified(made, target, channel + LANES, sums[pixel][1], scales, bias)


@njit(inline="always")
def _plus_products(sums: Vectors, kernel: Vectors, pair: np.int32) -> Vectors:
    inputs = splat(pair)
    return (
        plus_pair_products(sums[0], kernel[0], inputs),
        plus_pair_products(sums[1], kernel[1], inputs),
    )


@njit(inline="always")
def _add_rectified(
    made: np.ndarray, pixel: int, channel: int, sums: Any, scales: np.ndarray, bias: np.ndarray
) -> None:
    value = convert(sums, np.float32) * load(scales, channel) + load(bias, channel)
    value = value + convert(load(made, pixel + channel), np.float32)
    zero, largest = splat(np.float32(0)), splat(np.float32(_LARGEST))
    value = if_greater(value, zero, if_greater(value, largest, largest, value), zero)
    store(made, pixel + channel, convert(value, np.int16))
