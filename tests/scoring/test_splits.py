import numpy as np
import pytest

from mlsp import MlspError
from mlsp.scoring.splits import make_folds


@pytest.mark.parametrize("seed", range(6))
def test_folds_are_balanced_and_seeded(seed):
    labels = np.random.default_rng(seed).random((200, 6)) < [0.03, 0.05, 0.1, 0.1, 0.2, 0.4]
    folds = make_folds(labels, 5, seed=seed)
    counts = np.array([labels[folds == fold].sum(axis=0) for fold in range(5)])
    assert np.ptp(counts, axis=0).max() <= 2
    assert np.ptp(np.bincount(folds)) <= 5
    assert np.array_equal(folds, make_folds(labels, 5, seed=seed))
    assert not np.array_equal(folds, make_folds(labels, 5, seed=seed + 1))


@pytest.mark.parametrize("count", [2, 3, 5, 30])
def test_groups_stay_together_and_no_fold_is_empty(count):
    random = np.random.default_rng(count)
    groups = random.integers(count, size=150)
    folds = make_folds(random.random((150, 4)) < 0.2, 5, groups=groups)
    assert all(len(set(folds[groups == group])) == 1 for group in set(groups))
    assert len(set(folds)) == min(count, 5)


def test_one_recording_cannot_be_split():
    with pytest.raises(MlspError, match="cannot be split"):
        make_folds(np.ones((1, 2), bool), 5)
