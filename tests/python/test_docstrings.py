"""Every public name says what it takes and gives, and its example runs."""

import doctest
import inspect
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mlsp
from mlsp.bags.unsupervised import MedianClipping
from mlsp.recipes import resolve

ROOT = Path(__file__).parents[2]
PUBLIC = {name: getattr(mlsp, name) for name in mlsp.__all__}
PUBLIC |= {
    "TrainedModel.predict": mlsp.TrainedModel.predict,
    "Dataset.from_clips": mlsp.Dataset.from_clips,
}


def section(text, title):
    found = re.search(rf"^{title}\n-+\n(.*?)(?=^\w+\n-+\n|\Z)", text, re.MULTILINE | re.DOTALL)
    assert found, f"there is no {title} section"
    return found[1]


@pytest.mark.parametrize("name", PUBLIC)
def test_it_is_described(name):
    public, text = PUBLIC[name], inspect.getdoc(PUBLIC[name])
    assert f"`{name.rpartition('.')[2]}" in (ROOT / "docs/python.md").read_text("utf-8")
    is_class = isinstance(public, type)
    if not is_class:
        assert section(text, "Returns").strip()
    if public is mlsp.MlspError:
        return
    taken = set(inspect.signature(public).parameters) - {"self"}
    if is_class and hasattr(public, "parameter_types"):
        taken = taken - {"parameters"} | set(public.parameter_types())
    if taken:
        heads = re.findall(r"^(\S[^:\n]*)", section(text, "Parameters"), re.MULTILINE)
        described = {word for head in heads for word in re.findall(r"\w+", head)}
        assert described - {"parameters"} == taken - {"parameters"}


@pytest.fixture(scope="module")
def made_demo(tmp_path_factory):
    return mlsp.make_demo_data(tmp_path_factory.mktemp("made"), recordings=16).parent


@pytest.mark.parametrize("name", PUBLIC)
def test_its_example_runs(name, made_demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLSP_RUNS")
    if name == "demo":  # With its own segmenter it takes a minute, and .ci/installed runs that.
        monkeypatch.setattr(resolve, "DEFAULT_SEGMENTER", MedianClipping())
    names = {"mlsp": mlsp, "np": np, "pd": pd, "Path": Path, "__name__": "__main__"}
    example = section(inspect.getdoc(PUBLIC[name]), "Examples")
    if name != "make_demo_data" and 'make_demo_data("demo", recordings=16)' in example:
        shutil.copytree(made_demo, "demo")  # The example finds it there, and saves a second.
    test = doctest.DocTestParser().get_doctest(example, names, name, None, 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test)
    assert outcome.attempted > 0 == outcome.failed


@pytest.mark.parametrize("page", ["python.md", "extending.md", "encoder.md"])
def test_the_manuals_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLSP_RUNS")
    text = (ROOT / "docs" / page).read_text("utf-8")
    blocks = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert blocks
    exec("\n".join(blocks).replace("recordings=60", "recordings=24"), {"__name__": "__main__"})
