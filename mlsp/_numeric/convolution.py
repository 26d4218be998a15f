"""A network's convolutions, on images of (frames, rows, channels)."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import njit
from numba.core.codegen import get_host_cpu_features

from mlsp._numeric.jit import compiled
from mlsp._numeric.simd import LANES, aligned_zeros, if_greater, load, splat, store

# As many sums as stay in registers. Either way, each is added up in the same order.
_PIXELS_AT_ONCE, _VECTORS_AT_ONCE = 6, 2 if "+avx512f" in get_host_cpu_features() else 1
Six = tuple[Any, ...]


class Convolution:
    """One layer, with its bias and a ReLU.

    ``kernels`` are (channels, frames, rows, inputs), with channels a multiple of 16. Zeros pad each
    axis along which a kernel's size is odd. A residual layer adds its input before the ReLU.
    """

    def __init__(
        self,
        kernels: np.ndarray,
        bias: np.ndarray,
        stride: tuple[int, int] = (1, 1),
        dilation: int = 1,
        is_residual: bool = False,
    ) -> None:
        self.channels, self.frames, self.rows, self.inputs = kernels.shape
        self.stride, self.dilation, self.is_residual = stride, dilation, is_residual
        self.padding = [size // 2 * (size % 2) for size in (self.frames, self.rows)]
        self.padding[0] *= dilation
        self.bias = np.asarray(bias, np.float32)
        by_vector = kernels.reshape(self.channels // LANES, LANES, self.frames, -1)
        self.kernels = aligned_zeros((len(by_vector), *by_vector.shape[2:], LANES))
        self.kernels[:] = by_vector.transpose(0, 2, 3, 1)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        (frames, rows, inputs), (before, below) = image.shape, self.padding
        if inputs != self.inputs:
            raise ValueError(f"the layer takes {self.inputs} channels, not {inputs}")
        padded = np.zeros((frames + 2 * before, rows + 2 * below, inputs), np.float32)
        padded[before : before + frames, below : below + rows] = image
        reach = (self.frames - 1) * self.dilation
        shape = (
            (len(padded) - reach - 1) // self.stride[0] + 1,
            (padded.shape[1] - self.rows) // self.stride[1] + 1,
            self.channels,
        )
        made = np.add(image, self.bias) if self.is_residual else np.tile(self.bias, (*shape[:2], 1))
        _add_products(padded, self.kernels, *self.stride, self.dilation, made)
        return np.asarray(made)


@compiled
def _add_products(
    padded: np.ndarray,
    kernels: np.ndarray,
    frame_stride: int,
    row_stride: int,
    dilation: int,
    made: np.ndarray,
) -> None:
    """Add to ``made``, and rectify it. In a frame, a kernel covers one run of memory."""
    values, per_frame = padded.reshape(-1), padded.shape[1] * padded.shape[2]
    rows, channels = made.shape[1:]
    pixels, run, zero = len(made) * rows, kernels.shape[2], splat(np.float32(0))
    per_vector = kernels.shape[1] * run * LANES
    # The last few repeat the last pixel, so that every pass is full.
    corners = np.empty(pixels + _PIXELS_AT_ONCE, np.uint64)
    for pixel in range(len(corners)):
        frame, row = divmod(min(pixel, pixels - 1), rows)
        corners[pixel] = frame * frame_stride * per_frame + row * row_stride * padded.shape[2]
    for vector in range(0, len(kernels), _VECTORS_AT_ONCE):
        is_pair = _VECTORS_AT_ONCE == 2 and vector + 1 < len(kernels)
        to_partner = per_vector if is_pair else 0
        for first in range(0, pixels, _PIXELS_AT_ONCE):
            a, b, c, d, e, f = corners[first : first + _PIXELS_AT_ONCE]
            sums = partners = (zero, zero, zero, zero, zero, zero)
            at = vector * per_vector
            for tap in range(kernels.shape[1]):
                start = tap * dilation * per_frame
                for step in range(start, start + run):
                    inputs = _gathered(values, (a, b, c, d, e, f), np.uint64(step))
                    sums = _plus_products(sums, load(kernels, at), inputs)
                    if _VECTORS_AT_ONCE == 2:
                        partners = _plus_products(partners, load(kernels, at + to_partner), inputs)
                    at += LANES
            for pixel in range(min(_PIXELS_AT_ONCE, pixels - first)):
                target = (first + pixel) * channels + vector * LANES
                _add_rectified(made, target, sums[pixel])
                if is_pair:
                    _add_rectified(made, target + LANES, partners[pixel])


@njit(inline="always")
def _gathered(values: np.ndarray, corners: Six, step: np.uint64) -> Six:
    a, b, c, d, e, f = corners
    return (
        splat(values[a + step]),
        splat(values[b + step]),
        splat(values[c + step]),
        splat(values[d + step]),
        splat(values[e + step]),
        splat(values[f + step]),
    )


@njit(inline="always")
def _plus_products(sums: Six, kernel: Any, inputs: Six) -> Six:
    return (
        sums[0] + kernel * inputs[0],
        sums[1] + kernel * inputs[1],
        sums[2] + kernel * inputs[2],
        sums[3] + kernel * inputs[3],
        sums[4] + kernel * inputs[4],
        sums[5] + kernel * inputs[5],
    )


@njit(inline="always")
def _add_rectified(made: np.ndarray, target: int, products: Any) -> None:
    total, zero = load(made, target) + products, splat(np.float32(0))
    store(made, target, if_greater(total, zero, total, zero))
