"""The record beside a submission, which reproduces it."""

import json
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import PathLike, file_digest, record_path
from mlsp._plumbing.state import FORMAT_VERSION
from mlsp._plumbing.versions import library_versions
from mlsp.data.dataset import Dataset
from mlsp.data.layouts.birdclef import BirdClefSoundscapes
from mlsp.data.outputs import RECORD, SUBMISSION, check_outputs, replacing
from mlsp.data.text import read_text
from mlsp.data.writing import open_table
from mlsp.recipes.files import RecipeLike, load_recipe, portable_spec, relative_path
from mlsp.recipes.recipe import Recipe
from mlsp.scoring.metrics.base import Metric, chosen_metric

log = logging.getLogger("mlsp")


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
        partial_record.write_text(record_text(record), encoding="utf-8")
        check_free(path, [], force)  # Another run may have written it meanwhile.


def record_text(record: dict[str, Any]) -> str:
    return json.dumps(record, indent=1, default=_description) + "\n"


class Asked(NamedTuple):
    """The keywords that shape a submission, besides its recipe."""

    like: PathLike | None
    wide: bool
    metric: str | Metric | None
    looks_for_sample: bool = True

    def recorded(self, folder: Path) -> dict[str, Any]:
        """For a record in this folder."""
        return {
            "wide": self.wide,
            "like": self.like and relative_path(self.like, folder),
            "metric": self.metric and chosen_metric(self.metric).name,
        }


def as_recorded(path: Path, dataset: Dataset, asked: Asked) -> Asked:
    """The form and the metric that a record's submission took, unless others are asked for."""
    record = json.loads(read_text(path))
    if record.get("data", {}).get("fingerprint") != dataset.fingerprint():
        log.warning("The data differs from what %s was made from.", path)
    asked = asked._replace(metric=asked.metric or record.get("metric"))
    if asked.like or asked.wide or "wide" not in record:  # That of mlsp cv has no form.
        return asked
    like = path.parent / record["like"] if record.get("like") else None
    return asked._replace(like=like, wide=bool(record["wide"]), looks_for_sample=False)


def recorded_layout(recipe: RecipeLike | None, plugins: Iterable[PathLike]) -> str | None:
    """The layout that a record's data was read in, if it names one."""
    path = load_recipe(recipe, plugins=plugins).record if recipe else None
    return json.loads(read_text(path)).get("layout") if path else None


def data_record(dataset: Dataset) -> dict[str, Any]:
    """What every record of a submission or a run starts with."""
    record: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "data": {"name": dataset.path.resolve().name, "fingerprint": dataset.fingerprint()},
        "versions": library_versions(),
    }
    if dataset.soundscapes and dataset.training_only:  # The folder alone would not say so.
        record["layout"] = BirdClefSoundscapes.name
    if dataset.class_ids:
        record["class_codes"] = dict(zip(dataset.class_ids, dataset.species, strict=False))
    return record


def record_of(dataset: Dataset, recipe: Recipe, folder: Path) -> dict[str, Any]:
    named = [path for path in recipe.files() if path != recipe.path]
    return data_record(dataset) | {
        "recipe_name": recipe.name,
        "seed": recipe.seed,
        "files": {relative_path(path, folder): file_digest(path) for path in named},
        "recipe": portable_spec(recipe, lambda file: relative_path(file, folder)),
    }


def _description(estimator: object) -> str:
    """All that a record can keep of a scikit-learn model."""
    return " ".join(str(estimator).split())
