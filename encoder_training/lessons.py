"""What the network is shown at each step."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from encoder_training.batches import new_batch
from encoder_training.network import Weights
from encoder_training.scenes import Stage
from mlsp._numeric.convolution import UNIT, to_units
from mlsp.audio.encoder import Encoder


class Lesson(NamedTuple):
    """A ``Batch`` as tensors. Pairs of scenes that ``is_barred`` are never compared."""

    images: Tensor
    is_animal: Tensor
    songs: Tensor
    species: Tensor
    is_barred: Tensor


class Lessons(Dataset[Lesson]):
    """Each depends only on the seed and its step, so any process can make it, at any time.

    Its images have been through the first ``fixed`` layers of ``earlier``.
    """

    def __init__(self, seed: int, steps_before: int, earlier: Weights, fixed: int) -> None:
        self.seed, self.steps_before = seed, steps_before
        self.stage = Stage(np.random.default_rng(seed))
        self.layers = Encoder(earlier).layers[:fixed] if fixed else []

    def __getitem__(self, step: int) -> Lesson:
        self.stage.restart(np.random.default_rng([self.seed, self.steps_before + step, 1]))
        batch = new_batch(self.stage)
        images = [to_units(level)[..., None] for level in batch.levels]
        for layer in self.layers:
            images = [layer(image) for image in images]
        return Lesson(
            torch.from_numpy(np.stack(images) * np.float32(UNIT)),
            torch.from_numpy(batch.is_animal).float(),
            torch.from_numpy(batch.songs),
            torch.from_numpy(batch.species),
            # Scenes with the very same voice could be matched by its accidents.
            torch.from_numpy(batch.shares_a_voice).fill_diagonal_(True),
        )
