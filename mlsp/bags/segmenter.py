"""What every segmenter offers: a mask, its connected segments and their boxes."""

from collections.abc import Sequence
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

from mlsp._plumbing import state
from mlsp._plumbing.component import Component
from mlsp._plumbing.files import PathLike
from mlsp._plumbing.plugin_files import FEATURES_ENTRY_POINT
from mlsp.audio import memo
from mlsp.audio.clip import Clip
from mlsp.audio.spectrogram import Spectrogram
from mlsp.data.dataset import Item
from mlsp.data.outputs import SEGMENTER, replacing


class Segmenter(Component):
    """Finds sounds in a spectrogram. Segments under ``min_pixels`` are dropped."""

    family = "segmenter"
    entry_point = FEATURES_ENTRY_POINT

    spectrogram: Spectrogram = Spectrogram()
    min_pixels: Annotated[int, Field(ge=1)] = 100

    def fit(self, items: Sequence[Item], seed: int = 0) -> "Segmenter":
        """The segmenter to use after learning from any painted masks among these recordings."""
        return self

    def scores(self, clip: Clip) -> np.ndarray:
        """How much each pixel looks like a bird, on any scale."""
        raise NotImplementedError

    def select(self, scores: np.ndarray) -> np.ndarray:
        """Which pixels are bird."""
        raise NotImplementedError

    def key(self) -> str:
        """What, besides the audio, the segments depend on."""
        return self.cache_key()

    def regions(self, clip: Clip) -> np.ndarray:
        """An image with 0 for background and each 8-connected segment's number from 1."""
        return self._components(clip)[0].copy()  # A plugin may write in it.

    def boxes(self, clip: Clip) -> np.ndarray:
        """Each segment's first and last frame, and lowest and highest row: (segments, 4)."""

        def compute() -> np.ndarray:
            left, top, width, height = self._components(clip)[1][1:, :4].T
            return np.stack([left, left + width - 1, top, top + height - 1], axis=1)

        return memo.remember(clip, f"boxes {self.key()}", compute)

    def extents(self, clip: Clip) -> np.ndarray:
        """``boxes`` as start and end in the clip's seconds, and lowest and highest Hz."""
        first, last, low, high = self.boxes(clip).T
        frame, hz = (
            self.spectrogram.frame_seconds(clip.rate),
            self.spectrogram.frequencies(clip.rate),
        )
        origin = (self.spectrogram.window - frame) / 2
        return np.column_stack(
            [origin + first * frame, origin + (last + 1) * frame, hz[low], hz[high]]
        )

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the fitted segmenter, for recipes and for ``mlsp segment --segmenter``."""
        with replacing(SEGMENTER, path, force=force) as partial:
            partial.write_bytes(state.dumps("segmenter", {}, self))

    def _components(self, clip: Clip) -> tuple[np.ndarray, np.ndarray]:
        """The regions, and OpenCV's statistics of each."""

        def compute() -> tuple[np.ndarray, np.ndarray]:
            return cv2.connectedComponentsWithStats(self._remembered_mask(clip))[1:3]

        return memo.briefly(clip, f"components {self.key()}", compute)

    def _remembered_mask(self, clip: Clip) -> np.ndarray:
        rows = len(self.spectrogram.frequencies(clip.rate))
        packed = memo.remember(
            clip, f"mask {self.key()}", lambda: np.packbits(self._mask(clip), axis=0)
        )
        return np.unpackbits(packed, axis=0, count=rows)

    def _mask(self, clip: Clip) -> np.ndarray:
        mask = self.select(self.scores(clip)).astype(bool)
        if self.min_pixels > 1:
            regions = cv2.connectedComponents(mask.astype(np.uint8))[1][mask]
            mask[mask] = np.bincount(regions)[regions] >= self.min_pixels
        return mask


def load_segmenter(path: PathLike) -> Segmenter:
    """Read a saved segmenter."""
    return state.load(path, "segmenter", lambda _, content: Segmenter.build(content()))
