"""The one loop over folds: for cross-validation, ablation, thresholds and grid searches alike.

Folds and scores are arrays over the scored rows. Rows that are for training only are in neither.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlsp._plumbing.parallel import parallel_map, progress, workers
from mlsp.data.dataset import Item
from mlsp.models.base import Model
from mlsp.plugin.batches import in_batches
from mlsp.plugin.extractor import Extractor
from mlsp.plugin.inputs import Inputs
from mlsp.plugin.training import Training
from mlsp.recipes.long_recordings import Windows
from mlsp.recipes.pipeline import Heard, Pipeline, cut, fit_features, rows_to_learn
from mlsp.recipes.recipe import Recipe
from mlsp.recipes.smoothing import Smoothing
from mlsp.scoring.decisions import as_judged
from mlsp.scoring.metrics.base import chosen_metric
from mlsp.scoring.splits import held_out, make_folds

log = logging.getLogger("mlsp")


class Scoring(NamedTuple):
    """A fold's held-out recordings, and how their scores come from those of their windows."""

    items: Sequence[Item]
    windows: Windows
    smoothing: Smoothing | None

    @classmethod
    def of(cls, recipe: Recipe, training: Training, held: np.ndarray) -> Scoring:
        rule, items = recipe.long_recordings, training.scored.take(held).items
        cutter = rule.cutter(training.without(held)) if rule else None
        return cls(items, cut(cutter, items), recipe.smoothing)

    def by_row(self, by_window: np.ndarray) -> np.ndarray:
        best = self.windows.best(by_window)
        return self.smoothing.applied(best, self.items) if self.smoothing else best


class FoldFeatures(NamedTuple):
    """Features fitted without the ``held`` rows, and the model at the grid point chosen there."""

    held: np.ndarray
    point: dict[str, Any]
    model: Model
    extractor: Extractor
    train: Inputs
    train_labels: np.ndarray
    test: list[Heard]
    scoring: Scoring

    def predict(self, sets: Sequence[str] | None = None) -> np.ndarray:
        """Scores for the held-out rows from a fresh fit, on all feature sets or on some."""
        return self.scoring.by_row(self.predict_windows(sets=sets))

    def predict_as(self, recipe: Recipe) -> np.ndarray:
        """The same, for a recipe that differs only in its model or smoothing."""
        scoring = self.scoring._replace(smoothing=recipe.smoothing)
        return scoring.by_row(self.predict_windows(recipe.model))

    def predict_windows(
        self, model: Model | None = None, sets: Sequence[str] | None = None
    ) -> np.ndarray:
        """The same, before a long recording is given the best of its windows."""
        fitted = (model or self.model).clone().fit(self.train.only(sets), self.train_labels)
        return np.vstack(parallel_map(lambda part: part.scores(fitted, sets), self.test))


def each_fold(
    recipe: Recipe, training: Training, folds: np.ndarray, *, quietly: bool = False
) -> Iterator[FoldFeatures]:
    """Each fold's features."""
    for held in held_out(folds) if quietly else announced(folds):
        yield fold_features(recipe, training, held)


def announced(folds: np.ndarray) -> Iterator[np.ndarray]:
    """``held_out``, with a line for each fold."""
    for number, held in enumerate(held_out(folds), start=1):
        log.info("Fold %d of %d", number, len(np.unique(folds)))
        yield held


def fold_features(recipe: Recipe, training: Training, held: np.ndarray) -> FoldFeatures:
    """The labels of the held-out rows are never passed on."""
    rest = training.without(held)
    point = best_point(recipe, rest)
    fixed = recipe.at(point) if point else recipe
    rows = rows_to_learn(fixed, rest)[1]
    extractor, train = fit_features(fixed, rows)
    scoring = Scoring.of(fixed, training, held)
    test = in_batches(
        _heard_to_keep,
        extractor,
        scoring.windows.items,
        "Hearing held-out windows",
        reads_audio=bool(fixed.sample_rate),
    )
    labels = rows.labels.to_numpy()
    return FoldFeatures(held, point, fixed.model, extractor, train, labels, test, scoring)


def _heard_to_keep(extractor: Extractor, items: Sequence[Item]) -> Heard:
    return Heard.by(extractor, items).without_samples()


def fit_pipeline(recipe: Recipe, training: Training) -> Pipeline:
    """Fit a resolved recipe on all the rows, at the best point of any grid."""
    with workers():
        return Pipeline().fit(recipe, training, best_point(recipe, training))


def best_point(recipe: Recipe, training: Training) -> dict[str, Any]:
    """The point of the grid that cross-validates best inside these rows. Empty with no grid."""
    if not recipe.grid:
        return {}
    points, candidates = zip(*recipe.candidates(), strict=True)
    scored = training.scored
    truth, groups = scored.labels.to_numpy(), scored.units()
    if len(truth) < 2 * recipe.grid_folds:
        return dict(points[0])
    folds = make_folds(truth, recipe.grid_folds, groups=groups, seed=recipe.seed or 0)
    metric = chosen_metric(recipe.grid_metric)
    scores = scored.masked(grid_scores(candidates, training, folds))
    values = [metric.of(truth, as_judged(metric, truth, found, folds)) for found in scores]
    return dict(points[metric.merit(values).argmax()])


def grid_scores(candidates: Sequence[Recipe], training: Training, folds: np.ndarray) -> np.ndarray:
    """Out-of-fold scores (candidates, recordings, species). Equal features are computed once."""
    sharing: dict[str, list[int]] = {}
    for index, recipe in enumerate(candidates):
        sharing.setdefault(recipe.features_key(), []).append(index)
    steps = (
        (members, fold)
        for members in sharing.values()
        for fold in each_fold(candidates[members[0]], training, folds, quietly=True)
    )
    scores = np.zeros((len(candidates), *training.scored.labels.shape))
    count = len(sharing) * len(np.unique(folds))
    for members, fold in progress(steps, count, "Searching the grid"):
        recipes = [candidates[index] for index in members]
        for index, predicted in zip(members, parallel_map(fold.predict_as, recipes), strict=True):
            scores[index, fold.held] = predicted
    return scores
