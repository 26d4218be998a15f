import numpy as np
import pytest

from mlsp._numeric.scaling import Scaler


def test_ranks_are_numpys_interpolation_of_the_percentiles_from_both_sides():
    random = np.random.default_rng(0)
    rows = random.normal(size=(400, 6)).astype(np.float32)
    rows[:, :3] = np.maximum(rows[:, :3], 0).round(1)  # Half are 0, and the rest have ties.
    levels = np.linspace(0, 1, 101)
    scaler = Scaler(kind="rank").fit(rows[:57])
    assert np.allclose(scaler.quantiles_, np.quantile(rows[:57], levels, axis=0), atol=1e-6)
    columns = zip(rows.T, scaler.quantiles_.T, scaler.transform(rows).T, strict=True)
    for values, edges, ranks in columns:
        upward = np.interp(values, edges, levels)
        downward = np.interp(-values, -edges[::-1], levels[::-1])
        assert np.allclose(ranks, (upward + downward) / 2, atol=1e-6)


def test_a_constant_column_ranks_0_and_other_columns_are_refused():
    scaler = Scaler(kind="rank").fit(np.array([[1.0, 0], [1, 10]]))
    assert scaler.transform(np.array([[5.0, 2.5], [1, 11]])).tolist() == [[0, 0.25], [0, 1]]
    with pytest.raises(ValueError, match="does not fit"):
        scaler.transform(np.ones((2, 3)))
