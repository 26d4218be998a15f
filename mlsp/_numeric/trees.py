"""Decision trees as plain arrays, so that a saved forest outlives the library that grew it."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from mlsp._numeric.jit import compiled
from mlsp._plumbing.component import Component
from mlsp._plumbing.errors import MlspError

LEAF = -1


class Trees(Component):
    """Nodes of many trees in shared arrays. A row goes left if its value is at most the threshold.

    ``children_`` is (nodes, 2). For a leaf, ``feature_`` is ``LEAF`` and the left child is the
    leaf's row in ``values_`` (leaves, outputs).
    """

    family = "trees"
    name = "trees"

    def join(self, trees: Sequence[tuple[np.ndarray, ...]]) -> Self:
        """Take trees as (feature, threshold, children, values), each with one row per node."""
        sizes = [len(tree[0]) for tree in trees]
        feature, threshold, children, values = (np.concatenate(p) for p in zip(*trees, strict=True))
        self.roots_ = np.cumsum([0, *sizes[:-1]]).astype(np.int32)
        leaves = feature < 0
        self.feature_ = np.where(leaves, LEAF, feature).astype(np.int32)
        # Inputs are float32, so rounding a threshold down changes no comparison.
        rounded = threshold.astype(np.float32)
        self.threshold_ = np.where(rounded > threshold, np.nextafter(rounded, -np.inf), rounded)
        self.children_ = (children + np.repeat(self.roots_, sizes)[:, None]).astype(np.int32)
        self.children_[leaves] = np.arange(leaves.sum())[:, None]
        self.values_ = values.compress(leaves, axis=0).astype(np.float32, copy=False)
        return self

    def check(self, features: int) -> None:
        """Make sure that compiled loops, which check no bounds, stay inside the arrays."""
        if getattr(self, "_checked", None) == features:
            return
        nodes = len(self.feature_)
        inner = self.feature_ != LEAF
        if not (
            self.children_.shape == (nodes, 2)
            and self.threshold_.shape == (nodes,)
            and ((self.roots_ >= 0) & (self.roots_ < nodes)).all()
            and ((self.feature_ >= LEAF) & (self.feature_ < features)).all()
            and (self.children_ >= np.where(inner, np.arange(nodes) + 1, 0)[:, None]).all()
            and (self.children_ < np.where(inner, nodes, len(self.values_))[:, None]).all()
        ):
            raise MlspError("The model is damaged: its trees do not fit its features.")
        self._checked = features

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """The mean over trees of the leaf values: (rows, outputs)."""
        self.check(rows.shape[1])
        totals = _sum_leaves(
            np.ascontiguousarray(rows, np.float32),
            self.roots_,
            self.feature_,
            self.threshold_,
            self.children_,
            self.values_,
        )
        return totals / len(self.roots_)


def grow_tree(
    rows: np.ndarray,
    targets: np.ndarray,
    seed: int,
    *,
    extra: bool = False,
    features_per_split: int | float | str = "sqrt",
    min_leaf: int | float = 1,
    max_depth: int | None = None,
    sample_weight: np.ndarray | None = None,
) -> Any:
    """One scikit-learn tree of a random forest, or of an extra-trees ensemble.

    On 0/1 targets a regression tree makes the same splits as a Gini tree. Trees are grown one by
    one because scikit-learn's forests spend longer copying settings than growing small trees.
    ``rows`` must be float32 and finite.
    """
    import sklearn
    from sklearn.tree import DecisionTreeRegressor

    if features_per_split == "sqrt":
        features_per_split = math.isqrt(rows.shape[1])
    elif isinstance(features_per_split, int):
        features_per_split = min(features_per_split, rows.shape[1])
    tree = DecisionTreeRegressor(
        splitter="random" if extra else "best",
        max_features=features_per_split,
        min_samples_leaf=min_leaf,
        max_depth=max_depth,
        random_state=seed,
    )
    if not extra:
        times_drawn = bootstrap(len(rows), seed).astype(float)
        sample_weight = times_drawn if sample_weight is None else times_drawn * sample_weight
    with sklearn.config_context(skip_parameter_validation=True, assume_finite=True):
        return tree.fit(rows, targets, sample_weight=sample_weight, check_input=False)


def bootstrap(rows: int, seed: int) -> np.ndarray:
    """How often each row is drawn."""
    return np.bincount(np.random.default_rng(seed).integers(rows, size=rows), minlength=rows)


def tree_arrays(fitted: Any) -> tuple[np.ndarray, ...]:
    """A scikit-learn regression tree in the form that ``Trees.join`` takes."""
    tree = fitted.tree_
    children = np.stack([tree.children_left, tree.children_right], axis=1)
    return tree.feature.copy(), tree.threshold.copy(), children, tree.value[:, :, 0].astype("f4")


def tree_seeds(count: int, *seed: int) -> list[int]:
    """Independent seeds for the trees of one forest."""
    return [int(value) for value in np.random.SeedSequence(seed).generate_state(count)]


@compiled
def _sum_leaves(
    rows: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    children: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    totals = np.zeros((len(rows), values.shape[1]))
    for root in roots:
        for row in range(len(rows)):
            node = root
            while feature[node] != LEAF:
                node = children[node, int(rows[row, feature[node]] > threshold[node])]
            for output in range(values.shape[1]):
                totals[row, output] += values[children[node, 0], output]
    return totals
