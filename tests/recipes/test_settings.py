"""Settings and plugins do what they say."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import mlsp
from mlsp._plumbing import cache
from mlsp_features.templates import Templates

POOLS = """
import mlsp, threadpoolctl

class Pools(mlsp.Plugin):
    name = "pools"

    def columns(self):
        return ["threads"]

    def measure(self, clip):
        import sklearn.cluster
        pools = threadpoolctl.threadpool_info()
        return [max(pool["num_threads"] for pool in pools if pool["user_api"] == "openmp")]
"""
COMPILED = """
import numba
from mlsp._numeric.jit import compiled

@compiled
def double(x):
    return 2 * x

@numba.njit(cache=True)  # As librosa does.
def halve(x):
    return x // 2

print(halve(double(42)))
"""


def recipe(model, **more):
    return mlsp.Recipe.from_spec({"features": ["table:hints"], "model": model} | more)


@pytest.mark.parametrize(
    "idle",
    [
        recipe({"name": "extra-trees", "trees": 5, "joint": True, "select": 2}),
        recipe({"name": "stack", "each_set": "kernel-ridge", "c": 0.01}),
        recipe({"name": "stack", "each_set": "kernel-ridge"}, grid={"model.c": [1, 2]}),
        recipe({"name": "kernel-ridge", "within": "stie"}),
        recipe({"name": "blend", "members": ["knn", {"name": "knn", "features": ["tabel:*"]}]}),
        recipe("knn", segmenter="canny", grid={"segmenter.sigma": [1, 2]}),
    ],
)
def test_an_idle_setting_is_refused_unless_mlsp_saved_it(plain, tmp_path, idle, caplog):
    with pytest.raises(mlsp.MlspError, match="a setting does nothing"):
        mlsp.submit(plain, recipe=idle)
    mlsp.save_recipe(idle, tmp_path / "saved.toml")
    assert len(mlsp.submit(plain, recipe=tmp_path / "saved.toml").table) == 12
    assert "a setting does nothing" in caplog.text


def test_idle_options(plain, tmp_path, caplog):
    (tmp_path / "long.csv").write_text("file,species,probability\naudio/clip47.wav,low,0\n")
    with pytest.raises(mlsp.MlspError, match="is not wide"):
        mlsp.submit(plain, like=tmp_path / "long.csv", wide=True)
    with pytest.raises(mlsp.MlspError, match="None of these recipes has an embedding"):
        mlsp.compare_recipes(plain, [recipe("knn")] * 2, weights="missing.onnx")
    with pytest.raises(mlsp.MlspError, match="window must be"):
        mlsp.load_dataset(plain, window=-1)
    mlsp.load_dataset(plain, window=3)
    assert "window and min_overlap do nothing" in caplog.text


def test_a_subclass_shares_no_cached_results(plain, empty_cache):
    class Flipped(Templates):
        name = "flipped"

        def image(self, clip):
            return np.ascontiguousarray(super().image(clip)[::-1])

    theirs = mlsp.feature_matrix(plain, features="flipped").to_numpy()
    after = mlsp.feature_matrix(plain, features="templates")
    cache.forget()
    for entry in empty_cache.iterdir():
        entry.unlink()
    assert after.equals(mlsp.feature_matrix(plain, features="templates"))
    assert not np.allclose(theirs, after)


def test_a_subclass_needs_a_name(tmp_path):
    class Mine(Templates):
        pass

    with pytest.raises(mlsp.MlspError, match=r"Mine .* give it a name"):
        Mine()
    (tmp_path / "p.py").write_text("from mlsp_features.site import Site\nclass Zeros(Site): pass")
    with pytest.raises(mlsp.MlspError, match=r"p\.py: .*Zeros .* give it a name"):
        mlsp.list_features([tmp_path / "p.py"])


@pytest.mark.parametrize("row", [0, 7, 20])
def test_a_training_rows_site_prior_ignores_its_own_label(plain, row):
    dataset = mlsp.load_dataset(plain)
    flipped = dataset.labels.copy()
    flipped.iloc[row] = ~flipped.iloc[row]
    before, after = (
        mlsp.feature_matrix(data, features="site-prior")
        for data in (dataset, replace(dataset, labels=flipped))
    )
    assert before.iloc[row].equals(after.iloc[row])
    assert not before.equals(after)


@pytest.mark.parametrize(("jobs", "first_line"), [(1, ""), (2, ""), (2, "import sklearn.cluster")])
def test_openmp_keeps_to_one_thread(plain, tmp_path, jobs, first_line):
    call = f"print(mlsp.feature_matrix({str(plain)!r}, features='pools', jobs={jobs}).max().max())"
    environment = os.environ | {"OMP_NUM_THREADS": "3"}
    printed = subprocess.check_output(
        [sys.executable, "-c", first_line + POOLS + call], env=environment
    )
    assert float(printed) == 1


@pytest.mark.parametrize("fault", ["emptied", "nowhere to write"])
def test_numbas_cache_is_never_fatal(tmp_path, fault):
    (script := tmp_path / "script.py").write_text(COMPILED)
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
    if fault == "emptied":
        subprocess.check_call([sys.executable, script], env=environment)
        assert [index.write_bytes(b"") for index in tmp_path.rglob("*.nbi")] == [0, 0]
    else:
        (tmp_path / "__pycache__").write_text("a file is in the way, which stops even root")
        environment |= dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(script))
    assert subprocess.check_output([sys.executable, script], env=environment).strip() == b"42"
