"""Training a model to keep, and scoring one on newly labelled audio."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from mlsp.audio import bands
from mlsp.audio.clip import Clip
from mlsp.contest.cv import CrossValidation, cross_validate_resolved
from mlsp.contest.folds import GroupBy
from mlsp.data.dataset import Dataset
from mlsp.data.load import Data, load_dataset
from mlsp.data.names import fold
from mlsp.errors import MlspError, some
from mlsp.files import PathLike, check_outputs
from mlsp.parallel import parallel_map, workers
from mlsp.recipes.pipeline import Pipeline, Training, held_out
from mlsp.recipes.resolve import Features, resolve_recipe
from mlsp.recipes.store import RecipeLike, with_paths
from mlsp.scoring.evaluation import Evaluation
from mlsp.scoring.thresholds import choose_thresholds, precision_and_recall
from mlsp.survey.model import TrainedModel, load_model

log = logging.getLogger("mlsp")

_SHARE_NEEDED_TO_HEAR = 0.25
_LOWEST_INSECT_HZ = 3_000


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
    seed: int | None = None,
    jobs: int | None = None,
) -> TrainedModel:
    """Cross-validate to choose thresholds, fit on all the labels, and save to ``output``."""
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
    check_outputs([output], dataset.files() + resolved.files())
    items = dataset.labelled
    clips = [item.clip.at(resolved.sample_rate) for item in items if item.clip]
    with workers(jobs):
        validation = cross_validate_resolved(dataset, resolved, folds, group_by)
        log.info("Fitting on all the recordings")
        pipeline = Pipeline().fit(resolved, Training(items, dataset.labels, validation.groups))
        species, overall = _expectations(validation)
        species["lowest_hz"] = _lowest_hz(clips, dataset.labels.to_numpy())
    about = {
        "recipe_name": resolved.name,
        "recipe": with_paths(resolved.spec(), lambda path: Path(path).name),
        "mlsp": version("mlsp"),
        "sites": sorted({item.site for item in items if item.site}),
        "audio": [clip.identity()[:16] for clip in clips],
    }
    window = float(np.median([clip.seconds for clip in clips]))
    model = TrainedModel(
        pipeline, species, validation.scores | overall, window, about, resolved.plugins
    )
    if output is not None:
        model.save(output)
    return model


def evaluate(
    model: TrainedModel | PathLike,
    data: Data,
    *,
    plugins: Iterable[PathLike] = (),
    weights: PathLike | Iterable[PathLike] = (),
    jobs: int | None = None,
) -> ModelEvaluation:
    """Score a model on labelled audio. A species that the labels never name counts as absent."""
    trained = load_model(model, plugins=plugins, weights=weights)
    dataset = _with_audio(load_dataset(data, window=trained.window))
    codes = {fold(code): code for code in trained.species["species"]}
    truth = dataset.labels.rename(columns=lambda name: codes.get(fold(name), name))
    if unknown := [name for name in truth if name not in codes.values() and truth[name].any()]:
        log.warning("The model does not know these species, which are left out: %s.", some(unknown))
    truth = truth.reindex(columns=list(codes.values()), fill_value=False)
    if not len(truth):
        raise MlspError(f"{dataset.path} has no labelled recordings.")
    known = set(trained.about["audio"])
    if seen := sum(item.clip.identity()[:16] in known for item in dataset.labelled if item.clip):
        log.warning("The model was trained on %d of these recordings, which flatters it.", seen)
    with workers(jobs):
        predictions = trained.pipeline.predict(dataset.labelled)
    detected = predictions.to_numpy() >= trained.species["threshold"].to_numpy()
    rates = trained.species[["species", "threshold"]].join(
        precision_and_recall(truth.to_numpy(), detected)
    )
    groups = None if dataset.groups is None else dataset.groups[truth.index].to_numpy()
    return ModelEvaluation(truth, predictions, groups, rates)


def _with_audio(dataset: Dataset) -> Dataset:
    if "audio" not in dataset.holds():
        raise MlspError(f"{dataset.path} has no audio, and a saved model works from audio.")
    return dataset


def _expectations(validation: CrossValidation) -> tuple[pd.DataFrame, dict[str, float]]:
    """Thresholds, and precision and recall with each fold judged by the other folds' thresholds."""
    truth, scores = validation.truth.to_numpy(), validation.predictions.to_numpy()
    detected = np.zeros_like(truth)
    for held in held_out(validation.folds.to_numpy()):
        detected[held] = scores[held] >= choose_thresholds(truth[~held], scores[~held])
    species = validation.per_species[["species", "positives"]].assign(
        threshold=choose_thresholds(truth, scores)
    )
    species.insert(
        1, "name", [validation.dataset.species_names.get(c, "") for c in species["species"]]
    )
    pooled = precision_and_recall(truth.reshape(-1, 1), detected.reshape(-1, 1)).iloc[0]
    return species.join(precision_and_recall(truth, detected)), {
        str(k): v for k, v in pooled.items()
    }


def _lowest_hz(clips: list[Clip], labels: np.ndarray) -> np.ndarray:
    """For each species, the frequency above which lies three quarters of what it adds to a clip."""

    def peaks(clip: Clip) -> np.ndarray:
        """How far each band's loudest moments stand above its floor, and any steady buzz."""
        floor, peak = np.hsplit(np.log(bands.row_quantiles(bands.power(clip), (0.2, 0.99))), 2)
        buzz = np.maximum(floor - bands.blur(floor, 10, 1), 0)
        buzz[bands.centres(clip.rate) < _LOWEST_INSECT_HZ] = 0  # Lower down it is wind or water.
        return np.ravel(peak - floor + buzz)

    found = parallel_map(lambda clip: clip.remember("peak levels", lambda: peaks(clip)), clips)
    levels = np.array(found, float)
    # Regression separates species that are often heard together.
    design = labels - labels.mean(axis=0)
    added = np.linalg.solve(design.T @ design + np.eye(labels.shape[1]), design.T @ levels)
    added -= np.median(added, axis=1, keepdims=True)
    cumulative = np.cumsum(np.maximum(added, 0) ** 4, axis=1)
    first = (cumulative >= _SHARE_NEEDED_TO_HEAR * cumulative[:, -1:]).argmax(axis=1)
    return np.where(cumulative[:, -1] > 0, bands.centres(clips[0].rate)[first].round(), np.nan)
