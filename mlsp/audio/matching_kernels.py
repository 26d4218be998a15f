"""The compiled loops of the template matcher. Each vector lane is one block of one image."""

import numpy as np

from mlsp._numeric.fft import COMPLEX, Plan, load_complex, real_pair, store_complex, transform
from mlsp._numeric.jit import borrowing, compiled
from mlsp._numeric.simd import LANES, convert, if_greater, load, splat, store

# Frequency offsets summed in one pass, so that each row loaded serves three of them.
OFFSETS_PER_PASS = 3
# Blocks are scaled to a peak of 1. Under this sum of squares, FFT rounding would be the signal.
FLAT = 1e-6


@compiled
def cut_block(image: np.ndarray, start: int, out: np.ndarray) -> None:
    """Copy one block, centred and scaled to a peak of 1 so that float32 keeps its detail."""
    width = min(image.shape[1] - start, out.shape[1])
    mean, lowest, highest = 0.0, np.inf, -np.inf
    for row in range(len(out)):
        pixels, total = image[row, start : start + width], 0.0
        for frame in range(width):
            out[row, frame] = value = pixels[frame]
            total, lowest, highest = total + value, min(lowest, value), max(highest, value)
        out[row, width:] = total / width
        mean += total / width / len(out)
    scale = np.float32(1 / max(highest - mean, mean - lowest) if highest > lowest else 0)
    flat, centre = out.reshape(-1), np.float32(mean)
    for at in range(len(flat)):
        flat[at] = (flat[at] - centre) * scale


@compiled
def integrate(blocks: np.ndarray, integrals: np.ndarray) -> None:
    """Integral images of (row, frame, lane) blocks and of their squares, interleaved."""
    for row in range(blocks.shape[0]):
        for frame in range(blocks.shape[1]):
            for lane in range(LANES):
                value = np.float64(blocks[row, frame, lane])
                integrals[row + 1, frame + 1, 0, lane] = value
                integrals[row + 1, frame + 1, 1, lane] = value * value
        stride = integrals.shape[1] * COMPLEX
        for part in range(0, COMPLEX, LANES):
            running = splat(0.0)
            for frame in range(1, integrals.shape[1]):
                above = row * stride + frame * COMPLEX + part
                running = running + load(integrals, above + stride)
                store(integrals, above + stride, running + load(integrals, above))


