import numpy as np
import pytest
from scipy.spatial.distance import cdist

from mlsp import hausdorff
from mlsp.bags.clustering import k_means, k_medoids


def test_by_hand():
    bags = [np.array([[0.0], [1]]), np.array([[0.0], [3], [7]])]
    assert hausdorff(bags, kind="maximal").tolist() == [[0, 6], [6, 0]]
    assert hausdorff(bags)[0, 1] == pytest.approx((0 + 1 + 0 + 2 + 6) / 5)


@pytest.mark.parametrize("seed", range(4))
def test_agrees_with_scipy(seed):
    random = np.random.default_rng(seed)
    bags = [random.random((size, 3 + 11 * seed)) for size in [1, 700, *random.integers(1, 90, 20)]]
    tables = [[cdist(a, b) for b in bags[5:]] for a in bags[:9]]
    minima = [[np.append(t.min(axis=0), t.min(axis=1)) for t in row] for row in tables]
    for kind, reduce in (("average", np.mean), ("maximal", np.max)):
        expected = [[reduce(cell) for cell in row] for row in minima]
        np.testing.assert_allclose(hausdorff(bags[:9], bags[5:], kind=kind), expected, atol=1e-5)
        np.testing.assert_allclose(hausdorff(bags, kind=kind)[:9, 5:], expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_clustering_finds_two_plain_clusters(seed):
    points = np.array([[0.0], [1], [2], [100], [101], [102]])
    assert k_medoids(cdist(points, points), 2, seed).tolist() == [1, 4]
    assert sorted(k_means(points, 2, seed).ravel()) == pytest.approx([1, 101])
    assert len(k_means(np.repeat(points, 3, axis=0), 10, seed)) == 6
