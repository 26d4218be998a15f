"""Taking a feature set at its word."""

import numpy as np
from scipy.special import expit

from mlsp._plumbing.errors import MlspError
from mlsp.models.base import Model
from mlsp.plugin.inputs import Inputs

_FLOOR = -12.0  # Below this, a network's log-odds say nothing more.


class OwnScore(Model):
    """Reads each species' log-odds from its own column, as ``network-scores`` gives them.

    It learns only which columns never vary. Those species score their frequency.
    """

    name = "own-score"

    def handles_unknown(self) -> bool:
        return True

    def handles_sample_weight(self) -> bool:
        return True

    def learn(self, inputs: Inputs, labels: np.ndarray) -> None:
        if inputs.width != labels.shape[1]:
            raise MlspError(
                f"The model own-score needs a column for each of the {labels.shape[1]} species, "
                f"and has {inputs.width}. Give it only network-scores or location-prior."
            )
        self.is_scored_ = np.ptp(inputs.matrix(), axis=0) > 0

    def infer(self, inputs: Inputs) -> np.ndarray:
        return np.where(self.is_scored_, expit(inputs.matrix()), self.prior_)

    def fit_for_stack(self, inputs: Inputs, labels: np.ndarray) -> np.ndarray:
        self.prior_, self.trained_ = labels.mean(axis=0), True
        self.learn(inputs.only(self.features), labels)
        return self.evidence(inputs)

    def evidence(self, inputs: Inputs) -> np.ndarray:
        heights = np.maximum(inputs.only(self.features).matrix() - _FLOOR, 0) * self.is_scored_
        return np.stack([heights, np.broadcast_to(self.is_scored_, heights.shape)], axis=2)
