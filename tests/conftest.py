import json
import os
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

import mlsp
import mlsp.recipes.recipe
from helpers import make_plain
from mlsp._plumbing import cache
from mlsp._plumbing.component import FAMILIES
from mlsp.cli import main
from mlsp.inference import workspace

for family in (
    mlsp.Plugin,
    mlsp.Model,
    mlsp.FrontEnd,
    mlsp.Metric,
    mlsp.Layout,
    mlsp.AnnotationFormat,
):
    family.registered()


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLSP_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.setenv("MLSP_RUNS", str(tmp_path_factory.mktemp("runs")))
        yield


@pytest.fixture(autouse=True)
def only_built_in_plugins():
    known = {family: dict(family.registry) for family in FAMILIES.values()}
    yield
    for family, registry in known.items():
        family.registry.clear()
        family.registry.update(registry)
    for name in [name for name in sys.modules if name.startswith("_mlsp_plugin_")]:
        del sys.modules[name]


@pytest.fixture(autouse=True)
def every_scan_scores_anew(tmp_path_factory, monkeypatch):
    """Otherwise a test that compares two scans would compare the store with itself."""
    monkeypatch.setattr(workspace, "window_folder", lambda: tmp_path_factory.mktemp("store"))


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MLSP_CACHE", str(tmp_path / "cache"))
    cache.forget()
    return cache.folder()


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Outcome(stopped.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def plain_with_truth(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    return folder, make_plain(folder)


@pytest.fixture(scope="session")
def plain(plain_with_truth):
    return plain_with_truth[0]


@pytest.fixture
def own_plain(plain, tmp_path):
    """A copy that a test may change."""
    return Path(shutil.copytree(plain, tmp_path / "data"))


@pytest.fixture(scope="session")
def contest(tmp_path_factory):
    return mlsp.make_demo_data(tmp_path_factory.mktemp("demo") / "demo", recordings=16)


@pytest.fixture(scope="session")
def model(plain, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "birds.mlsp"
    mlsp.train(plain, path)
    return path


@pytest.fixture(scope="session")
def real():
    if not os.environ.get("MLSP_DATA"):
        pytest.skip("MLSP_DATA does not name the folder of real data")
    return Path(os.environ["MLSP_DATA"])
