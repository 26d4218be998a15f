"""Training a model to keep, and scoring one on newly labelled audio."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlsp._plumbing.choices import GroupBy
from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.files import PathLike, path_list
from mlsp._plumbing.parallel import workers
from mlsp.data.dataset import Dataset
from mlsp.data.layouts.base import WindowRule
from mlsp.data.load import Data, load_dataset, load_with_rule
from mlsp.data.names import name_key
from mlsp.data.negatives import lack_of_negatives, species_without_negatives
from mlsp.data.outputs import MODEL, check_outputs
from mlsp.evaluation.folds import training_set
from mlsp.evaluation.out_of_fold import fit_pipeline
from mlsp.inference.model import TrainedModel, is_for_models
from mlsp.inference.model_file import load_model
from mlsp.inference.predicting import best_scores
from mlsp.recipes.files import RecipeLike, portable_spec
from mlsp.recipes.resolve import Features, plugin_files_of, resolve_recipe
from mlsp.scoring.evaluation import Evaluation, judged
from mlsp.scoring.thresholds import precision_and_recall
from mlsp.survey import hearing
from mlsp.survey.expectations import expectations

log = logging.getLogger("mlsp")


@dataclass(frozen=True, eq=False, repr=False)
class ModelEvaluation(Evaluation):
    """A saved model's scores. ``at_thresholds`` gives each species' precision and recall."""

    at_thresholds: pd.DataFrame

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        headline, (scores, species) = super()._shown()
        return headline, [scores, species.merge(self.at_thresholds)]


def train(
    data: Data,
    output: PathLike | None = None,
    recipe: RecipeLike | None = None,
    *,
    model: Any = None,
    features: Features = None,
    plugins: Iterable[PathLike] = (),
    weights: PathLike | None = None,
    folds: int | None = None,
    group_by: GroupBy = "group",
    force: bool = False,
    seed: int | None = None,
    jobs: int | None = None,
) -> TrainedModel:
    """Fit a model to keep: choose its thresholds by cross-validation, then fit on all the labels.

    Parameters
    ----------
    data : path or Dataset
        A data folder in any layout.
    output : path, optional
        Where to save it. A scikit-learn model cannot be saved, and lasts only as long as the
        result.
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
    folds : int, optional
        How many folds to make. By default, the data's own, or else 5.
    group_by : {"group", "site", "file", "none"}
        What the reported figures hold out. The model is the same for any.
    force : bool
        Replace a file that mlsp did not write. Audio and labels are never replaced.
    seed : int, optional
        For anything random. By default, the recipe's, or else 0.
    jobs : int, optional
        How many threads to use. By default, one for each core. The result is the same.

    Returns
    -------
    TrainedModel
        With each species' threshold, and the precision and recall to expect.

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> model = mlsp.train(data, "forest.mlsp", model="extra-trees", features="mfcc", folds=2)
    >>> list(model.species.columns[:5])
    ['species', 'name', 'positives', 'threshold', 'precision']
    """
    plugins = path_list(plugins)
    dataset = _with_audio(load_dataset(data, plugins=plugin_files_of(recipe, plugins)))
    # A scan has only audio, so the model must make its own bags.
    dataset = replace(dataset, items=[replace(item, bag=None) for item in dataset.items])
    resolved = resolve_recipe(
        dataset, recipe, model=model, features=features, plugins=plugins, weights=weights, seed=seed
    )
    if "tables" in resolved.needs() or not resolved.sample_rate:
        raise MlspError(
            f"The recipe {resolved.name} does not work from audio alone, so it cannot scan. "
            "Choose features that do, and no tables."
        )
    if output is not None and (cause := resolved.model.why_unsaveable()):
        raise MlspError(f"{cause} With no output, train gives a model that can predict and scan.")
    check_outputs({MODEL: output}, dataset.files() + resolved.files(), force=force)
    learnable = _learnable(dataset)
    training = training_set(dataset)
    if group_by != "group":
        training_set(dataset, group_by)  # Refuses a grouping that the data lacks, before any work.
    clips = [item.clip for item in training.items if item.clip]
    with workers(jobs):
        expected = expectations(
            dataset, resolved, training, learnable, folds=folds, group_by=group_by
        )
        log.info("Fitting on all the recordings")
        pipeline = fit_pipeline(resolved, training)
        hearing.refuse_unheard(training, hearing.heard_band(pipeline), expected.aucs)
        signs = hearing.lowest_signs(training, resolved.sample_rate)
    species = expected.species.assign(lowest_hz=signs.plainly_high())
    about = {
        "recipe_name": resolved.name,
        "recipe": portable_spec(resolved, lambda path: Path(path).name),
        "mlsp": version("mlsp"),
        "sites": sorted({item.site for item in training.items if item.site}),
        "audio": [clip.identity()[:16] for clip in clips],
        "not_learnt": list(species["species"][~learnable]),
        "lowest_sign_hz": [None if np.isnan(hz) else float(hz) for hz in signs.hz],
    }
    cutter = pipeline.cutter_
    window = cutter.seconds if cutter else float(np.median([clip.seconds for clip in clips]))
    needed = tuple(filter(is_for_models, resolved.plugins))
    trained = TrainedModel(pipeline, species, expected.scores, window, about, needed)
    if output is not None:
        trained.save(output, force=force)
    return trained


def evaluate(
    model: TrainedModel | PathLike,
    data: Data,
    *,
    window: float | None = None,
    min_overlap: float | None = None,
    layout: str | None = None,
    plugins: Iterable[PathLike] = (),
    weights: PathLike | Iterable[PathLike] = (),
    jobs: int | None = None,
) -> ModelEvaluation:
    """Score a trained model on newly labelled audio, as a scan would hear it.

    A species that the labels never name counts as absent, and one that a recording's sample rate
    cannot hold is left out there.

    Parameters
    ----------
    model : TrainedModel or path
        What ``train`` returned, or saved.
    data : path or Dataset
        A data folder in any layout.
    window, min_overlap, layout : optional
        As in ``load_dataset``, but the default window is the model's own, in seconds.
    plugins, weights : paths
        Any plugin files and network that the model was trained with, and files of layouts.
    jobs : int, optional
        How many threads to use. By default, one for each core. The result is the same.

    Returns
    -------
    ModelEvaluation
        ``scores`` has every metric, ``per_species`` each one's AUC, and ``at_thresholds`` its
        precision and recall with 95% intervals.

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> mlsp.evaluate(mlsp.train(data, features="texture"), data).predictions.shape
    (8, 19)
    """
    trained = load_model(model, plugins=plugins, weights=weights)
    dataset = _with_audio(
        load_with_rule(data, WindowRule(window, min_overlap, trained.window), layout)
    )
    codes, named = list(trained.species["species"]), dataset.all_labels().any()
    if unknown := [
        name for name in named.index[named] if name_key(name) not in map(name_key, codes)
    ]:
        log.warning("The model does not know these species, which are left out: %s.", some(unknown))
    truth = dataset.all_labels(codes).drop(list(dataset.training_only), errors="ignore")
    if not len(truth):
        raise MlspError(f"{dataset.path} has no labelled recordings.")
    items = dataset.items_of(truth.index)
    clips = [item.clip for item in items if item.clip]
    known = set(trained.about["audio"])
    if seen := sum(clip.identity()[:16] in known for clip in clips):
        log.warning("The model was trained on %d of these recordings, which flatters it.", seen)
    rates = [clip.native_rate for clip in clips]
    in_band_at = {rate: trained.is_in_band(rate) for rate in set(rates)}
    in_band = np.array([in_band_at[rate] for rate in rates])
    if len(too_high := truth.columns[np.flatnonzero(~in_band.all(axis=0))]):
        log.warning("Not surveyed, where the sample rate is too low for them: %s.", some(too_high))
    truth = truth.where(in_band)
    if truth.notna().all(axis=None):
        truth = truth.astype(bool)
    with workers(jobs):
        predictions = best_scores(trained.pipeline, items, trained.window)
    present, scores = (table.to_numpy() for table in judged(truth, predictions))
    detected = (scores >= trained.species["threshold"].to_numpy()) & trained.is_learnt
    expected = trained.species[["species", "threshold"]].join(
        precision_and_recall(present, detected)
    )
    groups = None if dataset.groups is None else dataset.groups[truth.index].to_numpy()
    return ModelEvaluation(truth, predictions, groups, expected)


def _with_audio(dataset: Dataset) -> Dataset:
    if "audio" not in dataset.holds():
        raise MlspError(f"{dataset.path} has no audio, and a saved model works from audio.")
    return dataset


def _learnable(dataset: Dataset) -> np.ndarray:
    """The species that are present in some recordings and absent from others."""
    labels = dataset.all_labels()
    learnable = labels.any().to_numpy(bool) & ~labels.columns.isin(
        species_without_negatives(labels)
    )
    causes = lack_of_negatives(dataset)
    if not learnable.any():
        raise MlspError(f"{dataset.path}: {causes[0]}")
    for cause in causes:
        log.warning("%s", cause)
    return np.asarray(learnable)
