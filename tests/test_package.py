import ast
import subprocess
import sys
from pathlib import Path

import pytest

import mlsp

ROOT = Path(__file__).parents[1]
LAYERS = [
    "audio",
    "data",
    "bags",
    "scoring",
    "catalog",
    "models",
    "recipes",
    "contest",
    "survey",
    "report",
    "cli",
]


def test_help_imports_no_numeric_library():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "mlsp", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "scipy", "numba", "sklearn", "cv2", "matplotlib"}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_a_part_imports_only_from_those_above_it():
    for path in (ROOT / "mlsp").rglob("*.py"):
        part = path.relative_to(ROOT / "mlsp").parts[0].removesuffix(".py")
        later = LAYERS[LAYERS.index(part) + 1 :] if part in LAYERS else LAYERS * (part[0] != "_")
        banned = ("mlsp_features", *(f"mlsp.{name}" for name in later))
        assert not [module for module in imported_by(path) if module.startswith(banned)], path


@pytest.mark.parametrize("name", mlsp.__all__)
def test_public_names_are_documented(name):
    assert getattr(mlsp, name).__doc__
    assert f"`{name}" in (ROOT / "docs/python.md").read_text("utf-8")


@pytest.mark.parametrize(
    "path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem
)
def test_notebooks_run(path, tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.read(path, as_version=4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=400)
    assert notebook.cells[-1].outputs


def test_scan_workers_start_from_a_notebook(model, plain, tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    paths = f"{str(model)!r}, {str(plain)!r}"
    code = f"import mlsp; mlsp.scan({paths}, min_score=0, processes=True, jobs=2).rows"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    nbclient.execute(notebook, cwd=tmp_path, timeout=400)
    assert notebook.cells[0].outputs[-1]["data"]["text/plain"] == str(48 * 3)
