import numpy as np
import pytest

import mlsp
from mlsp._numeric.trees import Trees, grow_tree, tree_arrays, tree_seeds
from mlsp.plugin.inputs import FeatureSet


@pytest.mark.parametrize("name", ["random-forest", "extra-trees"])
@pytest.mark.parametrize(
    ("rows", "species", "settings"),
    [
        (150, 1, {}),
        (150, 6, {"features_per_split": "log2", "min_leaf": 3}),
        (150, 2, {"features_per_split": 0.6, "min_leaf": 0.03, "max_depth": 4}),
        (150, 1, {"features_per_split": 99}),
        (4200, 2, {"max_depth": 6}),  # More ranks than one word of top bits covers.
    ],
)
def test_a_forest_is_the_one_that_scikit_learn_grows(name, rows, species, settings):
    random = np.random.default_rng(rows + species)
    values = random.normal(size=(rows, 20)).astype(np.float32)
    values[:, ::2] = np.maximum(values[:, ::2] - 1.5, 0).round(1)  # Mostly flat, with ties.
    labels = random.random((rows, species)) + 0.1 * values[:, 1:2] < 0.15
    weight = random.integers(1, 4, rows) / 2
    recordings = [mlsp.Recording(str(row)) for row in range(rows)]
    inputs = mlsp.Inputs({"a": FeatureSet(values)}, recordings, 7, sample_weight=weight)
    model = mlsp.Model.build({"name": name, "joint": True, "trees": 5, **settings})
    ours = model.fit(inputs, labels).forest_
    options = {"extra": name == "extra-trees", "sample_weight": weight, **settings}
    trees = [grow_tree(values, labels.astype(float), s, **options) for s in tree_seeds(5, 7)]
    theirs = Trees().join(list(map(tree_arrays, trees)))
    assert len(ours.feature_) > 30 and np.array_equal(ours.feature_, theirs.feature_)
    others = random.normal(size=(300, 20))
    assert np.array_equal(ours.predict(others), theirs.predict(others))
