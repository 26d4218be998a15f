"""A recipe, fitted."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from mlsp._plumbing.component import Component
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.parallel import workers
from mlsp.data.dataset import Item
from mlsp.models.base import Model
from mlsp.models.calls import CallLabeller
from mlsp.plugin.batches import in_batches
from mlsp.plugin.extractor import Extractor
from mlsp.plugin.inputs import Inputs
from mlsp.plugin.training import Training
from mlsp.recipes.long_recordings import Cutter, Windows
from mlsp.recipes.recipe import Recipe
from mlsp.recipes.smoothing import Smoothing

log = logging.getLogger("mlsp")


class Heard(NamedTuple):
    """The features of some recordings, and which of them are digital silence."""

    inputs: Inputs
    is_silent: list[bool]

    @classmethod
    def by(cls, extractor: Extractor, items: Sequence[Item]) -> Heard:
        inputs = extractor.transform(items)
        reads_audio = bool(extractor.sample_rate_)
        is_silent = [reads_audio and each.audio.is_silent() for each in inputs.recordings]
        return cls(inputs, is_silent)

    def without_samples(self) -> Heard:
        """The same, to be kept for long: audio that a file holds is let go."""
        recordings = [
            replace(each, clip=replace(each.clip, decoded=None))
            if each.clip and each.clip.path
            else each
            for each in self.inputs.recordings
        ]
        return self._replace(inputs=replace(self.inputs, recordings=recordings))

    def scores(self, model: Model, sets: Sequence[str] | None = None) -> np.ndarray:
        """The model's scores, but 0 for digital silence, which training seldom shows it."""
        scores = model.predict(self.inputs.only(sets))
        if np.isnan(scores).any():
            raise MlspError(f"The model {model.name!r} gives scores that are not numbers.")
        scores[self.is_silent] = 0
        return scores


class Pipeline(Component):
    """Feature extraction and a model. ``chosen_`` is the grid point that it was fitted at."""

    family = "pipeline"
    name = "pipeline"

    smoothing_: Smoothing | None = None
    calls_: CallLabeller | None = None  # Only in a model that is trained to keep.

    def fit(self, recipe: Recipe, training: Training, point: dict[str, object]) -> Self:
        """Fit a resolved recipe, at a point of its grid if it has one."""
        fixed = recipe.at(point) if point else recipe
        self.chosen_, self.smoothing_ = point, fixed.smoothing
        with workers():
            return self._fit_rows(fixed, *rows_to_learn(fixed, training))

    def _fit_rows(self, recipe: Recipe, cutter: Cutter | None, rows: Training) -> Self:
        self.cutter_, self.species_ = cutter, list(rows.labels.columns)
        self.extractor_, inputs = fit_features(recipe, rows)
        self.model_ = recipe.model.clone().fit(inputs, rows.labels.to_numpy())
        return self

    def predict(self, items: Sequence[Item]) -> pd.DataFrame:
        """Scores by recording id and species. A long recording gets its windows' best."""
        ids, windows = pd.Index([item.id for item in items], name="id"), cut(self.cutter_, items)
        with workers():
            scores = in_batches(
                Pipeline._scored,
                self,
                windows.items,
                "Scoring windows",
                reads_audio=bool(self.extractor_.sample_rate_),
            )
        by_window = np.vstack([np.zeros((0, len(self.species_))), *scores])
        return pd.DataFrame(windows.best(by_window), ids, self.species_)

    def _scored(self, items: Sequence[Item]) -> np.ndarray:
        return Heard.by(self.extractor_, items).scores(self.model_)

    def smoothed(self, scores: pd.DataFrame, items: Sequence[Item]) -> pd.DataFrame:
        """Scores of windows that were predicted together, after any smoothing."""
        if self.smoothing_ is None:
            return scores
        return pd.DataFrame(
            self.smoothing_.applied(scores.to_numpy(), items), scores.index, scores.columns
        )

    def fitted_parts(self) -> list[Component]:
        """The plugins, any segmenter, and the model."""
        return [*self.extractor_.fitted_parts(), self.model_]


def rows_to_learn(recipe: Recipe, training: Training) -> tuple[Cutter | None, Training]:
    """``in_windows``, with any pseudo-labels from a model that was fitted on just those rows."""
    cutter, rows = in_windows(recipe, training)
    if not ((rule := recipe.pseudo_labels) and training.unlabelled):
        return cutter, rows
    windows = rule.windows(
        training.unlabelled, lambda item: cut(cutter, [item]).items, recipe.seed or 0
    )
    if not windows:
        return cutter, rows
    scores = Pipeline()._fit_rows(recipe, None, rows).predict(windows)
    guessed = rule.guessed(windows, scores, can_weigh=_can_weigh(recipe))
    found = guessed.labels.any(axis=1).sum()
    log.info("Pseudo-labels: %d of %d windows have a species", found, len(windows))
    return cutter, rows.joined(guessed)


def _can_weigh(recipe: Recipe) -> bool:
    return all(model.handles_sample_weight() for model in recipe.model.walk())


def in_windows(recipe: Recipe, training: Training) -> tuple[Cutter | None, Training]:
    """How a resolved recipe cuts long recordings, if it does, and the rows that it learns from."""
    if (rule := recipe.long_recordings) is None:
        return None, training
    cutter = rule.cutter(training)
    rows = rule.learnable(training, cutter, recipe.sample_rate, can_weigh=_can_weigh(recipe))
    return cutter, rows


def cut(cutter: Cutter | None, items: Sequence[Item]) -> Windows:
    """The recordings as they are scored."""
    return cutter.cut(items) if cutter else Windows(list(items), np.arange(len(items)))


def fit_features(recipe: Recipe, training: Training) -> tuple[Extractor, Inputs]:
    """Fit copies of a resolved recipe's plugins. Also gives the training rows' features."""
    extractor = Extractor()
    inputs = extractor.fit(
        training,
        {key: plugin.clone() for key, plugin in recipe.features.items()},
        segmenter=recipe.segmenter,
        sample_rate=recipe.sample_rate,
        seed=recipe.seed or 0,
    )
    return extractor, inputs
