"""Supervised segmentation: a random forest decides whether each pixel is bird."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from mlsp._numeric.trees import Trees, grow_tree, tree_arrays, tree_seeds
from mlsp._plumbing import cache
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import file_digest
from mlsp._plumbing.parallel import parallel_map
from mlsp._plumbing.roles import FileName
from mlsp.audio.clip import Clip
from mlsp.audio.noise import whiten_for_segmentation
from mlsp.audio.spectrogram import CONTEST_2013, PAPER_2012, Spectrogram
from mlsp.bags.pixel_features import PixelFeatures
from mlsp.bags.segmenter import Segmenter, load_segmenter
from mlsp.data.dataset import Item
from mlsp.data.masks import BIRD, RATE, read_mask

log = logging.getLogger("mlsp")

# Trained on the masks of Lawrence Neal's tfasts (MIT). docs/methods.md says how to rebuild it.
SHIPPED = Path(__file__).with_name("hja.segmenter")
_BLUR_BOX = (17, 17)
_Reach = Annotated[int, Field(ge=0, le=50)]
_Share = Annotated[float, Field(gt=0, le=1)]


class PixelForest(Segmenter):
    """The pixel forest of Briggs et al. 2012. With no masks to learn from, the shipped one is used.

    A patch reaches ``patch_rows`` and ``patch_frames`` each way. ``sampling`` is the 2012 paper's
    (a tenth of the examples are bird) or the 2013 contest's (30% of bird and of rain pixels, and
    4% of the rest). Either is thinned to ``max_examples``.
    """

    name = "forest-2012"

    spectrogram: Spectrogram = PAPER_2012.clone(sample_rate=RATE)
    min_pixels: PositiveInt = 75
    patch_rows: _Reach = 12
    patch_frames: _Reach = 6
    statistic: Literal["variance", "mean"] = "variance"
    whole_column: bool = False
    sampling: Literal["2012", "2013"] = "2012"
    max_examples: PositiveInt = 500_000
    trees: PositiveInt = 40
    max_depth: PositiveInt | None = None
    sigma: PositiveFloat = 3.0
    threshold: _Share = 0.2

    def fit(self, items: Sequence[Item], seed: int = 0) -> Segmenter:
        painted = [(item.clip, item.mask) for item in items if item.clip and item.mask]
        if not painted:
            return self._shipped()
        masks = [
            read_mask(file, clip).on_grid(self.spectrogram, clip).ravel() for clip, file in painted
        ]
        if not any((mask == BIRD).any() for mask in masks):
            log.warning("No training mask shows a bird, so the shipped segmenter is used.")
            return self._shipped()
        examples = [(clip.identity(), file_digest(file.path)) for clip, file in painted]
        key = cache.digest(self.cache_key(), examples, painted[0][0].rate, seed)
        self.forest_ = Trees()
        parts = ("roots_", "feature_", "threshold_", "children_", "values_")
        stored = {part: cache.get(key + part) for part in parts}
        if all(array is not None for array in stored.values()):
            vars(self.forest_).update(stored)
        else:
            self._grow([clip for clip, _ in painted], masks, seed)
            for part in parts:
                cache.put(key + part, getattr(self.forest_, part))
        self.forest_digest_ = cache.digest(*(getattr(self.forest_, part) for part in parts))
        return self

    def key(self) -> str:
        return f"{self.cache_key()} {self.forest_digest_}"

    def features(self, clip: Clip) -> PixelFeatures:
        """What the forest sees of each pixel."""
        patch = (2 * self.patch_rows + 1, 2 * self.patch_frames + 1)
        image = whiten_for_segmentation(self.spectrogram.of(clip))
        return PixelFeatures(image, patch, self.statistic, self.whole_column)

    def scores(self, clip: Clip) -> np.ndarray:
        probabilities = self.features(clip).predict(self.forest_).astype(np.float32)
        return cv2.GaussianBlur(probabilities, _BLUR_BOX, self.sigma)

    def select(self, scores: np.ndarray) -> np.ndarray:
        return scores > self.threshold

    def sample(self, classes: np.ndarray, seed: int) -> np.ndarray:
        """Which pixels to train on, in order."""
        if self.sampling == "2012":
            groups = [np.flatnonzero(classes == BIRD), np.flatnonzero(classes != BIRD)]
            total = min(10 * len(groups[0]), len(groups[1]) / 0.9)
            counts = np.array([0.1, 0.9]) * total
        else:
            groups = [np.flatnonzero(classes == kind) for kind in range(3)]
            counts = np.array([0.04, 0.3, 0.3]) * [len(group) for group in groups]
        if not counts.sum():
            raise MlspError("The masks are bird all over, so there is no background to learn from.")
        counts = np.rint(counts * min(1, self.max_examples / counts.sum())).astype(int)
        random = np.random.default_rng(seed)
        chosen = [random.choice(g, n, replace=False) for g, n in zip(groups, counts, strict=True)]
        return np.sort(np.concatenate(chosen))

    def _shipped(self) -> Segmenter:
        """The shipped forest, with any changed settings that apply after the forest."""
        shipped = load_segmenter(SHIPPED)
        for name in ("sigma", "threshold", "min_pixels"):
            if getattr(self, name) != getattr(type(self), name):
                setattr(shipped, name, getattr(self, name))
        return shipped

    def _grow(self, clips: list[Clip], masks: list[np.ndarray], seed: int) -> None:
        classes = np.concatenate(masks)
        chosen = self.sample(classes, seed)
        starts = np.cumsum([0, *map(len, masks)])
        by_clip = np.split(chosen, np.searchsorted(chosen, starts[1:-1]))
        parts = zip(clips, by_clip, starts, strict=False)
        matrices = [self.features(clip).matrix(pixels - start) for clip, pixels, start in parts]
        rows = np.asfortranarray(np.concatenate(matrices))
        is_bird = (classes[chosen] == BIRD).astype(float)
        trees = parallel_map(
            lambda s: tree_arrays(grow_tree(rows, is_bird, s, max_depth=self.max_depth)),
            tree_seeds(self.trees, seed),
            "Training the segmenter",
        )
        self.forest_.join(trees)


class ContestPixelForest(PixelForest):
    """The pixel forest with the settings of the 2013 contest's baseline."""

    name = "forest-2013"

    spectrogram: Spectrogram = CONTEST_2013.clone(sample_rate=RATE)
    patch_rows: _Reach = 8
    patch_frames: _Reach = 8
    statistic: Literal["variance", "mean"] = "mean"
    whole_column: bool = True
    sampling: Literal["2012", "2013"] = "2013"
    trees: PositiveInt = 100
    max_depth: PositiveInt | None = 10
    threshold: _Share = 0.4


# The 2012 form, held small enough to train in a minute and to ship.
SHIPPED_SETTINGS = PixelForest(max_depth=10, max_examples=100_000)
# The contest's segmenter. It is trained again in every fold, so it learns from fewer pixels.
DEFAULT_SEGMENTER = ContestPixelForest(max_examples=30_000)


class SavedSegmenter(Segmenter):
    """A segmenter that ``mlsp segment`` saved in ``file``, or else the shipped one."""

    name = "saved"

    file: FileName = None

    def fit(self, items: Sequence[Item], seed: int = 0) -> Segmenter:
        return load_segmenter(self.file or SHIPPED)
