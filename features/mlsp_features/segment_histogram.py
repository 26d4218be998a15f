"""The histogram of segments, a bag of words."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from mlsp.plugin.recording import Recording
from mlsp_features._codebook import Codebook


class SegmentHistogram(Codebook):
    """The share of a recording's segments that are nearest to each codeword. Zeros if it has none.

    With ``weigh = "distance"`` a segment adds its distance to the codeword in place of 1.
    """

    name = "segment-histogram"
    source = "The 2013 contest's baseline; by distance, team Herbal Candy"

    weigh: Literal["count", "distance"] = "count"

    def transform(self, recordings: Sequence[Recording]) -> np.ndarray:
        rows = []
        for recording in recordings:
            words, distances = self.nearest(
                self.scaler_.transform(recording.instances(self.descriptors))
            )
            weights = distances if self.weigh == "distance" else None
            rows.append(np.bincount(words, weights, self.clusters) / max(len(words), 1))
        return np.array(rows)
