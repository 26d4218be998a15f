from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import mlsp
from helpers import shrunk
from mlsp._plumbing import cache
from mlsp.recipes.resolve import resolve_recipe

NAMES = list(mlsp.list_recipes()["name"])
FROM_AUDIO = sorted(
    {name for name in NAMES if not name.endswith("-embedding")}
    - {"tables", "instance-forest", "frequency-order", "non-informative"}
)


@pytest.mark.parametrize("name", FROM_AUDIO)
def test_each_learns_and_reloads(name, plain_with_truth, tmp_path):
    if name == "milakov":
        pytest.importorskip("torch")
    folder, truth = plain_with_truth
    trained = mlsp.train(folder, tmp_path / "m", shrunk(name), folds=2)
    hidden = mlsp.load_dataset(folder).hidden
    expected = trained.pipeline.predict(hidden)
    # The shipped segmenter stops at 8 kHz, under the third species.
    truth = truth.loc[expected.index, ["low", "mid"]]
    assert roc_auc_score(truth, expected[["low", "mid"]]) > 0.7
    cache.forget()
    assert mlsp.load_model(tmp_path / "m").pipeline.predict(hidden).equals(expected)


@pytest.mark.parametrize("name", NAMES)
def test_a_printed_or_saved_recipe_is_the_same_recipe(name, tmp_path, cli):
    (tmp_path / "copy.toml").write_text(cli("recipes", name).out)
    mlsp.save_recipe(mlsp.load_recipe(name), tmp_path / "saved.toml")
    for file in ("copy.toml", "saved.toml"):
        assert mlsp.load_recipe(tmp_path / file).spec() == mlsp.load_recipe(name).spec()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            'model = "randm-forest"',
            "line 1: Unknown model 'randm-forest'. Did you mean 'random-forest'",
        ),
        (
            'model = "knn"\n[features.tempaltes]',
            "line 2: Unknown feature 'tempaltes'. Did you mean 'templates'",
        ),
        ('[model]\nname = "extra-trees"\ntress = 5', "line 3: .*Did you mean 'trees'"),
        (
            '[model]\nname = "knn"\nk = 0',
            "line 3: model 'knn': k = 0: Input should be greater than 0",
        ),
        ('modle = "knn"', "line 1: .*Did you mean 'model'"),
        ('model = "knn"\nsegmenter = "cany"', "Did you mean 'canny'"),
        ('model = "knn"\n[grid]\nmodel.kk = [1]', "no parameter 'kk'. Did you mean 'k'"),
        ('model = "knn"\n[grid]\nmodel.k = [1, -1]', "k = -1"),
        (
            'features = ["ssd"]\nmodel = { name = "knn", features = ["sd"] }',
            "no feature set is named 'sd'. Did you mean 'ssd'",
        ),
        ('features = ["ssd"]\nmodel = "miml-knn"', "does not use the features 'ssd'"),
        ('model = "knn"\n\nfeatures = [', "Invalid value"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(mlsp.MlspError, match=rf"r\.toml.*{message}"):
        mlsp.load_recipe(tmp_path / "r.toml")


def test_a_misspelt_recipe_gets_the_nearest(plain, cli):
    assert "Did you mean 'beluga'" in cli("cv", plain, "--recipe", "belgua").err


def test_the_default_follows_the_data_and_is_named(own_plain, cli):
    assert "Recipe: audio (the default" in cli("cv", own_plain).err
    for file in (own_plain / "audio").iterdir():
        file.unlink()
    result = cli("cv", own_plain, "--json").json()
    assert (result["recipe"], result["micro_auc"] > 0.9) == ("tables", True)
    assert (
        "has no audio, which the recipe beluga needs"
        in cli("cv", own_plain, "--recipe", "beluga").err
    )


def test_site_features_are_left_out_and_it_says_so(own_plain, caplog):
    labels = own_plain / "labels.csv"
    labels.write_text(labels.read_text().replace("site", "remark"))
    assert list(resolve_recipe(mlsp.load_dataset(own_plain), "jm-jd").features) == [
        "cluster-hausdorff"
    ]
    assert "no sites, so these site features are left out: site, site-covariates" in caplog.text


def test_a_new_feature_set_reaches_every_member():
    members = mlsp.load_recipe("tap-huttunen").with_features(["mfcc", "ssd"]).model.members
    assert [member.features for member in members] == [("ssd",)] * 3 + [("mfcc", "ssd")]


def test_the_grid_is_searched_inside_each_fold(plain):
    spec = {
        "features": ["table:hints"],
        "model": "random-forest",
        "grid": {"model.min_leaf": [1000, 2], "model.trees": [10]},
    }
    result = mlsp.cross_validate(plain, mlsp.Recipe.from_spec(spec), folds=3)
    assert result.chosen == [{"model.min_leaf": 2, "model.trees": 10}] * 3

    # With labels of pure chance, any row that a search sees can sway its choice.
    dataset, random = mlsp.load_dataset(plain), np.random.default_rng(0)
    folds = pd.Series(np.arange(36) % 2, dataset.labels.index).astype(str)
    spec = {"features": ["table:hints"], "model": "knn", "grid": {"model.k": list(range(1, 9))}}
    labels, choices = dataset.labels.copy(), []
    labels[:] = random.random(labels.shape) < 0.5
    for _ in range(6):
        labels[folds == "0"] = random.random((18, 3)) < 0.5
        relabelled = replace(dataset, labels=labels.copy(), folds=folds)
        chosen = mlsp.cross_validate(relabelled, mlsp.Recipe.from_spec(spec)).chosen
        choices.append([point["model.k"] for point in chosen])
    without_it, with_it = (set(column) for column in zip(*choices, strict=True))
    assert len(without_it) == 1 < len(with_it)


@pytest.mark.parametrize("name", ["audio", "anil-thomas"])
def test_one_seed_gives_one_result_for_any_jobs(plain, name, empty_cache, monkeypatch, tmp_path):
    results = []
    for jobs, seed in ((1, 0), (3, 0), (3, 1)):
        monkeypatch.setenv("MLSP_CACHE", str(tmp_path / f"cache{jobs}"))
        cache.forget()
        results.append(mlsp.submit(plain, recipe=shrunk(name), jobs=jobs, seed=seed).predictions)
    np.testing.assert_array_equal(results[0], results[1])
    assert not results[0].equals(results[2])
