import ast
import re
import subprocess
import sys
import tomllib
from itertools import chain
from pathlib import Path

import pytest
import typer

from mlsp.cli import app

ROOT = Path(__file__).parents[1]
# A part imports only from the rows above its own, so those in one row do not import each other.
LAYERS = [
    ["_plumbing"],
    ["_numeric"],
    ["audio", "scoring"],
    ["data"],
    ["networks"],
    ["bags"],
    ["plugin"],
    ["models"],
    ["recipes"],
    ["evaluation", "inference"],
    ["contest", "survey"],
    ["results"],
    ["report"],
    ["reviewing"],
    ["cli"],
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


def test_each_commands_help_has_examples_that_it_accepts():
    for name, command in typer.main.get_command(app).commands.items():
        examples = re.findall(r"^  mlsp (\w+) ?([^>\n]*)", command.help, re.MULTILINE)
        assert examples and {own for own, _ in examples} == {name}
        for _, arguments in examples:
            command.make_context(name, arguments.split())


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_a_part_imports_only_from_those_above_it():
    row_of = {part: row for row, parts in enumerate(LAYERS) for part in parts}
    assert row_of["contest"] == row_of["survey"]
    for path in (ROOT / "mlsp").glob("*/**/*.py"):
        part = path.relative_to(ROOT / "mlsp").parts[0]
        for module in imported_by(path):
            package, _, inside = module.partition(".")
            assert package != "mlsp_features", path
            if package == "mlsp" and part != "cli" and (other := inside.split(".")[0]) != part:
                # The bare package would reach any part, through its public names.
                assert row_of.get(other, len(LAYERS)) < row_of[part], f"{path} imports {module}"


def test_the_architecture_page_lists_the_parts_in_that_order():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    first_cells = re.findall(r"^\| (`\w+/`[^|]*)\|", page, re.MULTILINE)
    assert [re.findall(r"`(\w+)/`", cell)[0] for cell in first_cells] == [
        part for parts in LAYERS for part in parts
    ]


def test_all_that_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = (project["optional-dependencies"][name] for name in ("cnn", "cluster", "embedding"))
    declared = {re.match(r"[\w-]+", line)[0] for line in chain(project["dependencies"], *extras)}
    known_as = {
        "cv2": "opencv-python-headless",
        "sklearn": "scikit-learn",
        "distributed": "dask",
    }
    paths = chain((ROOT / "mlsp").rglob("*.py"), (ROOT / "features").rglob("*.py"))
    imported = {module.partition(".")[0] for path in paths for module in imported_by(path)}
    outside = imported - sys.stdlib_module_names - {"mlsp", "mlsp_features"}
    assert {known_as.get(name, name.replace("_", "-")) for name in outside} <= declared


@pytest.mark.parametrize(
    "path", sorted((ROOT / "notebooks").glob("[0-9]-*.ipynb")), ids=lambda path: path.stem
)
def test_notebooks_run(path, tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.read(path, as_version=4)
    for cell in notebook.cells:
        cell.source = re.sub(r"recordings=\d+", "recordings=24", cell.source)
    nbclient.execute(notebook, cwd=tmp_path, timeout=400)
    assert notebook.cells[-1].outputs


def test_scan_workers_start_from_a_notebook(model, plain, tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    paths = f"{str(model)!r}, {str(plain)!r}"
    code = f"import mlsp; mlsp.scan({paths}, min_score=0, processes=True, jobs=2).rows"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    nbclient.execute(notebook, cwd=tmp_path, timeout=400)
    assert notebook.cells[0].outputs[-1]["data"]["text/plain"] == str(48 * 3)
