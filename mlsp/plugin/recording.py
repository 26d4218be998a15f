"""A recording as plugins and models see it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from mlsp._plumbing.errors import MlspError
from mlsp.bags.descriptors import segment_descriptors
from mlsp.bags.segmenter import Segmenter
from mlsp.bags.spectral import spectral_descriptors
from mlsp.data.dataset import Item

Descriptors = Literal["briggs", "spectral"]


@dataclass(frozen=True, eq=False)
class Recording(Item):
    """A recording as a plugin sees it: no labels, and ``audio`` at the rate of analysis.

    Parameters
    ----------
    id : str
        Its name in the data set.
    clip : Clip, optional
        Its audio. ``audio`` gives the same, or a clear error if there is none.
    site : str, optional
        Where it was made.
    bag, mask, tables, site_table : optional
        Its stored segments, painted mask, precomputed features and the table of sites.
    position : tuple of float, optional
        Its latitude and longitude, in degrees.
    month : int, optional
        When it was made, from 1 to 12.
    segmenter : optional
        What ``instances`` and ``boxes`` find segments with.

    Examples
    --------
    >>> recording = mlsp.Recording("dawn", mlsp.Clip.from_samples(np.ones(8000), 16_000), "Ridge")
    >>> recording.audio.seconds, recording.site
    (0.5, 'Ridge')
    """

    segmenter: Segmenter | None = None

    def instances(self, descriptors: Descriptors = "briggs") -> np.ndarray:
        """The recording's bag, stored or made from its audio: (segments, features)."""
        if self.segmenter is None and self.bag and descriptors == "briggs":
            return self.bag.instances
        if self.segmenter is None:
            raise MlspError(f"{descriptors.title()} descriptors need audio and a [segmenter].")
        describe = segment_descriptors if descriptors == "briggs" else spectral_descriptors
        return describe(self.audio, self.segmenter)

    def boxes(self) -> np.ndarray:
        """Each segment's first and last frame, and lowest and highest row: (segments, 4)."""
        if self.segmenter:
            return self.segmenter.boxes(self.audio)
        if self.bag is None or self.bag.boxes is None:
            raise MlspError("The stored bags have no rectangles, and there is no audio to segment.")
        return self.bag.boxes
