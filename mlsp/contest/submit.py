"""Fitting a recipe, and writing its submission."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from mlsp._plumbing.display import Shown
from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.files import PathLike
from mlsp._plumbing.parallel import workers
from mlsp._plumbing.plugin_files import blaming
from mlsp.contest.records import as_recorded, check_free, record_of, write_with_record
from mlsp.data.dataset import Dataset
from mlsp.data.load import Data, layout_of
from mlsp.data.outputs import record_path
from mlsp.data.submission import Form, read_submission, standard_form, with_class_ids
from mlsp.evaluation.out_of_fold import fit_pipeline
from mlsp.plugin.training import Training
from mlsp.recipes.files import RecipeLike, relative_path
from mlsp.recipes.recipe import Recipe
from mlsp.recipes.resolve import Features, load_and_resolve

log = logging.getLogger("mlsp")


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
    weights : str or path, optional
        A pretrained network: a name such as ``"birdnet"``, or its file, folder or description.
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
    if resolved.record:
        like, wide = as_recorded(resolved.record, dataset, like, wide)
    tabulate = _tabulator(dataset, like, wide)
    tabulate(pd.DataFrame(0.0, [item.id for item in hidden], dataset.species))  # Fails early.
    path = None if output is None else _new_path(Path(output), dataset, resolved)
    if path:
        check_free(path, [*dataset.files(), *resolved.files(), like], force)
    with workers(jobs):
        pipeline = fit_pipeline(resolved, Training.of(dataset))
        predictions = pipeline.predict(hidden)
    table = tabulate(predictions)
    if path:
        record = record_of(dataset, resolved, path.parent)
        record |= {"grid_point": pipeline.chosen_, "wide": wide}
        record |= {"like": like and relative_path(like, path.parent)}
        write_with_record(table, path, record, force)
    return Entry(table, predictions, resolved, path)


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
            table = layout.submission(dataset, scores.copy())
        if not isinstance(table, pd.DataFrame):
            raise MlspError(f"The submission of the layout {layout.name!r} must be a DataFrame.")
        # An index is not written, so where only that names the recordings, it becomes a column.
        is_all_scores = all(pd.api.types.is_float_dtype(dtype) for dtype in table.dtypes)
        return table.reset_index() if is_all_scores and table.index.name else table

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
