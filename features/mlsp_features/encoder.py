"""The embedding from mlsp's own network."""

from typing import Any

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from mlsp.audio.clip import Clip
from mlsp.audio.encoder import LATEST_VERSION, load_encoder, weights_file
from mlsp.audio.given import as_clip
from mlsp.plugin.base import Plugin


class EncoderFeatures(Plugin):
    """What a small network, trained only on synthetic songs, makes of a clip.

    It comes with mlsp. A saved model keeps its ``version`` when a release brings a newer one.
    """

    name = "encoder"
    source = "Ours"
    learns_from_absence = False

    version: PositiveInt = LATEST_VERSION

    def validate(self) -> str | None:
        if weights_file(self.version).exists():
            return None
        return f"this mlsp has the encoder up to version {LATEST_VERSION}. Upgrade mlsp"

    def columns(self) -> list[str]:
        return [str(index) for index in range(len(load_encoder(self.version).nothing))]

    def measure(self, clip: Clip) -> np.ndarray:
        return load_encoder(self.version).embedding(clip)

    def heard_band(self, sample_rate: int) -> tuple[float, float]:
        hz = load_encoder(self.version).front_end.frequencies(sample_rate)
        return float(hz[0]), float(hz[-1])

    def frames(self, audio: Any, sample_rate: int | None = None) -> pd.DataFrame:
        """One recording's features about 11 times a second, by the second at each frame's middle.

        ``audio`` is a path, a Clip, a pair (samples, rate), or samples at ``sample_rate``.
        """
        clip = as_clip(
            audio, sample_rate or self.input_rate, rate_option="sample_rate=", cached=False
        )
        steps = load_encoder(self.version).steps(clip)
        return pd.DataFrame(steps.features, pd.Index(steps.seconds, name="seconds"), self.columns())
