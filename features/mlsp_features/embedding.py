"""Embeddings from a pretrained network."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import PositiveFloat

from mlsp.audio.clip import Clip
from mlsp.audio.spectrogram import SampleRate
from mlsp.data.dataset import Dataset
from mlsp.networks.description import Tensor
from mlsp.networks.user import NetworkUser
from mlsp.plugin.base import Plugin
from mlsp.plugin.recording import Recording


class Embedding(NetworkUser, Plugin):
    """The pooled embedding of a pretrained network, such as BirdNET or Perch.

    The fewest windows that cover a clip are pooled, and the signed square root is taken.
    ``sample_rate``, ``seconds`` and the embedding's ``tensor`` overrule the network's description.
    """

    name = "embedding"
    source = "The network's makers; mind their licence"
    learns_from_absence = False

    sample_rate: SampleRate | None = None
    seconds: PositiveFloat | None = None
    tensor: Tensor | None = None
    pool: Literal["mean", "max"] = "mean"

    def stated(self) -> dict[str, Any]:
        return {"sample_rate": self.sample_rate, "seconds": self.seconds, "embedding": self.tensor}

    def for_data(self, key: str, dataset: Dataset) -> dict[str, Plugin]:
        return {key: self.settled() if self.weights else self}  # A grid may name the network.

    def fit(self, recordings: Sequence[Recording], labels: pd.DataFrame) -> Self:
        self.width_ = len(self.measured(recordings[0]))
        self.remember_network()
        return self

    def columns(self) -> list[str]:
        return [str(index) for index in range(self.width_)]

    def measure(self, clip: Clip) -> np.ndarray:
        return self.network().pooled_embedding(clip, self.pool)
