"""Per-pixel features, held as images, and a forest walk that reads them in place."""

from typing import Literal

import cv2
import numpy as np

from mlsp._numeric.jit import compiled
from mlsp._numeric.trees import LEAF, Trees

_PIXELS_PER_TILE = 16_384


class PixelFeatures:
    """Each pixel's patch, then its variance or mean, its row, and perhaps its whole column.

    Feature ``k`` of the pixel at ``position = row * stride + frame`` is
    ``planes[offsets[k] + (position & masks[k])]``. Patches repeat the image's edge.
    """

    def __init__(
        self,
        image: np.ndarray,
        patch: tuple[int, int],
        statistic: Literal["variance", "mean"],
        whole_column: bool,
    ) -> None:
        self.rows, self.frames = image.shape
        up, left = patch[0] // 2, patch[1] // 2
        # A power of two, so that a bit mask can drop the row from a position.
        self.stride = 1 << (self.frames + 2 * left).bit_length()
        padded_rows = self.rows + 2 * up
        planes = np.zeros((padded_rows + 2 * self.rows, self.stride), np.float32)
        planes[:padded_rows, : self.frames + 2 * left] = np.pad(image, ((up,), (left,)), "edge")

        def local_mean(values: np.ndarray) -> np.ndarray:
            return cv2.blur(values, patch[::-1], borderType=cv2.BORDER_REPLICATE)

        precise = image.astype(float)
        summary = local_mean(precise)
        if statistic == "variance":
            summary = np.maximum(local_mean(precise**2) - summary**2, 0)
        planes[padded_rows : -self.rows, : self.frames] = summary
        planes[-self.rows :] = np.arange(self.rows)[:, None]
        self.planes = planes.ravel()
        in_patch = np.add.outer(np.arange(patch[0]) * self.stride, np.arange(patch[1])).ravel()
        local = [*in_patch, padded_rows * self.stride, (padded_rows + self.rows) * self.stride]
        column = (up + np.arange(self.rows if whole_column else 0)) * self.stride + left
        self.offsets = np.array([*local, *column], np.uint32)
        self.masks = np.array([2**32 - 1] * len(local) + [self.stride - 1] * len(column), np.uint32)

    def matrix(self, pixels: np.ndarray) -> np.ndarray:
        """The features of some pixels, given as flat indices of the image: (pixels, features)."""
        positions = (pixels // self.frames * self.stride + pixels % self.frames).astype(np.uint32)
        features: np.ndarray = self.planes[self.offsets + (positions[:, None] & self.masks)]
        return features

    def predict(self, trees: Trees) -> np.ndarray:
        """The forest's mean leaf value at every pixel."""
        trees.check(len(self.offsets))
        totals = np.zeros((self.rows, self.stride))
        _walk(
            self.planes,
            self.offsets,
            self.masks,
            self.frames,
            trees.roots_,
            trees.feature_,
            trees.threshold_,
            trees.children_,
            trees.values_,
            totals,
        )
        return totals[:, : self.frames] / len(trees.roots_)


@compiled
def _walk(
    planes: np.ndarray,
    offsets: np.ndarray,
    masks: np.ndarray,
    frames: int,
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    children: np.ndarray,
    values: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Each node splits its list of pixels in two, in a loop with no branch to mispredict."""
    rows, stride = totals.shape
    flat = totals.reshape(-1)
    tile = max(_PIXELS_PER_TILE // frames, 1)
    lists = np.empty((3, tile * frames), np.uint32)
    pending = np.empty((len(feature) + 1, 4), np.int64)
    one = np.uint64(1)
    for top in range(0, rows, tile):
        count = min(tile, rows - top) * frames
        for pixel in range(count):
            lists[2, pixel] = (top + pixel // frames) * stride + pixel % frames
        for root in roots:
            pending[0] = np.int64(root), 0, count, 2
            depth = 1
            while depth:
                depth -= 1
                node, first, last, side = pending[depth]
                pixels = lists[side, first:last]
                if feature[node] == LEAF:
                    value = values[children[node, 0], 0]
                    for index in range(len(pixels)):
                        flat[pixels[index]] += value
                    continue
                plane = planes[offsets[feature[node]] :]
                mask, limit, other = masks[feature[node]], threshold[node], int(side == 0)
                split = lists[other, first:last]
                left, right = np.uint64(0), np.uint64(len(pixels) - 1)
                for index in range(len(pixels)):
                    position = pixels[index]
                    goes_right = np.uint64(plane[position & mask] > limit)
                    split[left] = position
                    split[right] = position
                    left += one - goes_right
                    right -= goes_right
                middle = first + np.int64(left)
                if middle < last:
                    pending[depth] = np.int64(children[node, 1]), middle, last, other
                    depth += 1
                if first < middle:
                    pending[depth] = np.int64(children[node, 0]), first, middle, other
                    depth += 1
