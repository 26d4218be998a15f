"""A network's convolutions, on images of (frames, rows, channels)."""

from __future__ import annotations

import numpy as np

from mlsp._numeric.jit import compiled
from mlsp._numeric.simd import LANES, aligned_zeros, if_greater, load, splat, store

_PIXELS_AT_ONCE = 7  # As many sums as AVX2 and NEON can keep in registers.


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
    # The last few repeat the last pixel, so that every pass is full.
    corners = np.empty(pixels + _PIXELS_AT_ONCE, np.uint64)
    for pixel in range(len(corners)):
        frame, row = divmod(min(pixel, pixels - 1), rows)
        corners[pixel] = frame * frame_stride * per_frame + row * row_stride * padded.shape[2]
    for vector in range(len(kernels)):
        for first in range(0, pixels, _PIXELS_AT_ONCE):
            a, b, c, d, e, f, g = corners[first : first + _PIXELS_AT_ONCE]
            sum_a = sum_b = sum_c = sum_d = sum_e = sum_f = sum_g = zero
            at = vector * kernels.shape[1] * run * LANES
            for tap in range(kernels.shape[1]):
                start = tap * dilation * per_frame
                for step in range(start, start + run):
                    kernel, offset = load(kernels, at), np.uint64(step)
                    sum_a = sum_a + kernel * splat(values[a + offset])
                    sum_b = sum_b + kernel * splat(values[b + offset])
                    sum_c = sum_c + kernel * splat(values[c + offset])
                    sum_d = sum_d + kernel * splat(values[d + offset])
                    sum_e = sum_e + kernel * splat(values[e + offset])
                    sum_f = sum_f + kernel * splat(values[f + offset])
                    sum_g = sum_g + kernel * splat(values[g + offset])
                    at += LANES
            for pixel, products in enumerate((sum_a, sum_b, sum_c, sum_d, sum_e, sum_f, sum_g)):
                if first + pixel < pixels:
                    target = (first + pixel) * channels + vector * LANES
                    total = load(made, target) + products
                    store(made, target, if_greater(total, zero, total, zero))
