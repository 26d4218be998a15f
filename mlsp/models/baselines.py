"""Classifiers that ignore the recording (Briggs et al. 2012, section V)."""

import zlib

import numpy as np

from mlsp.models.base import Model
from mlsp.plugin.inputs import Inputs


class FrequencyOrder(Model):
    """Each species' frequency in training."""

    name = "frequency-order"

    def can_learn_from(self, inputs: Inputs) -> bool:
        return False


class NonInformative(Model):
    """Species in a random order, with none predicted present."""

    name = "non-informative"

    def can_learn_from(self, inputs: Inputs) -> bool:
        return True

    def handles_sample_weight(self) -> bool:
        return True

    def learn(self, inputs: Inputs, labels: np.ndarray) -> None:
        self.seed_ = inputs.seed

    def infer(self, inputs: Inputs) -> np.ndarray:
        seeds = [(self.seed_, zlib.crc32(recording.id.encode())) for recording in inputs.recordings]
        return np.array(
            [np.random.default_rng(seed).random(len(self.prior_)) / 2 for seed in seeds]
        )
