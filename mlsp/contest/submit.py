"""Writing a submission, with a record that reproduces it."""

import json
import logging
import platform
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlsp._plumbing.choices import Space, check_choice
from mlsp._plumbing.display import Shown
from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.files import PathLike, file_digest
from mlsp._plumbing.parallel import workers
from mlsp._plumbing.plugin_files import blaming
from mlsp._plumbing.state import FORMAT_VERSION
from mlsp.data.dataset import Dataset
from mlsp.data.load import Data, layout_of
from mlsp.data.outputs import RECORD, SUBMISSION, check_outputs, replacing
from mlsp.data.submission import Form, read_submission, standard_form, with_class_ids
from mlsp.data.text import read_text
from mlsp.data.writing import open_table
from mlsp.evaluation.out_of_fold import fit_pipeline
from mlsp.models.combining import blend_scores
from mlsp.plugin.training import Training
from mlsp.recipes.files import RecipeLike, portable_spec, relative_path
from mlsp.recipes.recipe import Recipe
from mlsp.recipes.resolve import Features, load_and_resolve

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


@dataclass(frozen=True, eq=False, repr=False)
class Entry(Shown):
    """``table`` is the submission as written, and ``predictions`` its scores by recording."""

    table: pd.DataFrame
    predictions: pd.DataFrame
    recipe: Recipe
    path: Path | None

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        where = f"Written to {self.path}" if self.path else "Not written"
        return f"A submission by the recipe {self.recipe.name}. {where}.", [self.table]


def submit(
    data: Data,
    output: PathLike | None = None,
    recipe: RecipeLike | None = None,
    *,
    model: Any = None,
    features: Features = None,
    plugins: Iterable[PathLike] = (),
    weights: PathLike | None = None,
    like: PathLike | None = None,
    wide: bool = False,
    force: bool = False,
    seed: int | None = None,
    jobs: int | None = None,
) -> Entry:
    """Fit on the labelled recordings, predict the hidden ones, and write a submission.

    Parameters
    ----------
    data : path or Dataset
        A data folder in any layout.
    output : path, optional
        A file, or an existing folder in which a new name is chosen. A record that reproduces the
        submission goes beside it. By default, nothing is written.
    recipe : str, path or Recipe, optional
        A built-in recipe's name, a TOML file or a submission's record. By default, by the data.
    model : optional
        In place of the recipe's model: any scikit-learn classifier or pipeline, a ``Model``, or a
        built-in one's name, alone or as ``{"name": ..., **parameters}``.
    features : optional
        In place of the recipe's feature sets: names and plugin objects, as ``"a,b"``, a list, or a
        dictionary of plugins by name.
    plugins : paths
        Python files of your own plugins, models, front ends, layouts or metrics.
    weights : path, optional
        A pretrained network, for the embedding.
    like : path, optional
        A sample submission, whose ids, order and columns are followed.
    wide : bool
        Give a column for each species, whatever the layout's own form.
    force : bool
        Replace an existing submission.
    seed : int, optional
        For anything random. By default, the recipe's, or else 0.
    jobs : int, optional
        How many threads to use. By default, one for each core. The result is the same.

    Returns
    -------
    Entry
        ``table`` is the submission as written, ``predictions`` its scores by recording and species,
        and ``path`` its file.

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> entry = mlsp.submit(data, "mine.csv", features="texture")
    >>> list(entry.table), entry.predictions.shape
    (['Id', 'Probability'], (8, 19))
    """
    dataset, resolved = load_and_resolve(
        data, recipe, model=model, features=features, plugins=plugins, weights=weights, seed=seed
    )
    hidden = dataset.hidden
    if not hidden:
        raise MlspError(
            f"{dataset.path} has no hidden recordings to predict. Label those with ?, "
            "or make a contest with mlsp split."
        )
    if resolved.path and resolved.path.suffix.lower() == ".json":
        like, wide = _as_recorded(resolved.path, dataset, like, wide)
    tabulate = _tabulator(dataset, like, wide)
    tabulate(pd.DataFrame(0.0, [item.id for item in hidden], dataset.species))  # Fails early.
    path = None if output is None else _new_path(Path(output), dataset, resolved)
    if path:
        _check_free(path, [*dataset.files(), *resolved.files(), like], force)
    with workers(jobs):
        pipeline = fit_pipeline(resolved, Training.of(dataset))
        predictions = pipeline.predict(hidden)
    table = tabulate(predictions)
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
    """Average submissions that have the same ids.

    Parameters
    ----------
    files : sequence of paths
        Two or more submissions.
    output : path, optional
        The file to write, with a record beside it. By default, nothing is written.
    weights : sequence of float, optional
        Each file's share of the blend, above 0. By default, equal.
    space : {"linear", "log"}
        Whether to average the scores, or their logarithms.
    force : bool
        Replace an existing submission.

    Returns
    -------
    pandas.DataFrame
        The blend, in the first file's form.

    Examples
    --------
    >>> pd.DataFrame({"id": ["x"], "Wren": [0.2]}).to_csv("a.csv", index=False)
    >>> pd.DataFrame({"id": ["x"], "Wren": [0.8]}).to_csv("b.csv", index=False)
    >>> mlsp.blend(["a.csv", "b.csv"], weights=[2, 1])
      id  Wren
    0  x   0.4
    """
    check_choice("space", space, Space)
    shares = (
        np.array(weights, float) if weights is not None and len(weights) else np.ones(len(files))
    )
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
        record = {"format_version": FORMAT_VERSION, "blend": parts, "space": space}
        _write(table, Path(output), record, force)
    return table


def record_path(submission: Path) -> Path:
    """Where a submission's record goes."""
    name = submission.stem if submission.suffix.lower() == ".csv" else submission.name
    return submission.with_name(f"{name}.record.json")


def _tabulator(
    dataset: Dataset, like: PathLike | None, wide: bool
) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """What turns scores into the table to hand in."""
    if like is not None or wide:
        form = _form(dataset, like, wide)
        return lambda scores: form.fill(with_class_ids(dataset, scores, form))
    layout = layout_of(dataset)

    def in_own_form(scores: pd.DataFrame) -> pd.DataFrame:
        with blaming(layout):
            return layout.submission(dataset, scores.copy())

    return in_own_form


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
        partial_record.write_text(
            json.dumps(record, indent=1, default=_description) + "\n", encoding="utf-8"
        )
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
