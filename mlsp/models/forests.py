"""Random forests and extremely randomised trees."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveInt, StrictInt

from mlsp.models.base import Inputs
from mlsp.models.binary_relevance import BinaryRelevance
from mlsp.parallel import parallel_map
from mlsp.trees import Trees, grow_tree, tree_arrays, tree_seeds

_Count = Annotated[StrictInt, Field(ge=1)]
_Share = Annotated[float, Field(gt=0, le=1)]


class RandomForest(BinaryRelevance):
    """A random forest for each species, or with ``joint`` one for them all."""

    name = "random-forest"
    extra: ClassVar[bool] = False

    trees: Annotated[int, Field(ge=1, le=100_000)] = 200
    features_per_split: Literal["sqrt"] | _Count | _Share = "sqrt"
    min_leaf: PositiveInt = 1
    max_depth: PositiveInt | None = None
    joint: bool = False

    def idle_settings(self) -> str | None:
        is_idle = self.joint and self.select is not None
        return (
            "select chooses columns for each species, and joint has one forest" if is_idle else None
        )

    def handles_unknown(self) -> bool:
        return not self.joint

    def _fit(self, inputs: Inputs, labels: np.ndarray) -> None:
        if self.joint:
            self.forest_ = self._grow(inputs.matrix(), labels, (inputs.seed,))
        else:
            super()._fit(inputs, labels)

    def _predict(self, inputs: Inputs) -> np.ndarray:
        votes = self.forest_.predict(inputs.matrix()) if self.joint else super()._predict(inputs)
        # The prior casts one more vote, which orders the many scores that would be 0.
        scores: np.ndarray = (votes * self.trees + self.prior_) / (self.trees + 1)
        return scores

    def _fit_one(self, rows: np.ndarray, present: np.ndarray, seed: tuple[int, int]) -> Trees:
        return self._grow(rows, present[:, None], seed)

    def _predict_one(self, fitted: Trees, rows: np.ndarray) -> np.ndarray:
        return fitted.predict(rows)[:, 0]

    def _grow(self, rows: np.ndarray, labels: np.ndarray, seed: tuple[int, ...]) -> Trees:
        rows, targets = np.asfortranarray(rows), np.ascontiguousarray(labels, float)

        def grow(tree_seed: int) -> tuple[np.ndarray, ...]:
            tree = grow_tree(
                rows, targets, tree_seed, extra=self.extra, min_leaf=self.min_leaf,
                features_per_split=self.features_per_split, max_depth=self.max_depth,
            )  # fmt: skip
            return tree_arrays(tree)

        return Trees().join(parallel_map(grow, tree_seeds(self.trees, *seed)))


class ExtraTrees(RandomForest):
    """Extremely randomised trees for each species, or with ``joint`` one ensemble for them all."""

    name = "extra-trees"
    extra = True
