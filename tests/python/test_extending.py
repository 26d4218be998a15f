"""A layout, a metric, an annotation format, a front end and a model: each one file from outside."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss

import mlsp
from helpers import song, states, tape, write

PAGE = (Path(__file__).parents[2] / "docs/extending.md").read_text("utf-8")


@pytest.fixture
def example(tmp_path):
    """The manual's own file for a kind of thing."""

    def save(base):
        (code,) = [
            c for c in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL) if f"(mlsp.{base})" in c
        ]
        (path := tmp_path / f"my_{base.lower()}.py").write_text(code)
        return path

    return save


def test_a_metric(example, plain_with_truth, tmp_path, cli):
    (folder, truth), chosen = plain_with_truth, ("--plugin", example("Metric"), "--metric", "brier")
    result = cli("cv", folder, "--oof", tmp_path / "in/good.csv", *chosen, "--json").json()
    scores = pd.read_csv(tmp_path / "in/good.csv", index_col="file")
    truth = truth.loc[scores.index, scores.columns]
    expected = brier_score_loss(truth.to_numpy().ravel(), scores.to_numpy().ravel())
    assert (result["metric"], result["brier"]) == ("brier", pytest.approx(expected))
    assert result["brier_interval"][0] < expected < result["brier_interval"][1]

    # The same order of scores, and so the same AUC, but far from the truth.
    (scores / 100).to_csv(tmp_path / "in/a-timid.csv")
    truth.astype(int).to_csv(tmp_path / "answers.csv", index_label="file")
    board = cli(
        "leaderboard", tmp_path / "in", "--answers", tmp_path / "answers.csv", *chosen, "--json"
    )
    assert [(row["submission"], row["wins"]) for row in board.json()["entries"]] == [
        ("good.csv", 1),
        ("a-timid.csv", 0),
    ]
    table = mlsp.compare_recipes(folder, ["frequency-order", "tables"], metric="brier").table
    assert table.loc[table["brier"].idxmin(), ["name", "note"]].str[:4].tolist() == ["tabl", "best"]
    grid = {"grid": {"model.c": [1e-4, 10]}, "grid_metric": "brier"}
    recipe = mlsp.Recipe.from_spec({"features": ["table:hints"], "model": "logistic", **grid})
    assert mlsp.cross_validate(folder, recipe, folds=2).chosen == [{"model.c": 10}] * 2


def test_a_layout(example, tmp_path, cli):
    data, plugin = tmp_path / "data", example("Layout")
    for number in range(18):
        name = ["low", "mid", "high"][number % 3]
        write(
            data / (f"{name}-{number}.wav" if number < 15 else f"test-{number}.wav"),
            song([name], number),
        )
    (data / "PREFIXES").touch()
    assert "holds no labels" in cli("check", data).out
    assert cli("check", data, "--plugin", plugin, "--json").json()["layout"] == "prefixes"
    assert cli("cv", data, "--plugin", plugin, "--json").json()["metric"] == "macro_auc"
    cli("submit", data, "--plugin", plugin, "-o", tmp_path / "s.csv")
    assert (tmp_path / "s.csv").read_text().split() == [
        "clip,bird",
        "test-15.wav,low",
        "test-16.wav,mid",
        "test-17.wav,high",
    ]
    (tmp_path / "s.csv").rename(tmp_path / "first.csv")
    again = [sys.executable, "-m", "mlsp", "submit", data, "-o", tmp_path / "again.csv"]
    subprocess.run([*again, "--recipe", tmp_path / "s.record.json"], check=True)
    assert (tmp_path / "again.csv").read_text() == (tmp_path / "first.csv").read_text()
    # A model does not need the file of the layout that it learned from.
    cli("train", data, "--plugin", plugin, "-o", tmp_path / "m")
    assert mlsp.load_model(tmp_path / "m").plugins == ()
    (data / "PREFIXES").unlink()
    assert len(mlsp.load_dataset(data, layout="prefixes").labels) == 15
    assert "Did you mean 'prefixes'" in cli("cv", data, "--layout", "prefix").err


def test_an_annotation_format(example, model, tmp_path, cli):
    plugin, season = ("--plugin", example("AnnotationFormat")), tmp_path / "season"
    write(season / "a.wav", tape([["low"], [], ["high"]]))
    assert cli("scan", model, season, "-o", season, "--format", "marks", *plugin).err == ""
    assert "unchecked guesses" in cli("check", season, *plugin).out
    assert cli("accept", season, *plugin, "--json").json()["accepted"] == [str(season / "a.marks")]
    assert list(states(mlsp.load_dataset(season, window=1.5)).values()) == ["-+", "--", "+-"]
    assert cli("scan", model, season, "-o", season, "--format", "marks", *plugin, "--json").json()[
        "kept"
    ]
    (season / "a.marks").write_text("MARKS\nsoon later low\n")
    assert re.search(r"a\.marks.*line \d+: ValueError", cli("check", season, *plugin).out)


