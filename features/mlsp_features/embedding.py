"""Embeddings from a pretrained network that the user supplies."""

import math
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import PositiveFloat

from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import file_digest
from mlsp._plumbing.roles import NetworkFile
from mlsp.audio.clip import Clip
from mlsp.audio.spectrogram import SampleRate
from mlsp.plugin.base import Plugin
from mlsp.plugin.recording import Recording
from mlsp_features._networks import Network, open_network

_PEAK = 0.25  # What Perch was trained on. BirdNET rescales its input itself.
_loaded = threading.local()


class Embedding(Plugin):
    """The pooled embedding of a local ONNX or TFLite network, such as BirdNET or Perch.

    The fewest windows that cover a clip are pooled, and the signed square root is taken. The
    embedding is the output named like one; failing that, an ONNX file's first output, or the tensor
    before a TFLite file's output. ``seconds`` is the window, for a network that does not fix it.
    """

    name = "embedding"
    source = "The network's makers; mind their licence"
    learns_from_absence = False

    weights: NetworkFile = None
    sample_rate: SampleRate = 48_000
    seconds: PositiveFloat = 3.0
    tensor: str | None = None
    pool: Literal["mean", "max"] = "mean"

    def fit(self, recordings: Sequence[Recording], labels: pd.DataFrame) -> Self:
        self.width_ = len(self.measured(recordings[0]))
        self.weights_sha256_ = file_digest(self._path())
        return self

    def attach(self, files: Sequence[Path]) -> None:
        matching = [file for file in files if file_digest(file) == self.weights_sha256_]
        if not matching:
            raise MlspError(
                f"The model was trained with the weights {self._path().name} (SHA-256 "
                f"{self.weights_sha256_[:12]}...). Name that same file with --weights."
            )
        self.weights = str(matching[0])

    def columns(self) -> list[str]:
        return [str(index) for index in range(self.width_)]

    def measure(self, clip: Clip) -> np.ndarray:
        network = self._network()
        samples = clip.at(self.sample_rate).samples()
        size = network.samples or round(self.seconds * self.sample_rate)
        samples = np.resize(samples, max(len(samples), size))  # Loops a short clip.
        starts = np.linspace(0, len(samples) - size, math.ceil(len(samples) / size - 0.01))
        vectors = []
        for start in starts.astype(int):
            window = samples[start : start + size]
            found = network.run(window * np.float32(_PEAK / (np.abs(window).max() or 1)))
            vectors.append(found.reshape(-1, found.shape[-1]).mean(axis=0))
        stacked = np.array(vectors)
        pooled = np.nan_to_num(stacked.mean(axis=0) if self.pool == "mean" else stacked.max(axis=0))
        return np.asarray(np.sign(pooled) * np.sqrt(np.abs(pooled)))

    def _path(self) -> Path:
        if not self.weights:
            raise MlspError("The embedding needs a network. Name its file with --weights.")
        return Path(self.weights)

    def _network(self) -> Network:
        """One for each thread, as an interpreter cannot be shared."""
        key = file_digest(self._path()), self.tensor
        networks: dict[object, Network] = vars(_loaded).setdefault("networks", {})
        if key not in networks:
            networks[key] = open_network(self._path(), self.tensor)
        return networks[key]
