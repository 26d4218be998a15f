"""A recipe, fitted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd

from mlsp._plumbing.component import Component
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.parallel import workers
from mlsp.data.dataset import Item
from mlsp.models.base import Model
from mlsp.plugin.extractor import Extractor
from mlsp.plugin.inputs import Inputs
from mlsp.plugin.training import Training
from mlsp.recipes.long_recordings import Cutter, Windows
from mlsp.recipes.recipe import Recipe

_RECORDINGS_AT_ONCE = 1024


class Pipeline(Component):
    """Feature extraction and a model. ``chosen_`` is the grid point that it was fitted at."""

    family = "pipeline"
    name = "pipeline"

    def fit(self, recipe: Recipe, training: Training, point: dict[str, object]) -> Self:
        """Fit a resolved recipe, at a point of its grid if it has one."""
        fixed = recipe.at(point) if point else recipe
        self.chosen_, self.species_ = point, list(training.labels.columns)
        with workers():
            self.cutter_, training = in_windows(fixed, training)
            self.extractor_, inputs = fit_features(fixed, training)
            self.model_ = fixed.model.clone().fit(inputs, training.labels.to_numpy())
        return self

    def predict(self, items: Sequence[Item]) -> pd.DataFrame:
        """Scores by recording id and species. A long recording gets its windows' best."""
        ids, windows = pd.Index([item.id for item in items], name="id"), cut(self.cutter_, items)
        items, scores = windows.items, [np.zeros((0, len(self.species_)))]
        with workers():
            for first in range(0, len(items), _RECORDINGS_AT_ONCE):
                inputs = self.extractor_.transform(items[first : first + _RECORDINGS_AT_ONCE])
                scores.append(checked_scores(self.model_, inputs, self.extractor_))
        return pd.DataFrame(windows.best(np.vstack(scores)), ids, self.species_)

    def fitted_parts(self) -> list[Component]:
        """The plugins, any segmenter, and the model."""
        return [*self.extractor_.fitted_parts(), self.model_]


def in_windows(recipe: Recipe, training: Training) -> tuple[Cutter | None, Training]:
    """How a resolved recipe cuts long recordings, if it does, and the rows that it learns from."""
    if (rule := recipe.long_recordings) is None:
        return None, training
    cutter = rule.cutter(training)
    can_weigh = all(model.handles_sample_weight() for model in recipe.model.walk())
    return cutter, rule.learnable(training, cutter, recipe.sample_rate, can_weigh=can_weigh)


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


def checked_scores(model: Model, inputs: Inputs, extractor: Extractor) -> np.ndarray:
    """The model's scores, but 0 for digital silence, which training seldom shows it."""
    scores = model.predict(inputs)
    if np.isnan(scores).any():
        raise MlspError(f"The model {model.name!r} gives scores that are not numbers.")
    if extractor.sample_rate_:
        scores[[recording.audio.is_silent() for recording in inputs.recordings]] = 0
    return scores
