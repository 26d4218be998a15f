"""Normalised cross-correlation of many templates with many spectrograms.

Images are cut along time into overlapping blocks (overlap-save). Each row of each block, and of
each template, is transformed once. A match is then a sum over rows and one inverse FFT for each
frequency offset, done for many blocks at a time. Blocks never mix, so an image's scores do not
depend, even in the last digit, on which other images or templates are there.
"""

from collections.abc import Sequence

import numpy as np
import scipy.fft

from mlsp._numeric.fft import plan_for
from mlsp._numeric.simd import LANES, aligned_zeros
from mlsp.audio.matching_kernels import (
    OFFSETS_PER_PASS,
    cut_block,
    integrate,
    match_blocks,
    transform_rows,
)

BLOCK_STEP = 128
_FITTED_BLOCKS = (1024, 768, 640, 512, 384, 256, 128)  # Lengths whose FFTs are quick.
_BLOCK_TO_WIDTH = 6  # Shorter blocks overlap too much, and longer ones overflow the cache.


class TemplateBank:
    """Templates prepared for matching near their own frequency band.

    Parameters
    ----------
    patches : sequence of numpy.ndarray
        The templates, each of shape (rows, frames).
    tops : sequence of int
        For each template, the image row where its first row belongs.
    image_rows : int
        The height of the images to be matched.
    shift : int
        How many rows a template may move up or down.
    usual_frames : int, optional
        The width of most images. Matching is then faster, and scores differ only by rounding.

    Examples
    --------
    >>> image = np.random.default_rng(0).normal(size=(20, 300))
    >>> bank = mlsp.TemplateBank([image[5:12, 40:60]], [5], image_rows=20, shift=1)
    >>> bank.match([image]).round(3)
    array([[1.]], dtype=float32)
    """

    def __init__(
        self,
        patches: Sequence[np.ndarray],
        tops: Sequence[int],
        *,
        image_rows: int,
        shift: int,
        usual_frames: int | None = None,
    ) -> None:
        self.image_rows = image_rows
        self.size = len(patches)
        members: dict[int, list[int]] = {}
        # In order of band, so that neighbours find their rows still in the processor's cache.
        for index in np.argsort(tops, kind="stable"):
            height, width = patches[index].shape
            if not 0 <= tops[index] <= image_rows - height or min(height, width) < 1:
                raise ValueError(f"template {index} does not lie within {image_rows} rows")
            members.setdefault(_block_for(width, usual_frames), []).append(index)
        self._groups = [
            (
                indices,
                _Group([(patches[i], tops[i]) for i in indices], block, image_rows, shift),
            )
            for block, indices in members.items()
        ]

    def match(self, images: Sequence[np.ndarray]) -> np.ndarray:
        """The best Pearson correlation of each template with each image: (images, templates).

        This is the maximum of OpenCV's ``TM_CCOEFF_NORMED`` over the template's band. A flat
        template or region correlates 0. An image narrower than a template is continued with the
        mean of each of its rows.
        """
        if any(image.shape[0] != self.image_rows or not image.size for image in images):
            raise ValueError(f"every image must have {self.image_rows} rows and a frame or more")
        squares = np.zeros((len(images), self.size), np.float32)
        if not len(images):
            return squares
        for indices, group in self._groups:
            squares[:, indices] = group.match(images)
        return np.sign(squares) * np.sqrt(np.minimum(np.abs(squares), 1))


class _Group:
    """The templates that share a block length."""

    def __init__(
        self, templates: list[tuple[np.ndarray, int]], block: int, image_rows: int, shift: int
    ) -> None:
        self.block = block
        self.layout = np.array(
            [
                (*patch.shape, max(top - shift, 0), min(top + shift, image_rows - len(patch)))
                for patch, top in templates
            ]
        )
        self.spectra = np.concatenate([_unit_spectrum(patch, block) for patch, _ in templates])

    def match(self, images: Sequence[np.ndarray]) -> np.ndarray:
        images = [np.ascontiguousarray(image, np.float32) for image in images]
        cuts = [
            (index, start)
            for index, image in enumerate(images)
            for start in _starts(image.shape[1], self.block)
        ]
        rows, bins = len(images[0]), self.block // 2 + 1
        cut_blocks = np.zeros((LANES, rows, self.block), np.float32)
        spectra = aligned_zeros((bins, rows + OFFSETS_PER_PASS - 1, 2, LANES))
        integrals = aligned_zeros((rows + 1, self.block + 1, 2, LANES), np.float64)
        sums = aligned_zeros((OFFSETS_PER_PASS, bins, 2, LANES))
        products = aligned_zeros((self.block, LANES))
        result = np.full((len(images), len(self.layout)), -1, np.float32)
        for first in range(0, len(cuts), LANES):
            batch = cuts[first : first + LANES]
            starts, lengths = np.zeros((2, LANES), np.int64)
            for lane, (index, start) in enumerate(batch):
                cut_block(images[index], start, cut_blocks[lane])
                starts[lane], lengths[lane] = start, images[index].shape[1]
            blocks = np.ascontiguousarray(cut_blocks.transpose(1, 2, 0))
            transform_rows(blocks, plan_for(self.block), products, spectra)
            integrate(blocks, integrals)
            best = np.full((len(self.layout), LANES), -1, np.float32)
            match_blocks(
                spectra,
                integrals,
                starts,
                lengths,
                _hop(self.block),
                self.spectra,
                self.layout,
                plan_for(self.block),
                sums,
                products,
                best,
            )
            for lane, (index, _) in enumerate(batch):
                np.maximum(result[index], best[:, lane], out=result[index])
        return result


def _block_for(width: int, usual_frames: int | None) -> int:
    """The length that covers a usual image with the least work, or else a power of two."""
    shortest = _BLOCK_TO_WIDTH * width
    if usual_frames and (blocks := [block for block in _FITTED_BLOCKS if block >= shortest]):
        return min(blocks, key=lambda block: block * len(_starts(usual_frames, block)))
    return max(BLOCK_STEP, 1 << (shortest - 1).bit_length())


def _starts(frames: int, block: int) -> range:
    """Up to the first block that reaches the image's end."""
    return range(0, max(frames - block, 0) + _hop(block), _hop(block))


def _hop(block: int) -> int:
    return block - block // _BLOCK_TO_WIDTH + 1


def _unit_spectrum(patch: np.ndarray, block: int) -> np.ndarray:
    """Row spectra of the zero-mean, unit-norm patch, flat in the order (bin, row, part)."""
    centred = patch - patch.mean(dtype=np.float64)
    norm = np.linalg.norm(centred) if np.ptp(patch) > 0 else np.inf
    scaled = (centred.T / (norm * block)).astype(np.float32)
    return np.ascontiguousarray(scipy.fft.rfft(scaled, block, axis=0)).view(np.float32).ravel()
