from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import mlsp
from mlsp.models.instance_shares import _BagRidge


@pytest.fixture
def bags(tmp_path):
    """Each species' segments are a cluster. The last bag is empty."""
    random, labels, features, instances = np.random.default_rng(0), [], [], []
    for bag in range(1, 41):
        present = random.choice(3, 2, replace=False)
        labels.append(f"{bag},{present[0] + 1},{present[1] + 1}")
        for species in np.repeat(present, 2) if bag < 40 else ():
            values = np.eye(38)[species] + random.normal(0, 0.05, 38)
            features.append(",".join(map(str, [bag, *values])))
            instances.append(f"{bag},{species + 1}")
    files = {"bag_labels": labels, "features": features, "instance_labels": instances}
    for name, lines in files.items():
        (tmp_path / f"x_{name}.txt").write_text("\n".join(["bag_id, values", *lines]))
    (tmp_path / "x_class_names.txt").write_text("1\tA - a\n2\tB - b\n3\tC - c\n")
    return tmp_path


def test_held_out_estimates_are_those_of_a_fit_without_the_bag():
    random = np.random.default_rng(0)
    features, targets = random.normal(size=(30, 5)), random.normal(size=(30, 2))
    owners = np.sort(random.integers(0, 8, 30))
    held_out = _BagRidge(features, owners, 2.0).fit(targets).held_out
    for is_held in (owners == owner for owner in set(owners)):
        ridge = Ridge(2.0, fit_intercept=False).fit(features[~is_held], targets[~is_held])
        np.testing.assert_allclose(held_out[is_held], ridge.predict(features[is_held]), atol=1e-6)


def test_segments_get_their_species_though_no_bag_has_just_one(bags, cli):
    scores = cli("instances", bags, "-o", bags / "out.csv", "--json").json()
    assert scores["accuracy"] > 0.95 and scores["held_out_accuracy"] > 0.9
    assert len(pd.read_csv(bags / "out.csv")) == scores["segments"] == 39 * 4


def test_no_held_out_label_and_no_segments_label_is_learnt_from(bags):
    data = mlsp.load_dataset(bags)
    data = replace(data, folds=pd.Series(np.arange(40) % 2, data.labels.index))
    blind = replace(
        data,
        items=[item.without_annotations() for item in data.items],
        labels=data.labels.mask(data.folds == 0, ~data.labels, axis=0),
    )
    first, second = (mlsp.label_instances(each).table for each in (data, blind))
    is_held = first["id"].map(data.folds) == 0
    pd.testing.assert_series_equal(
        first["held_out_score"][is_held], second["held_out_score"][is_held]
    )


def test_hidden_bags_are_labelled_too(bags):
    data = mlsp.load_dataset(bags)
    table = mlsp.label_instances(replace(data, labels=data.labels.iloc[1:]), folds=2).table
    assert list(table["species"][:4]) == [data.species[n] for n in data.items[0].bag.species]
    assert table["held_out_species"][:4].isna().all()


def test_audio_is_pointed_elsewhere(plain):
    with pytest.raises(mlsp.MlspError, match="mlsp bags"):
        mlsp.label_instances(plain)
