"""Cross-validation, and feature matrices for use elsewhere."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlsp.contest.folds import GroupBy, assign_folds, extract_folds, training_set
from mlsp.data.dataset import Dataset, Item
from mlsp.data.load import Data, load_dataset
from mlsp.data.outputs import PREDICTIONS, check_outputs, replacing
from mlsp.data.submission import standard_form
from mlsp.data.writing import open_table, write_exact
from mlsp.files import PathLike, atomic, check_new_folder
from mlsp.parallel import workers
from mlsp.recipes.extractor import Extractor
from mlsp.recipes.pipeline import Training
from mlsp.recipes.recipe import Recipe
from mlsp.recipes.resolve import Features, resolve_recipe
from mlsp.recipes.store import RecipeLike
from mlsp.scoring.evaluation import Evaluation


@dataclass(frozen=True, eq=False)
class CrossValidation(Evaluation):
    """Out-of-fold ``predictions`` and their scores. ``chosen`` is each fold's grid point."""

    dataset: Dataset
    recipe: Recipe
    folds: pd.Series
    chosen: list[dict[str, Any]]
    feature_seconds: dict[str, float]

    def inputs(self) -> list[Path]:
        """The files that were read, which no output may replace."""
        return self.dataset.files() + self.recipe.files()

    def write_predictions(self, path: PathLike, *, force: bool = False) -> None:
        """Write the out-of-fold scores as a submission with one column per species."""
        check_outputs({PREDICTIONS: path}, self.inputs(), force=force)
        form = standard_form(self.dataset, list(self.predictions.index), wide=True)
        with (
            replacing(PREDICTIONS, path, force=force) as partial,
            open_table(partial, path) as table,
        ):
            table.exact(form.fill(self.predictions))


def cross_validate(
    data: Data,
    recipe: RecipeLike | None = None,
    *,
    features: Features = None,
    plugins: Iterable[PathLike] = (),
    weights: PathLike | None = None,
    folds: int | None = None,
    group_by: GroupBy = "group",
    seed: int | None = None,
    jobs: int | None = None,
) -> CrossValidation:
    """Predict each labelled recording from the other folds, and score the pooled predictions."""
    dataset = load_dataset(data)
    resolved = resolve_recipe(
        dataset, recipe, features=features, plugins=plugins, weights=weights, seed=seed
    )
    with workers(jobs):
        training = training_set(dataset, group_by)
        assigned = assign_folds(dataset, training, folds, group_by, resolved.seed or 0)
        return predict_folds(dataset, resolved, training, assigned)


def predict_folds(
    dataset: Dataset, recipe: Recipe, training: Training, assigned: np.ndarray
) -> CrossValidation:
    """``cross_validate`` for a recipe that is resolved, and folds that are assigned."""
    scores = np.zeros(training.labels.shape)
    chosen = []
    seconds: Counter[str] = Counter()
    for fold, fixed, point in extract_folds(recipe, training, assigned):
        scores[fold.held] = fold.predict(fixed.model)
        chosen.append(point)
        seconds.update(fold.extractor.seconds)
    truth = training.truth()
    return CrossValidation(
        truth, pd.DataFrame(scores, truth.index, truth.columns), training.groups, dataset, recipe,
        pd.Series(assigned, truth.index, name="fold"), chosen, dict(seconds),
    )  # fmt: skip


def feature_matrix(
    data: Data,
    recipe: RecipeLike | None = None,
    *,
    features: Features = None,
    plugins: Iterable[PathLike] = (),
    weights: PathLike | None = None,
    seed: int | None = None,
    jobs: int | None = None,
) -> pd.DataFrame:
    """Every recording's features, from plugins fitted on all the labelled ones."""
    dataset = load_dataset(data)
    resolved = resolve_recipe(
        dataset, recipe, features=features, plugins=plugins, weights=weights, seed=seed
    )
    with workers(jobs):
        return _all_features(dataset, resolved)


def export_features(result: CrossValidation, folder: PathLike, *, jobs: int | None = None) -> None:
    """Write ``folds.csv``, ``all.csv`` (fitted on every labelled row) and ``fold-K.csv``.

    ``fold-K.csv`` has every labelled row, from plugins that were fitted without fold K.
    """
    check_new_folder(folder)
    dataset = result.dataset
    training = Training.of(dataset)

    def write(frame: pd.DataFrame | pd.Series, path: Path) -> None:
        write_exact(pd.concat([dataset.keys.loc[frame.index], frame], axis=1), path)

    with workers(jobs), atomic(folder) as partial:
        write(result.folds, partial / "folds.csv")
        write(_all_features(dataset, result.recipe), partial / "all.csv")
        for number, (name, point) in enumerate(
            zip(np.unique(result.folds), result.chosen, strict=True)
        ):
            part = training.take((result.folds != name).to_numpy())
            label = name if str(name).isalnum() else f"_{number}"
            features = _features(result.recipe.at(point), part, training.items)
            write(features, partial / f"fold-{label}.csv")


def _all_features(dataset: Dataset, recipe: Recipe) -> pd.DataFrame:
    return _features(recipe, Training.of(dataset), dataset.items)


def _features(recipe: Recipe, training: Training, items: Sequence[Item]) -> pd.DataFrame:
    """The training rows' features as a model sees them in training, and those of the rest."""
    extractor = Extractor()
    fitted = extractor.frame(extractor.fit(recipe, *training))
    others = extractor.transform([item for item in items if item.id not in fitted.index])
    return pd.concat([fitted, extractor.frame(others)]).loc[[item.id for item in items]]
