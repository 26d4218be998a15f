"""Gradient-boosted trees, grown by LightGBM."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from scipy.special import expit

from mlsp.models.binary_relevance import BinaryRelevance
from mlsp.trees import LEAF, Trees, tree_seeds

_FEWEST_COLUMNS = 10


class LightGBM(BinaryRelevance):
    """LightGBM for each species. A tree sees ``feature_share`` of the columns, and at least 10."""

    name = "lightgbm"

    trees: PositiveInt = 150
    learning_rate: PositiveFloat = 0.05
    leaves: Annotated[int, Field(ge=2, le=512)] = 8
    min_leaf: PositiveInt = 5
    feature_share: Annotated[float, Field(gt=0, le=1)] = 0.3

    def booster(self, rows: np.ndarray, present: np.ndarray, seed: int) -> Any:
        """A trained ``lightgbm.Booster``."""
        import lightgbm

        share = min(max(self.feature_share, _FEWEST_COLUMNS / rows.shape[1]), 1)
        settings = {
            "objective": "binary", "learning_rate": self.learning_rate, "num_leaves": self.leaves,
            "min_data_in_leaf": self.min_leaf, "feature_fraction": share,
            "lambda_l2": 1, "max_bin": 63, "use_missing": False, "feature_pre_filter": False,
            "seed": seed, "deterministic": True, "force_col_wise": True, "num_threads": 1,
            "verbosity": -1,
        }  # fmt: skip
        return lightgbm.train(settings, lightgbm.Dataset(rows, present.astype(float)), self.trees)

    def _fit_one(self, rows: np.ndarray, present: np.ndarray, seed: tuple[int, int]) -> Trees:
        booster = self.booster(rows, present, tree_seeds(1, *seed)[0] // 2)
        dumped = booster.dump_model()["tree_info"]
        return Trees().join([_arrays(tree["tree_structure"]) for tree in dumped])

    def _predict_one(self, fitted: Trees, rows: np.ndarray) -> np.ndarray:
        scores: np.ndarray = expit(fitted.predict(rows)[:, 0] * len(fitted.roots_))
        return scores


def _arrays(root: dict[str, Any]) -> tuple[np.ndarray, ...]:
    nodes, children = [root], []
    for node in nodes:  # Grows as it goes, breadth first.
        children.append((len(nodes), len(nodes) + 1))
        if "leaf_value" not in node:
            nodes += [node["left_child"], node["right_child"]]
    return (
        np.array([node.get("split_feature", LEAF) for node in nodes]),
        np.array([node.get("threshold", 0.0) for node in nodes]),
        np.array(children),
        np.array([[node.get("leaf_value", 0.0)] for node in nodes]),
    )
