import json

import numpy as np
import pytest

import mlsp
from mlsp.contest.run_store import read_runs


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLSP_RUNS")
    return tmp_path


def test_runs_are_kept_listed_and_compared(plain, contest, here, cli):
    assert "There are no runs in mlsp-runs" in cli("runs").err
    weak = cli("cv", plain, "--recipe", "frequency-order", "--json").json()
    strong = cli("submit", plain, "--features", "texture", "-o", "a.csv", "--json").json()
    cli("submit", plain, "--features", "texture", "-o", "b.csv", "--no-cv")
    listed = cli("runs", "--json").json()["runs"]
    assert [(row["run"], row["submission"]) for row in listed] == [(2, "a.csv"), (1, "")]
    assert [row["score"] for row in listed] == [strong["micro_auc"], weak["micro_auc"]]
    assert (
        cli("runs", "--metric", "log_loss", "--json").json()["runs"][1]["score"] == weak["log_loss"]
    )
    change = cli("runs", 1, "a.csv", "--json").json()["runs"][1]
    assert change["change"] == pytest.approx(strong["micro_auc"] - weak["micro_auc"])
    assert 0 < change["change_low"] < change["change"] < change["change_high"]
    again = cli("cv", plain, "--recipe", "mlsp-runs/2/record.json", "--json").json()
    assert again["micro_auc"] == strong["micro_auc"]
    cli("cv", contest, "--recipe", "frequency-order")
    assert "cannot be paired" in cli("runs", 1, 4).err
    assert "has no run 9" in cli("runs", 1, 9).err


def test_a_damaged_run_or_folder_costs_nothing_else(plain, here, cli):
    for _ in range(2):
        cli("cv", plain, "--recipe", "frequency-order")
    (here / "mlsp-runs/1/record.json").write_text("{")
    (here / "mlsp-runs/2/out-of-fold.npz").write_text("x")
    assert [row["run"] for row in cli("runs", "--json").json()["runs"]] == [2]
    assert "out-of-fold.npz cannot be read" in cli("runs", 2, 2).err
    (here / "taken").write_text("")
    outcome = cli("cv", plain, "--recipe", "frequency-order", "--runs", "taken")
    assert outcome.status == 0 and "Cannot keep a run" in outcome.err


def test_a_blend_is_fitted_on_its_runs(plain, here, cli):
    cli("submit", plain, "--recipe", "non-informative", "-o", "noise.csv")
    cli("submit", plain, "--features", "texture", "-o", "good.csv")
    (here / "good.csv").rename("moved.csv")
    options = ("--metric", "log_loss", "-o", "blend.csv", "--json")
    fitted = cli("blend", "noise.csv", "moved.csv", *options).json()
    assert fitted["metric"] == "log_loss" and fitted["weights"][1] >= 0.9
    assert json.loads((here / "blend.record.json").read_text())["held_out"]["log_loss"] > 0
    (here / "moved.csv").write_text("file,low\nx,1\n")
    assert "No run in mlsp-runs wrote" in cli("blend", "noise.csv", "moved.csv", "--fit").err


def test_a_blends_score_is_from_weights_that_its_fold_did_not_choose(plain, here):
    """Each part is right in just one fold, so weights from the other fold are the worst."""
    result = mlsp.cross_validate(plain, "frequency-order", folds=2)
    for fold in (0, 1):
        is_right = (result.folds == fold).to_numpy()[:, None]
        result.predictions.iloc[:] = np.where(result.truth == is_right, 0.9, 0.1)
        mlsp.keep_run(result)
    fit = mlsp.fit_blend([1, 2], metric="log_loss")
    assert fit.weights == [0.5, 0.5] and fit.in_sample.value == pytest.approx(np.log(2))
    assert fit.held_out.value == pytest.approx(-np.log(0.1))
    assert read_runs("mlsp-runs")[1].out_of_fold(fit.metric).predictions.equals(result.predictions)


def test_decisions_are_blended_from_the_scores_behind_them(plain, here):
    (here / "sample.csv").write_text("file,birds\n" + "".join(f"clip{n},\n" for n in range(36, 48)))
    for name, options in (("a", {"recipe": "frequency-order"}), ("b", {"features": "templates"})):
        entry = mlsp.submit(plain, f"{name}.csv", like="sample.csv", runs="mlsp-runs", **options)
    fit = mlsp.fit_blend(["a.csv", "b.csv"])
    blended = mlsp.blend(["a.csv", "b.csv"], weights=fit)
    assert fit.metric.name == "row_f1" and (blended["birds"] == entry.table["birds"]).sum() >= 10


def test_the_metric_drives_a_grid(plain):
    spec = {"features": ["texture"], "model": "logistic", "grid": {"model.c": [1e-9, 10]}}
    result = mlsp.cross_validate(plain, mlsp.Recipe.from_spec(spec), metric="log_loss", folds=2)
    assert result.recipe.grid_metric == "log_loss" and result.chosen == 2 * [{"model.c": 10}]
