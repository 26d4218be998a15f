"""Writing a submission, from a recipe or from a saved model."""

import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from mlsp._plumbing.display import Shown
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import PathLike, file_digest, path_list, record_path
from mlsp._plumbing.parallel import workers
from mlsp.contest.records import (
    Asked,
    as_recorded,
    check_free,
    data_record,
    record_of,
    recorded_layout,
    write_with_record,
)
from mlsp.contest.request import Request, request_for
from mlsp.contest.run_store import Submitted, try_to_keep
from mlsp.contest.saved_model import SavedModel, is_saved
from mlsp.data.dataset import Dataset
from mlsp.data.forms import species_as_named
from mlsp.data.load import Data, layout_of, load_dataset, load_to_predict
from mlsp.evaluation.cv import CrossValidation, validated
from mlsp.evaluation.out_of_fold import fit_pipeline
from mlsp.inference.model_file import load_model
from mlsp.plugin.training import Training
from mlsp.recipes.files import RecipeLike, relative_path
from mlsp.recipes.recipe import Recipe
from mlsp.recipes.resolve import Features, plugin_files_of, resolve_recipe
from mlsp.scoring.decisions import centred, deciding_metric
from mlsp.scoring.metrics.base import Metric, chosen_metric

log = logging.getLogger("mlsp")


