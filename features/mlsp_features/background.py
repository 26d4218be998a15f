"""The shape of the noise floor."""

import numpy as np

from mlsp.audio.clip import Clip
from mlsp.audio.front_ends.bands import Bands
from mlsp.audio.front_ends.base import FrontEnd
from mlsp.audio.image import blur
from mlsp_features._banded import Banded, by_band


class Background(Banded):
    """The fine shape of the steady spectrum: insects, streams and the recorder itself.

    It tells where and when a clip was made more than what sang, so it helps most at known places.
    """

    name = "background"
    source = "Ours"

    front_end: FrontEnd = Bands()

    def layout(self, sample_rate: int) -> list[tuple[str, float]]:
        return by_band(self.front_end.frequencies(sample_rate), "floor")

    def measure(self, clip: Clip) -> np.ndarray:
        floor = np.log(self.front_end.noise(clip)[:, :1])
        floor -= floor.mean()
        return (floor - 0.8 * blur(floor, 8, 8)).ravel()
