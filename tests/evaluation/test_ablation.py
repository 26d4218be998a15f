import pytest

import mlsp
from mlsp.plugin.extractor import Extractor


def test_it_tells_the_useful_set_from_the_useless(plain, tmp_path, monkeypatch):
    fits, fit = [], Extractor.fit
    monkeypatch.setattr(
        Extractor, "fit", lambda *given, **named: fits.append(1) or fit(*given, **named)
    )
    recipe = mlsp.Recipe.from_spec(
        {"features": ["site", "table:hints", "site-covariates"], "model": "logistic"}
    )
    result = mlsp.ablate(plain, recipe, repeats=2)
    assert len(fits) == 10
    table = result.table.set_index(["kind", "name"]).sort_index()
    assert table.loc[("without", "table:hints"), "change_high"] < -0.2
    assert table.loc[("without", "site"), "change_low"] > -0.02
    assert result.table.query("kind == 'greedy'")["name"].iloc[0] == "+ table:hints"
    assert (result.per_species.query("name == 'table:hints'")["change"] < -0.2).all()
    assert dict(zip(result.costs["name"], result.costs["columns"], strict=True)) == {
        "site": 3,
        "table:hints": 3,
        "site-covariates": 1,
    }
    result.write_best(tmp_path / "best.toml")
    assert "chosen on the same folds" in (tmp_path / "best.toml").read_text()
    assert "table:hints" in mlsp.load_recipe(tmp_path / "best.toml").features


def test_a_subset_scores_as_its_own_cross_validation_does(plain):
    table = mlsp.ablate(plain, features="templates,background", repeats=1).table.query(
        "kind == 'alone'"
    )
    for name, auc in zip(table["name"], table["micro_auc"], strict=True):
        assert auc == pytest.approx(mlsp.cross_validate(plain, features=name).scores["micro_auc"])


def test_whole_recipes(plain, cli):
    rows = cli(
        "ablate", plain, "--compare", "frequency-order,audio", "--repeats", 1, "--json"
    ).json()["comparisons"]
    assert (rows[0]["change"], rows[1]["change_low"] > 0.2, rows[1]["note"][:4]) == (
        0,
        True,
        "best",
    )


def test_the_best_recipe_names_no_file_that_it_does_not_need(plain, tmp_path):
    (tmp_path / "flat.py").write_text(
        "import mlsp\nclass Flat(mlsp.Plugin):\n    name = 'flat'\n"
        "    def columns(self): return ['flat']\n    def measure(self, clip): return [0.0]\n"
    )
    options = {"model": "logistic", "folds": 2, "repeats": 1, "resamples": 20}
    best = mlsp.ablate(
        plain, features="texture,flat", plugins=[tmp_path / "flat.py"], **options
    ).best
    assert (list(best.features), best.plugins) == (["texture"], ())
