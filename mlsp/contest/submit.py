"""Writing a submission, with a record that reproduces it."""

import json
import logging
import platform
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlsp.data.dataset import Dataset
from mlsp.data.load import Data, load_dataset
from mlsp.data.outputs import RECORD, SUBMISSION, check_outputs, replacing
from mlsp.data.submission import Form, read_submission, standard_form, with_class_ids
from mlsp.data.text import read_text
from mlsp.data.writing import open_table
from mlsp.errors import MlspError, some
from mlsp.files import PathLike, file_digest
from mlsp.models.combining import Space, blend_scores
from mlsp.parallel import workers
from mlsp.recipes.pipeline import Pipeline, Training
from mlsp.recipes.recipe import Recipe
from mlsp.recipes.resolve import Features, resolve_recipe
from mlsp.recipes.store import RECORD_VERSION, RecipeLike, portable_spec, relative_path

log = logging.getLogger("mlsp")

_LIBRARIES = (
    "mlsp", "numpy", "scipy", "scikit-learn", "lightgbm", "numba", "opencv-python-headless",
    "librosa", "scikit-image", "soundfile", "av", "soxr", "torch", "onnxruntime", "ai-edge-litert",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Entry:
    """``table`` is the submission as written, and ``predictions`` its scores by recording."""

    table: pd.DataFrame
    predictions: pd.DataFrame
    recipe: Recipe
    path: Path | None


def submit(
    data: Data,
    output: PathLike | None = None,
    recipe: RecipeLike | None = None,
    *,
    features: Features = None,
    plugins: Iterable[PathLike] = (),
    weights: PathLike | None = None,
    like: PathLike | None = None,
    wide: bool = False,
    force: bool = False,
    seed: int | None = None,
    jobs: int | None = None,
) -> Entry:
    """Fit on the labelled recordings and predict the hidden ones.

    ``output`` is a file, or an existing folder in which a new name is chosen; None writes nothing.
    ``like`` is a sample submission whose ids, order and columns are followed. An existing
    submission is replaced only with ``force``.
    """
    dataset = load_dataset(data)
    hidden = dataset.hidden
    if not hidden:
        raise MlspError(
            f"{dataset.path} has no hidden recordings to predict. Label those with ?, "
            "or make a contest with mlsp split."
        )
    resolved = resolve_recipe(
        dataset, recipe, features=features, plugins=plugins, weights=weights, seed=seed
    )
    if resolved.source and resolved.source.suffix.lower() == ".json":
        like, wide = _as_recorded(resolved.source, dataset, like, wide)
    form = _form(dataset, like, wide)
    path = None if output is None else _new_path(Path(output), dataset, resolved)
    if path:
        _check_free(path, [*dataset.files(), *resolved.files(), like], force)
    with workers(jobs):
        pipeline = Pipeline().fit(resolved, Training.of(dataset))
        predictions = pipeline.predict(hidden)
    table = form.fill(with_class_ids(dataset, predictions, form))
    if path:
        record = _record(dataset, resolved, path.parent)
        record |= {"grid_point": pipeline.chosen_, "wide": wide}
        record |= {"like": like and relative_path(like, path.parent)}
        _write(table, path, record, force)
    return Entry(table, predictions, resolved, path)


def blend(
    files: Sequence[PathLike],
    output: PathLike | None = None,
    *,
    weights: Sequence[float] | None = None,
    space: Space = "linear",
    force: bool = False,
) -> pd.DataFrame:
    """The weighted mean of submissions, or of their logarithms, in the first one's form."""
    shares = np.array(weights or [1] * len(files), float)
    if (
        len(files) < 2
        or len(shares) != len(files)
        or not (np.isfinite(shares) & (shares > 0)).all()
    ):
        raise MlspError("A blend needs two or more files and, if any, a positive weight for each.")
    if output:
        _check_free(Path(output), files, force)
    first = read_submission(files[0])
    others = [read_submission(file, species=list(first.scores.columns)) for file in files[1:]]
    stacked = np.array([first.scores, *(other.aligned(first) for other in others)])
    mixed = pd.DataFrame(
        blend_scores(stacked, shares, space), first.scores.index, first.scores.columns
    )
    table = first.form.fill(mixed)
    if output:
        parts = [
            {"file": relative_path(file, Path(output).parent), "weight": share}
            | {"sha256": file_digest(Path(file))}
            for file, share in zip(files, shares, strict=True)
        ]
        record = {"format_version": RECORD_VERSION, "blend": parts, "space": space}
        _write(table, Path(output), record, force)
    return table


def record_path(submission: Path) -> Path:
    """Where a submission's record goes."""
    name = submission.stem if submission.suffix.lower() == ".csv" else submission.name
    return submission.with_name(f"{name}.record.json")


def _form(dataset: Dataset, like: PathLike | None, wide: bool) -> Form:
    ids = [item.id for item in dataset.hidden]
    if like is None:
        return standard_form(dataset, ids, wide=wide)
    form = read_submission(like, species=dataset.species, blank=0).form
    if wide and form.row_species:
        raise MlspError(f"{like} is not wide, so --wide cannot follow it. Give only one of them.")
    trial = pd.DataFrame(0.0, ids, dataset.species)
    try:
        form.fill(with_class_ids(dataset, trial, form))
    except MlspError as error:
        raise MlspError(f"{like}: {error}") from None
    if unasked := sorted(set(ids) - set(form.recordings)):
        log.warning("%s leaves out the hidden recordings %s.", like, some(unasked))
    return form


def _new_path(output: Path, dataset: Dataset, recipe: Recipe) -> Path:
    if not output.is_dir():
        return output
    stem = f"{dataset.path.resolve().name}-{recipe.name}"
    path, number = output / f"{stem}.csv", 1
    while path.exists() or record_path(path).exists():
        number += 1
        path = output / f"{stem}-{number}.csv"
    return path


def _check_free(path: Path, inputs: Iterable[PathLike | None], force: bool) -> None:
    """An entry may have been sent in, so not even an untouched one is replaced unasked."""
    check_outputs({SUBMISSION: path}, inputs, force=True)
    if not force and path.exists():
        raise MlspError(f"{path} exists. Choose another name, or replace it with --force.")
    check_outputs({RECORD: record_path(path)}, inputs, force=force)


def _write(table: pd.DataFrame, path: Path, record: dict[str, Any], force: bool) -> None:
    """Both files are complete before either takes its place."""
    with (
        replacing(RECORD, record_path(path), force=force) as partial_record,
        replacing(SUBMISSION, path, force=force) as partial,
    ):
        with open_table(partial, path) as writer:
            writer.exact(table)
        record = record | {"sha256": file_digest(partial)}
        partial_record.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
        _check_free(path, [], force)  # Another run may have written it meanwhile.


def _as_recorded(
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


def _record(dataset: Dataset, recipe: Recipe, folder: Path) -> dict[str, Any]:
    named = [path for path in recipe.files() if path != recipe.source]
    return {
        "format_version": RECORD_VERSION,
        "recipe_name": recipe.name,
        "seed": recipe.seed,
        "data": {"name": dataset.path.resolve().name, "fingerprint": dataset.fingerprint()},
        "versions": {"python": platform.python_version()} | dict(_versions()),
        "files": {relative_path(path, folder): file_digest(path) for path in named},
        "recipe": portable_spec(recipe, folder),
    }


def _versions() -> Iterable[tuple[str, str]]:
    for library in _LIBRARIES:
        try:
            yield library, version(library)
        except PackageNotFoundError:
            continue
