import os
import subprocess
import sys

import pytest

import mlsp
from helpers import PLUGIN, write_onnx


def test_a_file_named_by_the_command_or_the_recipe(plain, tmp_path, cli):
    (tmp_path / "mine.py").write_text(PLUGIN)
    listed = {
        row["name"]: row
        for row in cli("features", "--plugin", tmp_path / "mine.py", "--json").json()
    }
    assert (listed["crest"]["parameters"], listed["crest"]["needs"]) == (
        {"percentile": 99},
        ["audio"],
    )
    by_option = cli(
        "cv", plain, "--features", "crest", "--plugin", tmp_path / "mine.py", "--json"
    ).json()
    assert by_option["micro_auc"] > 0.55
    (tmp_path / "r.toml").write_text(
        'plugins = ["mine.py"]\nmodel = "logistic"\nfeatures = ["crest"]'
    )
    assert list(mlsp.feature_matrix(plain, tmp_path / "r.toml")) == ["crest/crest"]


def test_an_installed_package(tmp_path):
    (tmp_path / "crest_plugin.py").write_text(PLUGIN)
    (info := tmp_path / "crest-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: crest\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[mlsp.features]\ncrest = crest_plugin\n")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    assert "source: crest_plugin" in subprocess.check_output(
        [sys.executable, "-m", "mlsp", "features"], env=environment, text=True
    )


def test_an_edited_plugin_is_not_served_from_the_cache(plain, tmp_path):
    found = []
    for text in (PLUGIN, PLUGIN.replace("return [np.", "return [-np.")):
        (tmp_path / "mine.py").write_text(text)
        found.append(mlsp.feature_matrix(plain, features="crest", plugins=[tmp_path / "mine.py"]))
    assert found[0].equals(-found[1])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import mlsp", "import mlsp(", "mine.py, line 3: SyntaxError"),
        ("self.percentile)", "1 / 0)", "mine.py, line 16: ZeroDivisionError"),
        ("return [np.", "return [np.nan * np.", "crest/crest is nan for the recording"),
        ('["crest"]', '["a", "b"]', "2 named columns"),
        ('name = "crest"', 'name = "ssd"', "already a feature named 'ssd'"),
    ],
)
def test_faults_in_a_plugin_are_named(plain, tmp_path, cli, old, new, message):
    (tmp_path / "mine.py").write_text(PLUGIN.replace(old, new))
    outcome = cli("cv", plain, "--features", "crest", "--plugin", tmp_path / "mine.py")
    assert outcome.status == 1
    assert message in outcome.err


def test_a_model_takes_its_files_again_by_hash(plain, tmp_path):
    pytest.importorskip("onnx")
    code, net, saved = tmp_path / "mine.py", tmp_path / "net.onnx", tmp_path / "m.mlsp"
    code.write_text(PLUGIN)
    write_onnx(net)
    write_onnx(tmp_path / "other.onnx", seed=1)
    trained = mlsp.train(plain, saved, features="crest,embedding", plugins=[code], weights=net)
    hidden = mlsp.load_dataset(plain).hidden
    expected = trained.pipeline.predict(hidden)
    code, net = code.rename(tmp_path / "moved.py"), net.rename(tmp_path / "moved.onnx")
    (tmp_path / "mine.py").write_text("raise SystemExit('a model must not run this')")
    for plugins in ([], [tmp_path / "mine.py"]):
        with pytest.raises(mlsp.MlspError, match=r"mine\.py.*--plugin"):
            mlsp.load_model(saved, plugins=plugins, weights=net)
    del (
        mlsp.Plugin.registry["crest"],
        sys.modules[type(trained.pipeline.extractor_.plugins_["crest"]).__module__],
    )
    with pytest.raises(mlsp.MlspError, match=r"net\.onnx.*--weights"):
        mlsp.load_model(saved, plugins=[code], weights=tmp_path / "other.onnx")
    assert (
        mlsp.load_model(saved, plugins=[code], weights=net)
        .pipeline.predict(hidden)
        .equals(expected)
    )


def test_a_plugin_may_have_a_parameter_named_highest_hz(plain):
    class Top(mlsp.Plugin):
        name = "top"
        highest_hz: float = 8000.0

        def columns(self):
            return ["top"]

        def measure(self, clip):
            return [self.highest_hz]

    assert (mlsp.feature_matrix(plain, features=[Top()]) == 8000).all(axis=None)