@compiled
def transform_rows(blocks: np.ndarray, plan: Plan, values: np.ndarray, spectra: np.ndarray) -> None:
    """From (row, frame, lane) blocks to spectra (bin, row), with ``values`` as room to work in."""
    half, rows = len(plan.places), spectra.shape[1]
    plus, minus = splat(np.float32(0.5)), splat(np.float32(-0.5))
    for row in range(len(blocks)):
        for k in range(half):
            pair = load_complex(blocks, (row * half + k) * COMPLEX)
            store_complex(values, plan.places[k] * COMPLEX, pair)
        transform(values, plan)
        for k in range(half // 2 + 1):
            (a, b), (c, d) = real_pair(values, plan, k)
            store_complex(spectra, (k * rows + row) * COMPLEX, (a * plus, b * minus))
            store_complex(spectra, ((half - k) * rows + row) * COMPLEX, (c * plus, d * plus))


@borrowing
def _sum_rows(spectra: np.ndarray, template: np.ndarray, top: int, out: np.ndarray) -> None:
    """Sum over rows of image spectrum times template spectrum, for three offsets from ``top``."""
    bins, height = template.shape[0], template.shape[1]
    for k in range(bins):
        at = (k * spectra.shape[1] + top) * COMPLEX
        re0 = im0 = re1 = im1 = re2 = im2 = splat(np.float32(0))
        x0, y0 = load(spectra, at), load(spectra, at + LANES)
        x1, y1 = load(spectra, at + COMPLEX), load(spectra, at + COMPLEX + LANES)
        at += 2 * COMPLEX
        for row in range(height):
            x2, y2 = load(spectra, at), load(spectra, at + LANES)
            u, v = splat(template[k, row, 0]), splat(template[k, row, 1])
            re0, im0 = re0 + x0 * u + y0 * v, im0 + y0 * u - x0 * v
            re1, im1 = re1 + x1 * u + y1 * v, im1 + y1 * u - x1 * v
            re2, im2 = re2 + x2 * u + y2 * v, im2 + y2 * u - x2 * v
            x0, y0, x1, y1 = x1, y1, x2, y2
            at += COMPLEX
        store(out, k * COMPLEX, re0)
        store(out, k * COMPLEX + LANES, im0)
        store(out, (bins + k) * COMPLEX, re1)
        store(out, (bins + k) * COMPLEX + LANES, im1)
        store(out, (2 * bins + k) * COMPLEX, re2)
        store(out, (2 * bins + k) * COMPLEX + LANES, im2)


@compiled
def _inverse_fft(spectrum: np.ndarray, plan: Plan, out: np.ndarray) -> None:
    """Unscaled real inverse FFT, as a complex one of half the length."""
    half = len(plan.places)
    for k in range(half):
        a, b = load(spectrum, k * COMPLEX), load(spectrum, k * COMPLEX + LANES)
        mirror = (half - k) * COMPLEX
        c, d = load(spectrum, mirror), load(spectrum, mirror + LANES)
        cos, sin = splat(plan.turns[k, 0]), splat(plan.turns[k, 1])
        odd_re, odd_im = a - c, b + d
        at = plan.places[k] * COMPLEX
        store(out, at, a + c - odd_re * sin - odd_im * cos)
        store(out, at + LANES, b - d + odd_re * cos - odd_im * sin)
    transform(out, plan)


@compiled
def _keep_best(
    products: np.ndarray,
    integrals: np.ndarray,
    top: int,
    height: int,
    width: int,
    limits: np.ndarray,
    best: np.ndarray,
) -> None:
    """Raise ``best`` to the largest signed square of the correlation, which needs no root."""
    stride = integrals.shape[1] * COMPLEX
    down, right = height * stride, width * COMPLEX
    per_pixel = splat(1.0 / (height * width))
    zero, flat = splat(np.float32(0)), splat(np.float32(FLAT))
    limit, peak = load(limits, 0), load(best, 0)
    for frame in range(int(limits.max())):
        at = top * stride + frame * COMPLEX
        total = (load(integrals, at + down + right) - load(integrals, at + down)) - (
            load(integrals, at + right) - load(integrals, at)
        )
        at += LANES
        squares = (load(integrals, at + down + right) - load(integrals, at + down)) - (
            load(integrals, at + right) - load(integrals, at)
        )
        spread = convert(squares - total * total * per_pixel, np.float32)
        product = load(products, frame * LANES)
        score = product * if_greater(product, zero, product, zero - product) / spread
        score = if_greater(spread, flat, score, zero)
        score = if_greater(limit, splat(np.float32(frame)), score, peak)
        peak = if_greater(score, peak, score, peak)
    store(best, 0, peak)


@compiled
def match_blocks(
    spectra: np.ndarray,
    integrals: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    hop: int,
    templates: np.ndarray,
    layout: np.ndarray,
    plan: Plan,
    sums: np.ndarray,
    products: np.ndarray,
    best: np.ndarray,
) -> None:
    """Fill ``best`` (template, lane). A ``layout`` row is height, width, first and last top row."""
    bins = spectra.shape[0]
    limits = np.empty(LANES, np.float32)
    at = 0
    for index in range(len(layout)):
        height, width, first, last = layout[index]
        template = templates[at : at + bins * height * 2].reshape(bins, height, 2)
        at += template.size
        for lane in range(LANES):
            is_last = lengths[lane] - starts[lane] <= 2 * (bins - 1)
            limits[lane] = max(lengths[lane] - width + 1, 1) - starts[lane] if is_last else hop
        for top in range(first, last + 1, OFFSETS_PER_PASS):
            _sum_rows(spectra, template, top, sums)
            for offset in range(min(OFFSETS_PER_PASS, last + 1 - top)):
                _inverse_fft(sums[offset], plan, products)
                _keep_best(products, integrals, top + offset, height, width, limits, best[index])
