"""Per-pixel features, held as images, and a forest walk that reads them in place."""

from typing import Literal

import cv2
import numpy as np

from mlsp._numeric.jit import borrowing, compiled
from mlsp._numeric.simd import RUN, add_at_bits, bits_above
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
        self.stride = max(1 << (self.frames + 2 * left).bit_length(), RUN)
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
    """Neighbours mostly take the same path, so they go down a tree together, as runs.

    A run is its first position, and a bit for each of its pixels that reached the node. Each node
    splits its list of runs in two, in a loop with no branch to mispredict.
    """
    rows, stride = totals.shape
    tile = max(_PIXELS_PER_TILE // frames, 1)
    waiting = np.empty((tile * frames + 1, 2), np.uint32)  # A pixel is in one waiting run at most.
    going_left = np.empty((tile * (frames // RUN + 1), 2), np.uint32)
    pending = np.empty((len(feature) + 1, 3), np.int64)
    for top in range(0, rows, tile):
        for root in roots:
            count = 0
            for row in range(top, min(top + tile, rows)):
                for frame in range(0, frames, RUN):
                    waiting[count, 0] = row * stride + frame
                    waiting[count, 1] = (1 << min(frames - frame, RUN)) - 1
                    count += 1
            pending[0], depth = (np.int64(root), 0, count), 1
            while depth:
                depth -= 1
                node, free, last = pending[depth]
                runs = waiting[free:last]
                while len(runs) and feature[node] != LEAF:
                    plane, mask = planes[offsets[feature[node]] :], masks[feature[node]]
                    left, right = _split(
                        runs, plane, mask, threshold[node], going_left, waiting[free:]
                    )
                    if right:
                        pending[depth] = np.int64(children[node, 1]), free, free + right
                        depth, free = depth + 1, free + right
                    node, runs = children[node, 0], going_left[:left]
                for at in range(len(runs)):
                    add_at_bits(totals, runs[at, 0], runs[at, 1], values[children[node, 0], 0])


@borrowing
def _split(
    runs: np.ndarray,
    plane: np.ndarray,
    mask: int,
    limit: float,
    going_left: np.ndarray,
    going_right: np.ndarray,
) -> tuple[int, int]:
    """How many runs go each way. Either list may be ``runs`` itself."""
    left = right = np.uint64(0)
    for at in range(len(runs)):
        position, bits = runs[at, 0], runs[at, 1]
        above = bits & bits_above(plane, position & mask, limit)
        going_left[left, 0], going_left[left, 1] = position, bits ^ above
        going_right[right, 0], going_right[right, 1] = position, above
        left += np.uint64(bits != above)
        right += np.uint64(above != 0)
    return int(np.int64(left)), int(np.int64(right))
