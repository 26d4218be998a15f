"""Training a model to keep."""

import logging
import os
from collections.abc import Iterable
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from mlsp._plumbing.choices import GroupBy
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import PathLike, path_list
from mlsp._plumbing.parallel import workers
from mlsp.data.dataset import Dataset
from mlsp.data.joining import joined, load_together
from mlsp.data.load import Data, layout_of, load_dataset
from mlsp.data.negatives import lack_of_negatives, species_without_negatives
from mlsp.data.noted_examples import note_examples
from mlsp.data.outputs import MODEL, check_outputs
from mlsp.evaluation.cv import CrossValidation
from mlsp.evaluation.folds import training_set
from mlsp.evaluation.out_of_fold import fit_pipeline
from mlsp.inference.model import TrainedModel, is_for_models
from mlsp.networks.user import NetworkUser
from mlsp.recipes.files import RecipeLike, portable_spec
from mlsp.recipes.pipeline import Pipeline
from mlsp.recipes.recipe import Recipe
from mlsp.recipes.resolve import Features, plugin_files_of, resolve_recipe
from mlsp.scoring.decisions import deciding_metric
from mlsp.scoring.metrics.base import Metric
from mlsp.scoring.splits import held_out
from mlsp.survey import hearing
from mlsp.survey.call_training import learn_calls
from mlsp.survey.expectations import expectations
from mlsp.survey.heard import clearest_examples, heard_prints, heard_spans

log = logging.getLogger("mlsp")


def train(
    data: Data | Iterable[Data],
    output: PathLike | None = None,
    recipe: RecipeLike | None = None,
    *,
    model: Any = None,
    features: Features = None,
    plugins: Iterable[PathLike] = (),
    weights: PathLike | None = None,
    folds: int | None = None,
    group_by: GroupBy = "group",
    metric: str | Metric | None = None,
    force: bool = False,
    seed: int | None = None,
    jobs: int | None = None,
) -> TrainedModel:
    """Fit a model to keep: choose its thresholds by cross-validation, then fit on all the labels.

    Parameters
    ----------
    data : path or Dataset, or a list of them
        Data folders in any layout, and files of verdicts. A verdict speaks only for its own
        species, and corrects a label of the same audio. A search's folder of examples may go
        with its verdicts.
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
    weights : str or path, optional
        A pretrained network: a name such as ``"birdnet"``, or its file, folder or description.
    folds : int, optional
        How many folds to make. By default, the data's own, or else 5.
    group_by : {"group", "site", "file", "none"}
        What the reported figures hold out. The model is the same for any.
    metric : str or Metric, optional
        What any grid is searched by, and what ``submit`` makes the model's decisions for. By
        default, the layout's.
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
    sources = [data] if isinstance(data, Dataset | str | os.PathLike) else list(data)
    if not sources:
        raise MlspError("Name the labels to train on.")
    layouts = plugin_files_of(recipe, plugins)
    loaded = load_together(sources, lambda source: load_dataset(source, plugins=layouts))
    dataset = joined([with_audio(each) for each in loaded])
    # A scan has only audio, so the model must make its own bags.
    dataset = replace(dataset, items=[replace(item, bag=None) for item in dataset.items])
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
    if "tables" in resolved.needs() or not resolved.sample_rate:
        raise MlspError(
            f"The recipe {resolved.name} does not work from audio alone, so it cannot scan. "
            "Choose features that do, and no tables."
        )
    if output is not None and (cause := resolved.model.why_unsaveable()):
        raise MlspError(f"{cause} With no output, train gives a model that can predict and scan.")
    check_outputs({MODEL: output}, dataset.files() + resolved.files(), force=force)
    deciding = deciding_metric(metric, layout_of(dataset).metric)
    learnable, names = _learnable(dataset), _names(dataset, resolved)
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
        pipeline.calls_ = learn_calls(resolved, training, dataset.events)
        prints = heard_prints(clips)
        signs = hearing.lowest_signs(training, resolved.sample_rate)
    species = expected.species.assign(lowest_hz=signs.plainly_high())
    species.insert(1, "name", names)
    about = {
        "decisions": _decisions(expected.validation, pipeline, deciding),
        "recipe_name": resolved.name,
        "recipe": portable_spec(resolved, lambda path: Path(path).name),
        "mlsp": version("mlsp"),
        "sites": sorted({item.site for item in training.items if item.site}),
        "audio": [clip.identity()[:16] for clip in clips],
        "spans": heard_spans(clips),
        "prints": prints,
        "not_learnt": list(species["species"][~learnable]),
        "lowest_sign_hz": [None if np.isnan(hz) else float(hz) for hz in signs.hz],
    }
    cutter = pipeline.cutter_
    window = cutter.seconds if cutter else float(np.median([clip.seconds for clip in clips]))
    needed = tuple(filter(is_for_models, resolved.plugins))
    trained = TrainedModel(pipeline, species, expected.scores, window, about, needed)
    if output is not None:
        trained.save(output, force=force)
    note_examples(trained.scorer().version, clearest_examples(expected.validation))
    return trained


def _decisions(validation: CrossValidation, pipeline: Pipeline, metric: Metric) -> dict[str, Any]:
    """Thresholds for a submission, whose scores may be smoothed as a scan's are not."""
    smoothed, scored = validation.predictions.copy(), validation.training.scored
    for held in held_out(validation.folds.to_numpy()):
        smoothed[held] = pipeline.smoothed(smoothed[held], scored.take(held).items)
    thresholds = replace(validation, predictions=smoothed, metric=metric).thresholds()
    return {"metric": metric.name, "thresholds": thresholds.tolist()}


def _names(dataset: Dataset, recipe: Recipe) -> list[str]:
    """Each species' name in the data, or else the common name that a network has for it."""
    names = {code: name for code, name in dataset.species_names.items() if name}
    for plugin in recipe.features.values():
        if isinstance(plugin, NetworkUser) and (classes := plugin.network_classes()):
            known = classes.of_species(dataset).items()
            names = {code: classes.common_names[number] for code, number in known} | names
    return [names.get(code, "") for code in dataset.species]


def with_audio(dataset: Dataset) -> Dataset:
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
