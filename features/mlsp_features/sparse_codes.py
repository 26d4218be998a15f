"""Sparse codes of spectrogram patches."""

import warnings
from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, PositiveInt

from mlsp._numeric.jit import compiled
from mlsp._plumbing.parallel import parallel_map
from mlsp.audio.clip import Clip
from mlsp.audio.front_ends.bands import Bands
from mlsp.audio.front_ends.base import FrontEnd
from mlsp.audio.image import blur
from mlsp.plugin.base import Plugin
from mlsp.plugin.recording import Recording

_MOST_TRAINING_PATCHES = 5_000
_ITERATIONS = 40


class SparseCodes(Plugin):
    """How strongly each atom of a learned dictionary is used, at most and on average.

    Patches span every band and ``frames`` frames, at a recording's ``patches`` loudest moments.
    Codes are non-negative and minimise squared error plus ``sparsity`` times their L1 norm.
    """

    name = "sparse-codes"
    source = "Lee et al. 2006, used by Tap and Huttunen; the sizes are ours"
    fits_on_one_thread = True

    front_end: FrontEnd = Bands()
    atoms: PositiveInt = 128
    frames: Annotated[int, Field(ge=1, le=64)] = 6
    patches: PositiveInt = 48
    sparsity: PositiveFloat = 0.1

    def columns(self) -> list[str]:
        return [f"{pool}-{atom}" for pool in ("max", "mean") for atom in range(self.atoms)]

    def measure(self, clip: Clip) -> np.ndarray:
        image = np.maximum(blur(self.front_end.level(clip).heard, 0.7, 1) - 1, 0)[:, ::2]
        image = np.pad(image, ((0, 0), (0, max(self.frames - image.shape[1], 0))))
        windows = np.lib.stride_tricks.sliding_window_view(image, self.frames, axis=1)[:, ::2]
        patches = windows.transpose(1, 0, 2).reshape(windows.shape[1], -1)
        lengths = np.linalg.norm(patches, axis=1)
        loudest = np.argsort(-lengths, kind="stable")[: self.patches]
        # Adding 1 keeps faint patches faint.
        scaled: np.ndarray = patches[loudest] / (lengths[loudest, None] + 1)
        return scaled

    def fit(self, recordings: Sequence[Recording], labels: pd.DataFrame) -> Self:
        from sklearn.decomposition import MiniBatchDictionaryLearning

        random = np.random.default_rng(self.seed)
        share = -(-_MOST_TRAINING_PATCHES // len(recordings))
        patches = np.vstack([random.permutation(self.measured(r))[:share] for r in recordings])
        learner = MiniBatchDictionaryLearning(
            self.atoms,
            alpha=self.sparsity,
            max_iter=2,
            fit_algorithm="cd",
            positive_code=True,
            positive_dict=True,
            random_state=self.seed,
        )
        with warnings.catch_warnings(action="ignore"):
            self.dictionary_ = learner.fit(patches).components_.astype(np.float32)
        return self

    def transform(self, recordings: Sequence[Recording]) -> np.ndarray:
        gram = self.dictionary_ @ self.dictionary_.T
        step = 1 / max(float(np.linalg.eigvalsh(gram)[-1]), 1e-9)

        def pooled(recording: Recording) -> np.ndarray:
            products = self.measured(recording) @ self.dictionary_.T
            codes = encode(products, gram, self.sparsity, step)
            return np.append(codes.max(axis=0), codes.mean(axis=0))

        return np.array(parallel_map(pooled, recordings))


@compiled
def encode(products: np.ndarray, gram: np.ndarray, sparsity: float, step: float) -> np.ndarray:
    """The non-negative lasso by FISTA, so that a saved model does not depend on scikit-learn."""
    codes, ahead = np.zeros_like(products), np.zeros_like(products)
    for iteration in range(_ITERATIONS):
        explained, momentum = ahead @ gram, iteration / (iteration + 3)
        for patch in range(len(codes)):
            for atom in range(len(gram)):
                descent = products[patch, atom] - explained[patch, atom] - sparsity
                updated = max(ahead[patch, atom] + step * descent, 0.0)
                ahead[patch, atom] = updated + momentum * (updated - codes[patch, atom])
                codes[patch, atom] = updated
    return codes
