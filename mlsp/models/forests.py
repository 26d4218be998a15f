"""Random forests and extremely randomised trees."""

import math
from collections.abc import Mapping
from itertools import batched, chain
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import BeforeValidator, Field, PositiveInt, StrictInt

from mlsp._numeric.tree_growing import Rules, Tree, grow_trees, to_cells
from mlsp._numeric.trees import Trees, bootstrap, tree_arrays, tree_seeds
from mlsp._plumbing.parallel import job_count, parallel_map
from mlsp.models.binary_relevance import BinaryRelevance, SpeciesTask
from mlsp.models.native import PassesThrough, names_of
from mlsp.plugin.inputs import Inputs

_WEIGHTS_AT_ONCE = 2**20
_Count = Annotated[StrictInt, Field(ge=1)]
_Share = Annotated[float, Field(gt=0, le=1)]
# For scikit-learn None means all, and a recipe file could not hold it.
_Columns = Annotated[
    Literal["sqrt", "log2"] | _Count | _Share,
    BeforeValidator(lambda value: 1.0 if value is None else value),
]


class RandomForest(BinaryRelevance, PassesThrough):
    """A random forest for each species, or with ``joint`` one for them all."""

    name = "random-forest"
    extra: ClassVar[bool] = False
    own_names: ClassVar = {
        "n_estimators": "trees",
        "max_features": "features_per_split",
        "min_samples_leaf": "min_leaf",
    }

    trees: Annotated[int, Field(ge=1, le=100_000)] = 200
    features_per_split: _Columns = "sqrt"
    min_leaf: Annotated[PositiveInt | _Share, Field(union_mode="left_to_right")] = 1
    max_depth: PositiveInt | None = None
    joint: bool = False

    @classmethod
    def library_names(cls) -> Mapping[str, str]:
        return names_of(cls._library_forest())

    def idle_settings(self) -> str | None:
        if self.joint and self.select is not None:
            return "select chooses columns for each species, and joint has one forest"
        return None

    def handles_unknown(self) -> bool:
        return not self.joint

    def learn(self, inputs: Inputs, labels: np.ndarray) -> None:
        if self.joint:
            cells = self._to_learn_from(inputs.matrix())
            self.forest_ = self._grow(cells, labels, inputs.sample_weight, (inputs.seed,))
        else:
            super().learn(inputs, labels)

    def infer(self, inputs: Inputs) -> np.ndarray:
        votes = self.forest_.predict(inputs.matrix()) if self.joint else super().infer(inputs)
        # The prior casts one more vote, which orders the many scores that would be 0.
        scores: np.ndarray = (votes * self.trees + self.prior_) / (self.trees + 1)
        return scores

    def _to_learn_from(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.native else to_cells(rows, with_ranks=not self.extra)

    def _fit_one(self, task: SpeciesTask) -> Trees:
        return self._grow(task.rows, task.present[:, None], task.sample_weight, task.seed)

    def _predict_one(self, fitted: Trees, rows: np.ndarray) -> np.ndarray:
        return fitted.predict(rows)[:, 0]

    def _grow(
        self,
        rows: np.ndarray,
        labels: np.ndarray,
        sample_weight: np.ndarray | None,
        seed: tuple[int, ...],
    ) -> Trees:
        if self.native:
            return self._grow_in_library(rows, labels, sample_weight, seed)
        cells, count = np.asfortranarray(rows), len(rows)
        rules = Rules(
            self.extra,
            self._columns_per_split(cells.shape[1]),
            self.min_leaf if isinstance(self.min_leaf, int) else math.ceil(self.min_leaf * count),
            self.max_depth or count,
        )

        def grow(seeds: tuple[int, ...]) -> list[Tree]:
            weights = np.ones((len(seeds), count))
            weights *= 1 if self.extra else [bootstrap(count, seed) for seed in seeds]
            weights *= 1 if sample_weight is None else sample_weight
            return grow_trees(cells, labels, weights, list(seeds), rules)

        at_once = min(math.ceil(self.trees / job_count()), math.ceil(_WEIGHTS_AT_ONCE / count))
        batches = list(batched(tree_seeds(self.trees, *seed), at_once))
        return Trees().join(list(chain(*parallel_map(grow, batches))))

    def _columns_per_split(self, columns: int) -> int:
        wanted = self.features_per_split
        if isinstance(wanted, str):
            return max(math.isqrt(columns) if wanted == "sqrt" else int(math.log2(columns)), 1)
        return min(wanted, columns) if isinstance(wanted, int) else max(int(wanted * columns), 1)

    def _grow_in_library(
        self,
        rows: np.ndarray,
        labels: np.ndarray,
        sample_weight: np.ndarray | None,
        seed: tuple[int, ...],
    ) -> Trees:
        """scikit-learn's own forest is slower for small trees, and honours all its parameters."""
        settings = {theirs: getattr(self, ours) for theirs, ours in self.own_names.items()}
        settings |= {"max_depth": self.max_depth, "random_state": tree_seeds(1, *seed)[0]}
        settings |= self.library_settings()
        is_joint = labels.shape[1] > 1
        if is_joint and isinstance(settings.get("class_weight"), dict):
            settings["class_weight"] = [settings["class_weight"]] * labels.shape[1]
        with self.blaming_library_settings():
            forest = self._library_forest().set_params(**settings)
            forest.fit(rows, (labels if is_joint else labels[:, 0]).astype(int), sample_weight)
        classes = forest.classes_ if is_joint else [forest.classes_]

        def arrays(tree: Any) -> tuple[np.ndarray, ...]:
            shares = tree.tree_.value  # (nodes, species, classes)
            present = [shares[:, at, : len(own)] @ own for at, own in enumerate(classes)]
            return *tree_arrays(tree)[:3], np.column_stack(present)

        return Trees().join([arrays(tree) for tree in forest.estimators_])

    @classmethod
    def _library_forest(cls) -> Any:
        from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

        return ExtraTreesClassifier() if cls.extra else RandomForestClassifier()


class ExtraTrees(RandomForest):
    """Extremely randomised trees for each species, or with ``joint`` one ensemble for them all."""

    name = "extra-trees"
    extra = True
