"""A network that is ready to hear clips, and never hears the same window twice."""

from __future__ import annotations

import contextlib
import functools
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal

import cachetools
import numpy as np
import soxr
import xxhash
from scipy.special import logit

from mlsp._plumbing import cache
from mlsp._plumbing.devices import chosen_gpu
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import file_digest
from mlsp.audio import memo
from mlsp.audio.clip import Clip
from mlsp.networks import birdnet, embedding_store
from mlsp.networks.description import Description
from mlsp.networks.runtimes import Run, open_graph

_RECENT_WINDOWS, _FEWEST_SAMPLES = 256, 256
_TOLERANCE = 0.01  # So small a share of a window is rounding, and gets none of its own.
_SUREST = 1e-7  # A probability is taken as no nearer than this to 0 or 1.

_lock = threading.Lock()
_open: cachetools.LRUCache[tuple[object, ...], Network] = cachetools.LRUCache(4)


def open_network(path: Path, description: Description) -> Network:
    """One that all threads share."""
    key = file_digest(path), description.cache_key(), chosen_gpu()
    with _lock:
        if key not in _open or not _open[key].path.exists():
            _open[key] = Network(path, description)
        return _open[key]


class Network:
    """Windows are arrays of ``samples`` values, as ``covering`` and ``consecutive`` give them."""

    def __init__(self, path: Path, description: Description) -> None:
        self.path, self.description, graph = path, description, open_graph(path)
        if not (graph.samples or description.seconds):
            raise MlspError(f"{path} takes windows of any length, so describe its seconds.")
        if graph.samples and graph.samples < _FEWEST_SAMPLES:
            raise MlspError(
                f"{path} takes {graph.samples} numbers, so it is not for audio samples."
            )
        self.samples = graph.samples or round((description.seconds or 0) * description.sample_rate)
        named = description.embedding
        wanted = [graph.likely_embedding() if named is None else graph.position(named)]
        if description.scores is not None:
            wanted.append(graph.position(description.scores))
        self.version = cache.digest(file_digest(path), wanted[0], description.xnnpack)
        self._cut: birdnet.CutBirdnet | None = None
        self._new_runner: Callable[[], Run]
        as_made = [birdnet.EMBEDDING, birdnet.SCORES]
        if file_digest(path) == birdnet.SHA256 and wanted == as_made[: len(wanted)]:
            self._cut = birdnet.CutBirdnet(path)
            self._new_runner = self._cut.runner
        else:
            self._new_runner = functools.partial(graph.runner, wanted, self.samples, description)
        self._idle: list[Run] = []
        # Feature sets ask in turn for the same window's embedding and scores.
        self._recent: cachetools.LRUCache[str, list[np.ndarray]]
        self._recent = cachetools.LRUCache(_RECENT_WINDOWS)

    @property
    def seconds(self) -> float:
        return self.samples / self.description.sample_rate

    @functools.cached_property
    def classes(self) -> int:
        """How many it scores."""
        if self._cut:
            return len(self._cut.bias)
        silence = np.zeros(self.samples, np.float32)
        return len(self._outputs({_digest(silence): silence})[_digest(silence)][1])

    def covering(self, clip: Clip) -> list[np.ndarray]:
        """The fewest windows that cover a clip, evenly spread. A short clip is looped."""
        samples = self._samples_of(clip)
        if len(samples) < self.samples:
            samples = np.resize(samples, self.samples)
        starts = np.linspace(0, len(samples) - self.samples, self._count(samples)).astype(int)
        return [self._scaled(samples[start : start + self.samples]) for start in starts]

    def pooled_embedding(self, clip: Clip, pool: Literal["mean", "max"] = "mean") -> np.ndarray:
        """The signed square root of the pooled embeddings of the windows that cover a clip."""
        vectors = self.embeddings(self.covering(clip), is_lasting=clip.cached)
        pooled = vectors.mean(axis=0) if pool == "mean" else vectors.max(axis=0)
        return np.asarray(np.sign(pooled) * np.sqrt(np.abs(pooled)))

    def consecutive(self, clip: Clip) -> list[np.ndarray]:
        """Windows as the makers cut them: end to end, and the last filled up with silence."""
        samples = self._samples_of(clip)
        length = self._count(samples) * self.samples
        if len(samples) < length:
            samples = np.pad(samples, (0, length - len(samples)))
        return [self._scaled(window) for window in samples[:length].reshape(-1, self.samples)]

    def embeddings(self, windows: Sequence[np.ndarray], *, is_lasting: bool) -> np.ndarray:
        """(windows, width). If the audio ``is_lasting``, they are kept in the window store."""
        keys = [_digest(window) for window in windows]
        stored = embedding_store.find(self.version, keys)
        unheard = {
            key: window for key, window in zip(keys, windows, strict=True) if key not in stored
        }
        new = {key: outputs[0] for key, outputs in self._outputs(unheard).items()}
        embedding_store.add(self.version, new, is_lasting=is_lasting)
        return np.array([new[key] if key in new else stored[key] for key in keys])

    def logits(
        self, windows: Sequence[np.ndarray], classes: list[int] | None = None, *, is_lasting: bool
    ) -> np.ndarray:
        """(windows, classes), for some classes or for all."""
        if self._cut:
            return self._cut.logits(self.embeddings(windows, is_lasting=is_lasting), classes)
        keys = [_digest(window) for window in windows]
        outputs = self._outputs(dict(zip(keys, windows, strict=True)))
        new = {key: outputs[key][0] for key in keys}
        embedding_store.add(self.version, new, is_lasting=is_lasting)
        scores = np.array([outputs[key][1] for key in keys], float)
        scores = scores if classes is None else scores[:, classes]
        if self.description.scores_are == "logits":
            return scores
        if (np.abs(scores - 0.5) > 0.5 + _TOLERANCE).any():
            raise MlspError(f"{self.path}: its scores are not from 0 to 1, so not probabilities.")
        return np.asarray(logit(np.clip(scores, _SUREST, 1 - _SUREST)))

    def _count(self, samples: np.ndarray) -> int:
        return max(math.ceil(len(samples) / self.samples - _TOLERANCE), 1)

    def _samples_of(self, clip: Clip) -> np.ndarray:
        rate = self.description.sample_rate
        if self.description.peak:
            return clip.at(rate).samples()

        def as_recorded() -> np.ndarray:
            samples = clip.raw()
            if not np.isfinite(samples).all():
                samples = np.nan_to_num(samples, nan=0, posinf=0, neginf=0)
            if clip.native_rate != rate:
                return np.asarray(soxr.resample(samples, clip.native_rate, rate))
            return samples.view()  # The memo makes it read-only.

        return memo.briefly(clip, f"as recorded at {rate}", as_recorded)

    def _scaled(self, window: np.ndarray) -> np.ndarray:
        if peak := self.description.peak:
            return np.asarray(window * np.float32(peak / (np.abs(window).max() or 1)))
        return np.ascontiguousarray(window)

    def _outputs(self, windows: dict[str, np.ndarray]) -> dict[str, list[np.ndarray]]:
        """By digest, the embedding and any scores."""
        with _lock:
            outputs = {key: self._recent[key] for key in windows if key in self._recent}
        if keys := [key for key in windows if key not in outputs]:
            with self._runner() as run:
                for key, tensors in zip(keys, run([windows[key] for key in keys]), strict=True):
                    outputs[key] = [_as_vector(tensor) for tensor in tensors]
            with _lock:
                self._recent.update(outputs)
        return outputs

    @contextlib.contextmanager
    def _runner(self) -> Iterator[Run]:
        """An interpreter serves one thread at a time, and outlives it."""
        try:
            with _lock:
                run = self._idle.pop() if self._idle else self._new_runner()
            yield run
        except MlspError:
            raise
        except Exception as error:  # Each runtime has exceptions of its own.
            cause = str(error).strip().partition("\n")[0].removesuffix(".")
            raise MlspError(f"{self.path}: cannot be run on audio ({cause}).") from error
        self._idle.append(run)


def _as_vector(tensor: np.ndarray) -> np.ndarray:
    """Where there is a row for each frame, their mean."""
    return np.nan_to_num(tensor.reshape(-1, tensor.shape[-1]).mean(axis=0, dtype=np.float32))


def _digest(window: np.ndarray) -> str:
    return xxhash.xxh3_128_hexdigest(window.data)
