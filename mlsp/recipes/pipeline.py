"""A recipe, fitted."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from mlsp.component import Component
from mlsp.data.dataset import Dataset, Item
from mlsp.errors import MlspError
from mlsp.models import Inputs, Model
from mlsp.parallel import parallel_map, progress, workers
from mlsp.recipes.extractor import Extractor
from mlsp.recipes.recipe import Recipe
from mlsp.scoring.metrics import METRICS
from mlsp.scoring.splits import make_folds

_RECORDINGS_AT_ONCE = 1024


class Training(NamedTuple):
    """Recordings, their labels, and the groups that a split must keep together.

    Where ``known`` is False, the label is neither present nor absent. None means all are known.
    """

    items: Sequence[Item]
    labels: pd.DataFrame
    groups: np.ndarray | None = None
    known: np.ndarray | None = None

    @classmethod
    def of(cls, dataset: Dataset) -> "Training":
        """Every recording of which anything is known, in the data's own groups."""
        table = dataset.all_labels()
        known = table.notna().to_numpy()
        groups = None if dataset.groups is None else dataset.groups[table.index].factorize()[0]
        labels = table.fillna(False).astype(bool)
        return cls(dataset.items_of(table.index), labels, groups, None if known.all() else known)

    def truth(self) -> pd.DataFrame:
        """The labels, with ``pd.NA`` for any that are unknown."""
        return (
            self.labels if self.known is None else self.labels.astype("boolean").where(self.known)
        )

    def masked(self, scores: np.ndarray) -> np.ndarray:
        """Scores as the metrics take them, with NaN where the label is unknown."""
        return scores if self.known is None else np.where(self.known, scores, np.nan)

    def take(self, rows: np.ndarray) -> "Training":
        """Just the recordings where ``rows`` is true."""
        items = [item for item, keep in zip(self.items, rows, strict=True) if keep]
        groups = None if self.groups is None else self.groups[rows]
        known = None if self.known is None or self.known[rows].all() else self.known[rows]
        return Training(items, self.labels[rows], groups, known)


class Fold(NamedTuple):
    """Features fitted on a training part, for that part and for the ``held`` rows."""

    held: np.ndarray
    extractor: Extractor
    train: Inputs
    train_labels: np.ndarray
    test: Inputs

    @classmethod
    def extract(cls, recipe: Recipe, training: Training, held: np.ndarray) -> "Fold":
        """The held-out recordings' labels are never passed on."""
        extractor, part = Extractor(), training.take(~held)
        train = extractor.fit(recipe, *part)
        test = extractor.transform(training.take(held).items)
        return cls(held, extractor, train, part.labels.to_numpy(), test)

    def predict(self, model: Model, sets: Sequence[str] | None = None) -> np.ndarray:
        """Scores for the held-out rows from a fresh fit, on all feature sets or on some."""
        fitted = model.clone().fit(self.train.only(sets), self.train_labels)
        return _scores(fitted, self.test.only(sets), self.extractor)


class Pipeline(Component):
    """Feature extraction and a model. ``chosen_`` is the grid point that the search picked."""

    family = "pipeline"
    name = "pipeline"

    def fit(self, recipe: Recipe, training: Training) -> Self:
        """Fit a recipe that ``resolve_recipe`` returned."""
        with workers():
            self.chosen_, recipe = search_grid(recipe, training)
            self.species_ = list(training.labels.columns)
            self.extractor_ = Extractor()
            inputs = self.extractor_.fit(recipe, *training)
            self.model_ = recipe.model.clone().fit(inputs, training.labels.to_numpy())
        return self

    def predict(self, items: Sequence[Item]) -> pd.DataFrame:
        """Scores by recording id and species."""
        scores = [np.zeros((0, len(self.species_)))]
        with workers():
            for first in range(0, len(items), _RECORDINGS_AT_ONCE):
                inputs = self.extractor_.transform(items[first : first + _RECORDINGS_AT_ONCE])
                scores.append(_scores(self.model_, inputs, self.extractor_))
        ids = pd.Index([item.id for item in items], name="id")
        return pd.DataFrame(np.vstack(scores), ids, self.species_)


def _scores(model: Model, inputs: Inputs, extractor: Extractor) -> np.ndarray:
    """The model's scores, but 0 for digital silence, which training seldom shows it."""
    scores = model.predict(inputs)
    if np.isnan(scores).any():
        raise MlspError(f"The model {model.name!r} gives scores that are not numbers.")
    if extractor.sample_rate_:
        scores[[recording.audio.is_silent() for recording in inputs.recordings]] = 0
    return scores


def search_grid(recipe: Recipe, training: Training) -> tuple[dict[str, Any], Recipe]:
    """The grid point that cross-validates best inside the training rows, and the recipe at it."""
    if not recipe.grid:
        return {}, recipe
    candidates = list(recipe.candidates())
    truth, groups = training.labels.to_numpy(), training.groups
    if len(truth) < 2 * recipe.grid_folds:
        return candidates[0]
    groups = None if groups is None or len(np.unique(groups)) < 2 else groups
    folds = make_folds(truth, recipe.grid_folds, groups=groups, seed=recipe.seed or 0)
    scores = grid_scores([candidate for _, candidate in candidates], training, folds)
    values = np.array(
        [METRICS[recipe.grid_metric](truth, found) for found in training.masked(scores)]
    )
    losses = values if recipe.grid_metric == "hamming_loss" else -values
    return candidates[int(np.nan_to_num(losses, nan=np.inf).argmin())]


def grid_scores(candidates: list[Recipe], training: Training, folds: np.ndarray) -> np.ndarray:
    """Out-of-fold scores (candidates, recordings, species). Equal front ends are computed once."""
    sharing: dict[str, list[int]] = {}
    for index, recipe in enumerate(candidates):
        front_end = repr((recipe.sample_rate, recipe.segmenter, recipe.features))
        sharing.setdefault(front_end, []).append(index)
    scores = np.zeros((len(candidates), *training.labels.shape))
    steps = [(members, held) for members in sharing.values() for held in held_out(folds)]
    for members, held in progress(steps, len(steps), "Searching the grid"):
        fold = Fold.extract(candidates[members[0]], training, held)
        models = [candidates[index].model for index in members]
        for index, predicted in zip(members, parallel_map(fold.predict, models), strict=True):
            scores[index, held] = predicted
    return scores


def held_out(folds: np.ndarray) -> Iterator[np.ndarray]:
    """For each fold, which rows it holds."""
    return (folds == fold for fold in np.unique(folds))