@dataclass(frozen=True, eq=False, repr=False)
class Entry(Shown):
    """``table`` is the submission as written, and ``predictions`` its scores by recording.

    Those are from before any ``thresholds``. With a saved model there is no ``recipe``.
    """

    table: pd.DataFrame
    predictions: pd.DataFrame
    name: str
    path: Path | None
    thresholds: pd.Series | None
    recipe: Recipe | None = None
    validation: CrossValidation | None = None
    run: int | None = None

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        where = f"Written to {self.path}" if self.path else "Not written"
        return f"A submission by the recipe {self.name}. {where}.", [self.table]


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
    metric: str | Metric | None = None,
    runs: PathLike | None = None,
    layout: str | None = None,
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
        built-in one's name, alone or as ``{"name": ..., **parameters}``. Or a model that
        ``train`` returned or saved, or a pretrained network, which predicts with no training.
    features : optional
        In place of the recipe's feature sets: names and plugin objects, as ``"a,b"``, a list, or a
        dictionary of plugins by name.
    plugins : paths
        Python files of your own plugins, models, front ends, layouts or metrics.
    weights : str or path, optional
        A pretrained network: a name such as ``"birdnet"``, or its file, folder or description.
    like : path, optional
        A sample submission, whose form, ids and order are followed. By default, the data's own.
    wide : bool
        Give a column for each species, whatever the layout's own form.
    metric : str or Metric, optional
        What any grid is searched by, and any thresholds are tuned for. By default, the layout's.
    runs : path, optional
        A folder of runs. The recipe is then cross-validated too, and kept there.
    layout : str, optional
        As in ``load_dataset``.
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
        and ``path`` its file. It has any ``thresholds``, ``validation`` and number of its ``run``.

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> entry = mlsp.submit(data, "mine.csv", features="texture")
    >>> list(entry.table), entry.predictions.shape
    (['Id', 'Probability'], (8, 19))
    """
    plugins, asked = path_list(plugins), Asked(like, wide, metric)
    if is_saved(model):
        if recipe or features or seed is not None:
            raise MlspError("A saved model is used as it is. Give no recipe, features or seed.")
        detector = load_model(model, plugins=plugins, weights=weights or ())
        saved = SavedModel(detector, load_to_predict(data, layout))
        file = model if isinstance(model, str | os.PathLike) and os.path.isfile(model) else None
        with workers(jobs):
            return _from_model(saved, file, asked, _Output(output, force))
    files = plugin_files_of(recipe, plugins)
    layout = layout or recorded_layout(recipe, plugins)
    dataset = load_dataset(data, layout=layout, plugins=files)
    resolved = resolve_recipe(
        dataset,
        recipe,
        model=model,
        features=features,
        plugins=plugins,
        weights=weights,
        metric=metric,
        seed=seed,
    )
    if resolved.record:
        asked = as_recorded(resolved.record, dataset, asked)
    with workers(jobs):
        return _from_recipe(dataset, resolved, asked, _Output(output, force), runs)


class _Output(NamedTuple):
    """Where a submission may go."""

    given: PathLike | None
    force: bool

    def path(self, request: Request, name: str, inputs: list[Any]) -> Path | None:
        """The file, which is checked now so that no work is lost."""
        if self.given is None:
            return None
        path = Path(self.given)
        if path.is_dir():
            stem = f"{request.dataset.path.resolve().name}-{name}"
            names = (f"{stem}-{number}.csv" if number > 1 else f"{stem}.csv" for number in count(1))
            options = (path / name for name in names)
            path = next(o for o in options if not (o.exists() or record_path(o).exists()))
        check_free(path, [*request.dataset.files(), request.sample, *inputs], self.force)
        return path


def _request(dataset: Dataset, asked: Asked) -> tuple[Request, Metric | None]:
    """What to hand in, and if that takes thresholds, the metric to tune them for."""
    request = request_for(
        dataset, asked.like, wide=asked.wide, looks_for_sample=asked.looks_for_sample
    )
    named = asked.metric, layout_of(dataset).metric
    is_deciding = request.form and request.form.needs_decisions
    needs_thresholds = is_deciding or chosen_metric(*named).needs_decisions
    return request, deciding_metric(*named) if needs_thresholds else None


def _table(request: Request, scores: pd.DataFrame, thresholds: pd.Series | None) -> pd.DataFrame:
    if thresholds is not None:
        scores = pd.DataFrame(
            centred(scores.to_numpy(), thresholds.to_numpy()), scores.index, scores.columns
        )
    return request.table(scores)


def _from_model(saved: SavedModel, file: PathLike | None, asked: Asked, output: _Output) -> Entry:
    request, deciding = _request(saved.dataset, asked)
    thresholds = saved.thresholds(asked.metric) if deciding else None
    path = output.path(request, saved.detector.name, [file, *saved.detector.files()])
    predictions = saved.predict(request.items)
    table = _table(request, predictions, thresholds)
    if path:
        about = {"name": saved.detector.name}
        if file:
            about |= {"file": relative_path(file, path.parent), "sha256": file_digest(Path(file))}
        record = data_record(saved.dataset) | {"model": about} | asked.recorded(path.parent)
        write_with_record(table, path, record, output.force)
    return Entry(table, predictions, saved.detector.name, path, thresholds)


def _from_recipe(
    dataset: Dataset, recipe: Recipe, asked: Asked, output: _Output, runs: PathLike | None
) -> Entry:
    request, deciding = _request(dataset, asked)
    asked = asked._replace(like=request.sample)
    path = output.path(request, recipe.name, recipe.files())
    metric = deciding or chosen_metric(asked.metric, layout_of(dataset).metric)
    validation, thresholds, point = None, None, None
    predictions = pd.DataFrame(columns=dataset.species, dtype=float)
    if request.items:
        if deciding:
            log.info("Tuning thresholds for %s", deciding.name)
            validation = _validation(dataset, recipe, metric, "the thresholds stay at 0.5")
            thresholds = validation.thresholds() if validation else None
        pipeline = fit_pipeline(recipe, Training.of(dataset))
        predictions, point = pipeline.predict(request.items), pipeline.chosen_
        predictions = pipeline.smoothed(predictions, request.items)
    entry = Entry(
        _table(request, predictions, thresholds), predictions, recipe.name, path, thresholds, recipe
    )
    if path:
        record = record_of(dataset, recipe, path.parent) | asked.recorded(path.parent)
        write_with_record(entry.table, path, record | {"grid_point": point}, output.force)
    if runs and not validation:
        log.info("The submission is ready. Cross-validating for mlsp runs, which --no-cv skips")
        validation = _validation(dataset, recipe, metric, "no run is kept")
    if not (runs and validation):
        return replace(entry, validation=validation)
    species = species_as_named(dataset, request.form) if request.form else dataset.species
    submitted = Submitted(path, request.by_row(predictions), species)
    run = try_to_keep(validation, Path(runs), submitted, asked)
    return replace(entry, validation=validation, run=run)


def _validation(
    dataset: Dataset, recipe: Recipe, metric: Metric, otherwise: str
) -> CrossValidation | None:
    """Data that is too small to hold any out may still be enough for a submission."""
    try:
        return validated(dataset, recipe, metric)
    except MlspError as error:
        log.warning("%s It cannot be cross-validated, so %s.", error, otherwise)
        return None
