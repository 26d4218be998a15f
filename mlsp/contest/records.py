"""The record beside a submission, which reproduces it."""

import json
import logging
import platform
from collections.abc import Iterable
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import pandas as pd

from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import PathLike, file_digest
from mlsp._plumbing.state import FORMAT_VERSION
from mlsp.data.dataset import Dataset
from mlsp.data.outputs import RECORD, SUBMISSION, check_outputs, record_path, replacing
from mlsp.data.text import read_text
from mlsp.data.writing import open_table
from mlsp.recipes.files import portable_spec, relative_path
from mlsp.recipes.recipe import Recipe

log = logging.getLogger("mlsp")

_LIBRARIES = (
    "mlsp",
    "numpy",
    "scipy",
    "scikit-learn",
    "lightgbm",
    "numba",
    "opencv-python-headless",
    "librosa",
    "scikit-image",
    "soundfile",
    "av",
    "soxr",
    "torch",
    "onnxruntime",
    "ai-edge-litert",
)


def check_free(path: Path, inputs: Iterable[PathLike | None], force: bool) -> None:
    """An entry may have been sent in, so not even an untouched one is replaced unasked."""
    check_outputs({SUBMISSION: path}, inputs, force=True)
    if not force and path.exists():
        raise MlspError(f"{path} exists. Choose another name, or replace it with --force.")
    check_outputs({RECORD: record_path(path)}, inputs, force=force)


def write_with_record(table: pd.DataFrame, path: Path, record: dict[str, Any], force: bool) -> None:
    """Both files are complete before either takes its place."""
    with (
        replacing(RECORD, record_path(path), force=force) as partial_record,
        replacing(SUBMISSION, path, force=force) as partial,
    ):
        with open_table(partial, path) as writer:
            writer.exact(table)
        record = record | {"sha256": file_digest(partial)}
        partial_record.write_text(
            json.dumps(record, indent=1, default=_description) + "\n", encoding="utf-8"
        )
        check_free(path, [], force)  # Another run may have written it meanwhile.


def as_recorded(
    path: Path, dataset: Dataset, like: PathLike | None, wide: bool
) -> tuple[PathLike | None, bool]:
    """The form that a record's submission took, unless another is asked for."""
    record = json.loads(read_text(path))
    if record.get("data", {}).get("fingerprint") != dataset.fingerprint():
        log.warning("The data differs from what %s was made from.", path)
    if like or wide:
        return like, wide
    if record.get("like"):
        return path.parent / record["like"], False
    return None, bool(record.get("wide"))


def record_of(dataset: Dataset, recipe: Recipe, folder: Path) -> dict[str, Any]:
    named = [path for path in recipe.files() if path != recipe.path]
    return {
        "format_version": FORMAT_VERSION,
        "recipe_name": recipe.name,
        "seed": recipe.seed,
        "data": {"name": dataset.path.resolve().name, "fingerprint": dataset.fingerprint()},
        "versions": {"python": platform.python_version()} | dict(_versions()),
        "files": {relative_path(path, folder): file_digest(path) for path in named},
        "recipe": portable_spec(recipe, lambda file: relative_path(file, folder)),
    }


def _description(estimator: object) -> str:
    """All that a record can keep of a scikit-learn model."""
    return " ".join(str(estimator).split())


def _versions() -> Iterable[tuple[str, str]]:
    for library in _LIBRARIES:
        try:
            yield library, version(library)
        except PackageNotFoundError:
            continue
