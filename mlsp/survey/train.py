"""Training a model to keep, and scoring one on newly labelled audio."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from mlsp.audio.windows import stretches_to_score
from mlsp.contest.folds import GroupBy, training_set
from mlsp.data.dataset import Dataset, Item
from mlsp.data.load import Data, WindowRule, load_dataset, load_with_rule
from mlsp.data.names import fold
from mlsp.data.negatives import lack_of_negatives, species_without_negatives
from mlsp.data.outputs import MODEL, check_outputs
from mlsp.errors import MlspError, some
from mlsp.files import PathLike
from mlsp.parallel import workers
from mlsp.recipes.pipeline import Pipeline
from mlsp.recipes.resolve import Features, resolve_recipe
from mlsp.recipes.store import RecipeLike, with_paths
from mlsp.scoring.evaluation import Evaluation, judged
from mlsp.scoring.thresholds import precision_and_recall
from mlsp.survey import hearing
from mlsp.survey.expectations import expectations
from mlsp.survey.model import TrainedModel, load_model

log = logging.getLogger("mlsp")


@dataclass(frozen=True, eq=False)
class ModelEvaluation(Evaluation):
    """A saved model's scores. ``at_thresholds`` gives each species' precision and recall."""

    at_thresholds: pd.DataFrame


def train(
    data: Data,
    output: PathLike | None = None,
    recipe: RecipeLike | None = None,
    *,
    features: Features = None,
    plugins: Iterable[PathLike] = (),
    weights: PathLike | None = None,
    folds: int | None = None,
    group_by: GroupBy = "group",
    force: bool = False,
    seed: int | None = None,
    jobs: int | None = None,
) -> TrainedModel:
    """Cross-validate to choose thresholds, fit on all the labels, and save to ``output``.

    ``group_by`` says what the reported figures hold out. The model is the same for any.
    """
    dataset = _with_audio(load_dataset(data))
    # A scan has only audio, so the model must make its own bags.
    dataset = replace(dataset, items=[replace(item, bag=None) for item in dataset.items])
    resolved = resolve_recipe(
        dataset, recipe, features=features, plugins=plugins, weights=weights, seed=seed
    )
    if "tables" in resolved.needs() or not resolved.sample_rate:
        raise MlspError(
            f"The recipe {resolved.name} does not work from audio alone, so it cannot scan. "
            "Choose features that do, and no tables."
        )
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
        pipeline = Pipeline().fit(resolved, training)
        hearing.refuse_unheard(training, hearing.heard_band(pipeline), expected.aucs)
        signs = hearing.lowest_signs(training, resolved.sample_rate)
    species = expected.species.assign(lowest_hz=signs.plainly_high())
    about = {
        "recipe_name": resolved.name,
        "recipe": with_paths(resolved.spec(), lambda path: Path(path).name),
        "mlsp": version("mlsp"),
        "sites": sorted({item.site for item in training.items if item.site}),
        "audio": [clip.identity()[:16] for clip in clips],
        "not_learnt": list(species["species"][~learnable]),
        "lowest_sign_hz": [None if np.isnan(hz) else float(hz) for hz in signs.hz],
    }
    window = float(np.median([clip.seconds for clip in clips]))
    model = TrainedModel(pipeline, species, expected.scores, window, about, resolved.plugins)
    if output is not None:
        model.save(output, force=force)
    return model


def evaluate(
    model: TrainedModel | PathLike,
    data: Data,
    *,
    window: float | None = None,
    min_overlap: float | None = None,
    plugins: Iterable[PathLike] = (),
    weights: PathLike | Iterable[PathLike] = (),
    jobs: int | None = None,
) -> ModelEvaluation:
    """Score a model on labelled audio, as a scan would hear it.

    A species that the labels never name counts as absent, and one that a recording cannot hold is
    left out there. Raven and Audacity files are cut into the model's own ``window`` by default.
    """
    trained = load_model(model, plugins=plugins, weights=weights)
    dataset = _with_audio(load_with_rule(data, WindowRule(window, min_overlap, trained.window)))
    codes, named = list(trained.species["species"]), dataset.all_labels().any()
    if unknown := [name for name in named.index[named] if fold(name) not in map(fold, codes)]:
        log.warning("The model does not know these species, which are left out: %s.", some(unknown))
    truth = dataset.all_labels(codes)
    if not len(truth):
        raise MlspError(f"{dataset.path} has no labelled recordings.")
    items = dataset.items_of(truth.index)
    clips = [item.clip for item in items if item.clip]
    known = set(trained.about["audio"])
    if seen := sum(clip.identity()[:16] in known for clip in clips):
        log.warning("The model was trained on %d of these recordings, which flatters it.", seen)
    in_band = np.array([trained.is_in_band(clip.native_rate) for clip in clips])
    if len(too_high := truth.columns[np.flatnonzero(~in_band.all(axis=0))]):
        log.warning("Not surveyed, where the sample rate is too low for them: %s.", some(too_high))
    truth = truth.where(in_band)
    if truth.notna().all(axis=None):
        truth = truth.astype(bool)
    with workers(jobs):
        predictions = _predict_at_trained_length(trained, items)
    present, scores = (table.to_numpy() for table in judged(truth, predictions))
    detected = (scores >= trained.species["threshold"].to_numpy()) & trained.is_learnt
    rates = trained.species[["species", "threshold"]].join(precision_and_recall(present, detected))
    groups = None if dataset.groups is None else dataset.groups[truth.index].to_numpy()
    return ModelEvaluation(truth, predictions, groups, rates)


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


def _predict_at_trained_length(model: TrainedModel, items: list[Item]) -> pd.DataFrame:
    """Each recording's best score over the stretches that a scan would score for it."""
    stretches = []
    for item in items:
        clip = item.clip
        assert clip is not None and clip.path is not None
        rate, (start, end) = clip.native_rate, clip.span()
        frames, trained = replace(clip, start=0, end=None).span()[1], round(model.window * rate)
        spans = stretches_to_score(start, end, frames=frames, window=end - start, trained=trained)
        stretches += [
            replace(item, clip=replace(clip, start=first / rate, end=last / rate))
            for first, last in spans
        ]
    return model.pipeline.predict(stretches).groupby(level="id", sort=False).max()
