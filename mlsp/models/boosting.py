"""Gradient-boosted trees, grown by LightGBM."""

import functools
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from scipy.special import expit

from mlsp._numeric.trees import LEAF, Trees, tree_seeds
from mlsp._plumbing.errors import MlspError
from mlsp.models.binary_relevance import BinaryRelevance, SpeciesTask
from mlsp.models.native import PassesThrough

_FEWEST_COLUMNS = 10
_FIXED_SETTINGS = {
    "objective": "binary",
    "lambda_l2": 1,
    "max_bin": 63,
    "use_missing": False,
    "feature_pre_filter": False,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}
_ONLY_IN_LGBM_CLASSIFIER = ("class_weight", "importance_type")
_TOLERANCE = 1e-4


class LightGBM(BinaryRelevance, PassesThrough):
    """LightGBM for each species. A tree sees ``feature_share`` of the columns, and at least 10."""

    name = "lightgbm"
    own_names: ClassVar = {
        "num_iterations": "trees",
        "num_leaves": "leaves",
        "min_data_in_leaf": "min_leaf",
    }

    trees: PositiveInt = 150
    learning_rate: PositiveFloat = 0.05
    leaves: Annotated[int, Field(ge=2, le=2**17)] = 8
    min_leaf: NonNegativeInt = 5
    feature_share: Annotated[float, Field(gt=0, le=1)] = 0.3

    @classmethod
    @functools.cache
    def library_names(cls) -> Mapping[str, str]:
        # LightGBM passes over a name that it does not know, and lists those it does only here.
        from lightgbm.basic import _ConfigAliases

        by_main_name = _ConfigAliases._get_all_param_aliases()
        names = {name: main for main, aliases in by_main_name.items() for name in (main, *aliases)}
        return names | {name: name for name in _ONLY_IN_LGBM_CLASSIFIER}

    def booster(self, task: SpeciesTask) -> Any:
        """A trained ``lightgbm.Booster``."""
        import lightgbm

        least_share = _FEWEST_COLUMNS / task.rows.shape[1]
        settings = _FIXED_SETTINGS | {
            "learning_rate": self.learning_rate,
            "num_leaves": self.leaves,
            "min_data_in_leaf": self.min_leaf,
            "feature_fraction": min(max(self.feature_share, least_share), 1),
            "seed": tree_seeds(1, *task.seed)[0] // 2,
        }
        settings |= {k: v for k, v in self.library_settings().items() if v is not None}
        if settings.get("force_row_wise"):
            settings["force_col_wise"] = False
        settings.pop("importance_type", None)
        sample_weight = task.sample_weight
        if class_weight := settings.pop("class_weight", None):
            from sklearn.utils.class_weight import compute_sample_weight

            by_class = compute_sample_weight(class_weight, task.present.astype(int))
            sample_weight = by_class if sample_weight is None else by_class * sample_weight
        data = lightgbm.Dataset(task.rows, task.present.astype(float), weight=sample_weight)
        return lightgbm.train(settings, data, self.trees)

    def _fit_one(self, task: SpeciesTask) -> Trees:
        with self.blaming_library_settings():
            booster = self.booster(task)
            dumped = booster.dump_model()
            trees = Trees().join([_arrays(tree["tree_structure"]) for tree in dumped["tree_info"]])
        if dumped["average_output"]:  # As its random forest does. Boosted trees are summed.
            trees.values_ /= len(trees.roots_)
        if self.native:
            theirs = booster.predict(task.rows, num_threads=1)
            if np.abs(self._predict_one(trees, task.rows) - theirs).max() > _TOLERANCE:
                raise MlspError(
                    f"model {self.name!r}: with {self.native}, its trees cannot be kept as plain "
                    "arrays. Pass lightgbm.LGBMClassifier as model= instead."
                )
        return trees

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
