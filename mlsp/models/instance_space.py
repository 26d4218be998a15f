"""A space in which segments of one species lie close together."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mlsp._numeric.scaling import Scaler
from mlsp._numeric.trees import grow_tree, tree_seeds
from mlsp._plumbing.parallel import parallel_map
from mlsp.bags.scaled import split_bags

_WEIGHING_TREES, _WEIGHING_INSTANCES, _WEIGHING_POWER = 30, 20_000, 1.5


class InstanceSpace(NamedTuple):
    """Features are ranked, then scaled by their importance to trees that predict bags' labels."""

    ranks: Scaler
    standard: Scaler
    scales: np.ndarray

    @classmethod
    def learnt(cls, bags: list[np.ndarray], labels: np.ndarray, seed: int) -> InstanceSpace:
        instances = np.vstack(bags)
        owners = np.repeat(np.arange(len(bags)), [len(bag) for bag in bags])
        drawn = np.random.default_rng(seed).permutation(len(owners))[:_WEIGHING_INSTANCES]
        ranking = Scaler(kind="rank").fit(instances)
        ranks = np.asfortranarray(ranking.transform(instances[drawn]))
        targets = labels[owners[drawn]].astype(float)

        def importances(tree_seed: int) -> np.ndarray:
            tree = grow_tree(
                ranks, targets, tree_seed, extra=True, features_per_split=1.0, min_leaf=10
            )
            return np.asarray(tree.feature_importances_)

        seeds = tree_seeds(_WEIGHING_TREES, seed) if len(ranks) else []
        scales = sum(parallel_map(importances, seeds), np.full(ranks.shape[1], 1e-9))
        scales **= _WEIGHING_POWER
        return cls(ranking, Scaler().fit(ranks), np.sqrt(scales / scales.sum()).astype(np.float32))

    def placed(self, bags: list[np.ndarray]) -> list[np.ndarray]:
        """The bags' instances as points, whose mean squared length is 1."""
        ranks = self.ranks.transform(np.vstack(bags))
        points = self.standard.transform(ranks) * self.scales
        return split_bags(points, [len(bag) for bag in bags])