def test_absent_differs_from_unexamined(tmp_path):
    audio = write(tmp_path / "a.wav", song([], seconds=6))
    (tmp_path / "a.part").write_text("PART")

    class Partly(mlsp.AnnotationFormat):
        name, suffix = "partly", ".part"

        def matches(self, text):
            return text == "PART"

        def read(self, path, index):
            marked = [(0.2, "Wren"), (2.2, "Owl"), (3.2, "Wren?"), (5.2, "Owl")]
            events = [mlsp.Event(audio, start, start + 0.5, label) for start, label in marked]
            spans = [(0, 1.5, None), (1.5, 2, None), (2, 4.5, ("Wren",))]
            return mlsp.Events.of(events, [mlsp.Checked(audio, *span) for span in spans])

    assert states(mlsp.load_dataset(tmp_path, window=1)) == {
        "a.wav@0-1": "-+",
        "a.wav@1-2": "--",
        "a.wav@2-3": "+-",
        "a.wav@5-6": "+?",
    }


def test_a_recording_is_one_however_a_format_spells_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    audio = write(Path("data/a.wav"), song([], seconds=2))
    Path("data/a.part").write_text("PART")

    class Mixed(mlsp.AnnotationFormat):
        name, suffix = "mixed", ".part"

        def matches(self, text):
            return text == "PART"

        def read(self, path, index):
            events = [
                mlsp.Event(audio, "0.2", "0.4", 22961),
                mlsp.Event(str(audio.resolve()), *late),
            ]
            return mlsp.Events.of(events, [audio, audio.resolve()])

    late = 1.2, 1.4, "Owl"
    assert states(mlsp.load_dataset("data", window=1)) == {"a.wav@0-1": "+-", "a.wav@1-2": "-+"}
    late = np.nan, 1.4, "Owl"
    with pytest.raises(mlsp.MlspError, match=r"a\.part: nan to 1\.4 s"):
        mlsp.load_dataset("data")


def test_a_set_keeps_only_its_own_changes_to_the_front_end(example):
    spec = {
        "plugins": [str(example("FrontEnd"))],
        "front_end": {"name": "linear", "spectrogram": {"hop": 0.01}},
        "features": {"texture": {}, "background": {"front_end": {"rows": 8}}},
        "model": "knn",
    }
    moved = mlsp.Recipe.from_spec(spec).at({"front_end.spectrogram.hop": 0.02})
    found = [plugin.front_end for plugin in moved.features.values()]
    assert [(each.rows, each.spectrogram.hop) for each in found] == [(32, 0.02), (8, 0.02)]


def test_a_front_end(example, plain, tmp_path, cli):
    plugin = example("FrontEnd")
    (recipe := tmp_path / "r.toml").write_text(
        f'plugins = ["{plugin.name}"]\nfeatures = ["templates", "texture"]\nmodel = "logistic"\n'
        '[front_end]\nname = "linear"\n[grid]\n"front_end.rows" = [8, 32]'
    )
    trained = mlsp.train(plain, tmp_path / "m", recipe, folds=2)
    assert trained.scores["macro_auc"] > 0.9
    rows = trained.pipeline.chosen_["front_end.rows"]
    assert len(trained.pipeline.extractor_.columns_["texture"]) == rows * 5 + rows // 4 * 16
    with pytest.raises(mlsp.MlspError, match="--plugin"):
        mlsp.load_model(tmp_path / "m")
    found = mlsp.scan(
        tmp_path / "m", plain / "audio", plugins=[plugin], min_score=0, processes=True
    )
    expected = trained.predict(plain / "audio").stack()
    np.testing.assert_allclose(found.detections["score"], expected, atol=1e-5)


def test_a_model(example, plain, tmp_path):
    plugin = example("Model")
    trained = mlsp.train(
        plain, tmp_path / "m", model="centroids", features="texture", plugins=plugin
    )
    loaded = mlsp.load_model(tmp_path / "m", plugins=plugin)
    assert trained.scores["macro_auc"] > 0.8
    assert loaded.predict(plain / "audio").equals(trained.predict(plain / "audio"))


def test_an_installed_package_needs_no_option(example, plain, tmp_path):
    shutil.copy(example("Metric"), tmp_path / "brier_metric.py")
    (info := tmp_path / "brier-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: brier\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[mlsp.metrics]\nbrier = brier_metric\n")
    command = [sys.executable, "-m", "mlsp", "cv", plain, "--recipe", "tables", "--metric", "brier"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    assert re.search(
        "brier .*interval", subprocess.check_output(command, env=environment, text=True)
    )
