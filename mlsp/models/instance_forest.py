"""The single-instance comparison of Briggs et al. 2012, section V A."""

import logging

import numpy as np
from pydantic import PositiveInt

from mlsp._numeric.trees import Trees, grow_tree, tree_arrays, tree_seeds
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.parallel import parallel_map
from mlsp.data.dataset import UNLABELLED_INSTANCE
from mlsp.models.base import Model
from mlsp.plugin.inputs import Inputs

log = logging.getLogger("mlsp")


class InstanceForest(Model):
    """A random forest on labelled segments. A bag's score is that of its best segment.

    ``filtered`` scores only the segments that someone could identify, as the paper's second
    variant does. That uses knowledge of the held-out bags, so it is an upper bound, not a method.
    """

    name = "instance-forest"
    reads = "bags"

    trees: PositiveInt = 100
    filtered: bool = False

    def learn(self, inputs: Inputs, labels: np.ndarray) -> None:
        known = [
            (bag.instances, bag.species)
            for recording in inputs.recordings
            if (bag := recording.bag) and bag.species is not None and not recording.segmenter
        ]
        if not any((species != UNLABELLED_INSTANCE).any() for _, species in known):
            raise MlspError(f"{self.name} needs stored bags with an *instance_labels.txt file.")
        instances, species = (np.concatenate(part) for part in zip(*known, strict=True))
        rows = np.asfortranarray(instances[species != UNLABELLED_INSTANCE], np.float32)
        # Squared error on one-hot targets is the Gini impurity.
        targets = np.eye(labels.shape[1])[species[species != UNLABELLED_INSTANCE]]
        seeds = tree_seeds(self.trees, inputs.seed)
        self.forest_ = Trees().join(
            parallel_map(lambda seed: tree_arrays(grow_tree(rows, targets, seed)), seeds)
        )

    def infer(self, inputs: Inputs) -> np.ndarray:
        if self.filtered and not any(
            r.bag and r.bag.identified is not None for r in inputs.recordings
        ):
            log.warning("filtered does nothing, as these recordings have no instance labels.")
        scores = []
        for recording in inputs.recordings:
            instances = recording.instances()
            if self.filtered and recording.bag and recording.bag.identified is not None:
                instances = instances[recording.bag.identified]
            scores.append(self.forest_.predict(instances).max(axis=0, initial=0))
        return np.array(scores)
