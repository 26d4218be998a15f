"""Keeping the scores of slow folds in the cache, so that a stopped run goes on from the last."""

from __future__ import annotations

import functools
import json
import time
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from mlsp._plumbing import cache
from mlsp._plumbing.files import file_digest, stamp
from mlsp._plumbing.parallel import job_count, parallel_map, workers
from mlsp._plumbing.versions import library_versions
from mlsp.data.dataset import Dataset
from mlsp.evaluation.out_of_fold import announced, fold_features
from mlsp.plugin.spread import is_on_cluster
from mlsp.plugin.training import Training
from mlsp.recipes.recipe import Recipe
from mlsp.scoring.metrics.base import chosen_metric
from mlsp.scoring.splits import held_out

WORTH_KEEPING_SECONDS = 10


class FoldScores(NamedTuple):
    """The held-out windows' scores, the grid point, and the seconds that each feature set took."""

    by_window: np.ndarray
    point: dict[str, Any]
    feature_seconds: dict[str, float]


class KeptFolds:
    """One recipe's folds on one data set."""

    def __init__(self, dataset: Dataset, recipe: Recipe, training: Training) -> None:
        self.dataset, self.recipe, self.training = dataset, recipe, training

    def all_scores(self, assigned: np.ndarray) -> Iterable[FoldScores]:
        """Each fold's, in order."""
        has_slow_plugin = any(each.fits_on_one_thread for each in self.recipe.features.values())
        leaves_cores_idle = has_slow_plugin or self.recipe.model.fits_on_one_thread
        if not leaves_cores_idle or job_count() == 1 or is_on_cluster():
            return map(self.scores, announced(assigned))
        from sklearn.exceptions import ConvergenceWarning

        folds, jobs = list(held_out(assigned)), job_count()
        # Side by side from the start, folds would each measure the same audio.
        first = [self.scores(folds.pop(0))] if has_slow_plugin else []
        # More threads than cores cost nothing, and leave no fold to run alone at the end.
        threads = jobs + len(folds) % jobs if jobs == job_count(-1) else jobs
        # Threads share the warning filters, so one fold would undo what another had silenced.
        with (
            workers(threads),
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            return first + parallel_map(self.scores, folds)

    def scores(self, held: np.ndarray) -> FoldScores:
        """From the cache, or else from a fit without the held-out rows."""
        key = self._key and cache.digest(self._key, held)
        if key:
            by_window, point = cache.get(f"{key} scores"), cache.get(f"{key} point")
            if by_window is not None and point is not None:
                return FoldScores(by_window, json.loads(point.item()), {})
        started = time.monotonic()
        fold = fold_features(self.recipe, self.training, held)
        found = FoldScores(fold.predict_windows(), fold.point, fold.extractor.seconds)
        if key and time.monotonic() - started > WORTH_KEEPING_SECONDS:
            cache.put(f"{key} scores", found.by_window)
            cache.put(f"{key} point", np.array(json.dumps(found.point)))
        return found

    @functools.cached_property
    def _key(self) -> str | None:
        """None where another's code has a say, as mlsp cannot tell when that has changed."""
        recipe, dataset, training = self.recipe, self.dataset, self.training
        fixed = [candidate for _, candidate in recipe.candidates()] if recipe.grid else [recipe]
        parts = [part for each in fixed for part in (*each.parts(), each.long_recordings) if part]
        parts += [chosen_metric(recipe.grid_metric)]
        if not all(part.is_built_in() and not part.why_unsaveable() for part in parts):
            return None
        files = [file for part in parts for file in part.files()]
        if not all(file.is_file() for file in files):  # A grid may give a network by its name.
            return None
        unlabelled = dataset.soundscapes.unlabelled if dataset.soundscapes else []
        bags = [item.bag for item in dataset.items if item.bag]
        return cache.digest(
            dataset.fingerprint(),
            [(item.position, item.month) for item in dataset.items],
            *(part for bag in bags for part in (bag.boxes, bag.species, bag.identified)),
            [item.audio.path and stamp(item.audio.path) for item in unlabelled],
            training.groups,
            recipe.spec(),
            [file_digest(file) for file in files],
            library_versions(),
        )
