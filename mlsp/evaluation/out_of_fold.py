"""The one loop over folds: for cross-validation, ablation, thresholds and grid searches alike.

Folds and scores are arrays over the scored rows. Rows that are for training only are in neither.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlsp._plumbing.parallel import parallel_map, progress, workers
from mlsp.models.base import Model
from mlsp.plugin.extractor import Extractor
from mlsp.plugin.inputs import Inputs
from mlsp.plugin.training import Training
from mlsp.recipes.long_recordings import Windows
from mlsp.recipes.pipeline import Pipeline, checked_scores, cut, fit_features, in_windows
from mlsp.recipes.recipe import Recipe
from mlsp.scoring.metrics.base import Metric
from mlsp.scoring.splits import held_out, make_folds

log = logging.getLogger("mlsp")


class FoldFeatures(NamedTuple):
    """Features fitted without the ``held`` rows, and the model at the grid point chosen there."""

    held: np.ndarray
    point: dict[str, Any]
    model: Model
    extractor: Extractor
    train: Inputs
    train_labels: np.ndarray
    test: Inputs
    test_windows: Windows

    def predict(self, model: Model | None = None, sets: Sequence[str] | None = None) -> np.ndarray:
        """Scores for the held-out rows from a fresh fit, on all feature sets or on some."""
        return self.test_windows.best(self.predict_windows(model, sets))

    def predict_windows(
        self, model: Model | None = None, sets: Sequence[str] | None = None
    ) -> np.ndarray:
        """The same, before a long recording is given the best of its windows."""
        fitted = (model or self.model).clone().fit(self.train.only(sets), self.train_labels)
        return checked_scores(fitted, self.test.only(sets), self.extractor)


def each_fold(
    recipe: Recipe, training: Training, folds: np.ndarray, *, quietly: bool = False
) -> Iterator[FoldFeatures]:
    """Each fold's features. The labels of its held-out rows are never passed on."""
    for number, held in enumerate(held_out(folds), start=1):
        if not quietly:
            log.info("Fold %d of %d", number, len(np.unique(folds)))
        rest = training.take(training.rows_without(held))
        point = best_point(recipe, rest)
        fixed = recipe.at(point) if point else recipe
        cutter, rest = in_windows(fixed, rest)
        extractor, train = fit_features(fixed, rest)
        windows, labels = cut(cutter, training.scored.take(held).items), rest.labels.to_numpy()
        test = extractor.transform(windows.items)
        yield FoldFeatures(held, point, fixed.model, extractor, train, labels, test, windows)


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
    metric = Metric.build(recipe.grid_metric)
    scores = scored.masked(grid_scores(candidates, training, folds))
    return dict(points[metric.merit([metric.of(truth, found) for found in scores]).argmax()])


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
        models = [candidates[index].model for index in members]
        for index, predicted in zip(members, parallel_map(fold.predict, models), strict=True):
            scores[index, fold.held] = predicted
    return scores
