import io
import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mlsp
from helpers import clip_of, song
from mlsp._plumbing import limits
from mlsp.data.dataset import Item
from mlsp.survey import expectations

FIXTURES = Path(__file__).parents[1] / "fixtures"


def altered(source, target, change):
    with zipfile.ZipFile(source) as before, zipfile.ZipFile(target, "w") as after:
        for name in before.namelist():
            after.writestr(name, change(name, before.read(name)))
    return target


def test_training_reports_what_to_expect(plain, tmp_path, cli, monkeypatch):
    result = cli("train", plain, "-o", tmp_path / "m", "--json").json()
    assert result["window"] == 1.5
    assert min(result["precision"], result["recall"]) > 0.85
    species = pd.DataFrame(result["per_species"]).set_index("species")
    assert species["threshold"].between(0.05, 0.95).all()
    assert species["lowest_hz"]["high"] == pytest.approx(8600, rel=0.1)
    assert np.isnan(species["lowest_hz"]["low"])

    # Each fold is judged by thresholds from the others.
    seen = []

    def low_only_from_all_rows(truth, scores):
        seen.append(len(truth))
        return np.full(truth.shape[1], 1e-6 if len(truth) == 36 else 2)

    monkeypatch.setattr(expectations, "choose_thresholds", low_only_from_all_rows)
    assert mlsp.train(plain, features="texture", folds=3).scores["recall"] == 0
    assert seen.count(36) == 1
    assert min(seen) > 18


def test_a_new_process_predicts_the_same_without_scikit_learn(plain, tmp_path):
    spec = {
        "features": ["segment-histogram", "sparse-codes"],
        "model": {
            "name": "blend",
            "members": ["lightgbm", "logistic", "miml-svm", {"name": "extra-trees", "trees": 5}],
        },
    }
    expected = mlsp.train(
        plain, tmp_path / "m", mlsp.Recipe.from_spec(spec), folds=2
    ).pipeline.predict(mlsp.load_dataset(plain).hidden)
    script = (
        "import sys; sys.modules.update(sklearn=None, lightgbm=None); import mlsp; "
        "print(mlsp.scan(sys.argv[1], sys.argv[2], min_score=0).detections.score.tolist())"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path / "m", plain / "audio/clip36.wav"]
    )
    np.testing.assert_allclose(json.loads(printed), expected.iloc[0], atol=1e-6)


def test_a_version_1_model_still_opens():
    model = mlsp.load_model(FIXTURES / "model-v1.mlsp")
    items = [Item(name, clip_of(song([name], 99)), "S1") for name in ("high", "low", "mid")]
    expected = json.loads((FIXTURES / "model-v1-scores.json").read_text())
    np.testing.assert_allclose(model.pipeline.predict(items), expected, atol=2e-3)
    assert list(np.argmax(expected, axis=0)) == [0, 1, 2]


def test_damage_anywhere_is_caught_or_harmless(model, tmp_path):
    content, random = model.read_bytes(), np.random.default_rng(0)
    for at in random.integers(len(content), size=60):
        for broken in (
            content[:at],
            content[:at] + bytes([content[at] ^ 0xFF]) + content[at + 1 :],
        ):
            (tmp_path / "m").write_bytes(broken)
            try:
                reloaded = mlsp.load_model(tmp_path / "m").to_bytes()
            except mlsp.MlspError:
                continue
            assert reloaded == content


def test_newer_oversized_and_foreign_files(model, plain, tmp_path, monkeypatch):
    newer = altered(
        model,
        tmp_path / "new",
        lambda _, data: re.sub(rb'"format_version": \d+', b'"format_version": 99', data),
    )
    for path, message in (
        (newer, "version 99.*Upgrade"),
        (plain / "labels.csv", "is damaged"),
        (tmp_path / "none", "No such file"),
    ):
        with pytest.raises(mlsp.MlspError, match=message):
            mlsp.load_model(path)
    monkeypatch.setattr(limits, "MODEL_BYTES", 1000)
    with pytest.raises(mlsp.MlspError, match="past the limit"):
        mlsp.load_model(model)


def test_a_pickle_inside_is_never_run(model, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    buffer = io.BytesIO()
    np.save(buffer, np.array([Trap()]))
    trapped = altered(
        model, tmp_path / "m", lambda name, data: buffer.getvalue() if name == "0.npy" else data
    )
    with pytest.raises(mlsp.MlspError, match="damaged"):
        mlsp.load_model(trapped)
    assert not (tmp_path / "ran").exists()


def test_tables_cannot_be_scanned(plain):
    with pytest.raises(mlsp.MlspError, match="does not work from audio alone"):
        mlsp.train(plain, recipe="tables")


def edited_manifest(edit):
    def change(name, data):
        if name != "manifest.json":
            return data
        manifest = json.loads(data)
        edit(manifest)
        return json.dumps(manifest)

    return change


def edited_arrays(edit):
    def change(name, data):
        if name == "manifest.json" or (array := np.load(io.BytesIO(data))).dtype.kind != "f":
            return data
        np.save(buffer := io.BytesIO(), edit(array))
        return buffer.getvalue()

    return change


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "change",
    [
        edited_manifest(lambda m: m["species"].update(threshold=[None] * 3)),
        edited_manifest(lambda m: m["species"].update(threshold=[0.5])),
        edited_manifest(lambda m: m["about"].pop("sites")),
        edited_manifest(lambda m: m.update(window=-1)),
        edited_arrays(lambda array: array * np.nan),
        edited_arrays(lambda array: array[:2]),
    ],
)
def test_an_edited_model_is_refused_in_one_line(model, tmp_path, change, version):
    source = model if version == 2 else FIXTURES / "model-v1.mlsp"
    with pytest.raises(mlsp.MlspError, match=r"^[^\n]*is damaged[^\n]*$"):
        mlsp.load_model(altered(source, tmp_path / "m", change))


def test_thresholds_may_be_edited(model, tmp_path):
    change = edited_manifest(lambda manifest: manifest["species"].update(threshold=[0.9, 0.8, 1]))
    edited = mlsp.load_model(altered(model, tmp_path / "m", change))
    assert list(edited.species["threshold"]) == [0.9, 0.8, 1]
