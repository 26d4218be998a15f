"""Cross-validation, and feature matrices for use elsewhere."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlsp._plumbing.choices import GroupBy
from mlsp._plumbing.files import PathLike, atomic, check_new_folder
from mlsp._plumbing.parallel import workers
from mlsp.data.dataset import Dataset, Item
from mlsp.data.forms import standard_form
from mlsp.data.load import Data, layout_of
from mlsp.data.outputs import PREDICTIONS, check_outputs, replacing
from mlsp.data.writing import open_table, write_exact
from mlsp.evaluation.folds import assign_folds, at_chance_where_unmet, training_set
from mlsp.evaluation.kept_folds import KeptFolds
from mlsp.evaluation.out_of_fold import Scoring
from mlsp.plugin.training import Training
from mlsp.recipes.files import RecipeLike
from mlsp.recipes.pipeline import fit_features
from mlsp.recipes.recipe import Recipe
from mlsp.recipes.resolve import Features, load_and_resolve
from mlsp.scoring.evaluation import OutOfFold
from mlsp.scoring.metrics.base import Metric, chosen_metric
from mlsp.scoring.splits import held_out


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(OutOfFold):
    """Out-of-fold ``predictions`` and their scores. ``chosen`` is each fold's grid point.

    ``deciding_windows`` has, for each long recording, the window that gave each species' score.
    """

    dataset: Dataset
    recipe: Recipe
    training: Training
    chosen: list[dict[str, Any]]
    feature_seconds: dict[str, float]
    deciding_windows: dict[str, list[Item]]
    group_by: GroupBy = "group"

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
    model: Any = None,
    features: Features = None,
    plugins: Iterable[PathLike] = (),
    weights: PathLike | None = None,
    folds: int | None = None,
    group_by: GroupBy = "group",
    metric: str | Metric | None = None,
    seed: int | None = None,
    jobs: int | None = None,
) -> CrossValidation:
    """Predict each labelled recording from the other folds, and score the pooled predictions.

    Parameters
    ----------
    data : path or Dataset
        A data folder in any layout.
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
        What must stay on one side of a split.
    metric : str or Metric, optional
        What to rank by and give intervals for. By default, the layout's, or else micro-AUC.
    seed : int, optional
        For anything random. By default, the recipe's, or else 0.
    jobs : int, optional
        How many threads to use. By default, one for each core. The result is the same.

    Returns
    -------
    CrossValidation
        ``scores`` has every metric, and ``interval`` the 95% interval of the chosen one.
        ``predictions`` and ``truth`` are tables by recording and species, ``per_species`` has each
        one's AUC, and ``folds`` each recording's fold. It has ``roc_curve()`` and
        ``write_predictions(path)``.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> result = mlsp.cross_validate(data, model=LogisticRegression(), features="mfcc", folds=2)
    >>> result.predictions.shape, 0 <= result.scores["micro_auc"] <= 1
    ((8, 19), True)
    """
    dataset, resolved = load_and_resolve(
        data,
        recipe,
        model=model,
        features=features,
        plugins=plugins,
        weights=weights,
        metric=metric,
        seed=seed,
    )
    with workers(jobs):
        ranked_by = chosen_metric(metric, layout_of(dataset).metric)
        return validated(dataset, resolved, ranked_by, folds, group_by)


def validated(
    dataset: Dataset,
    recipe: Recipe,
    metric: Metric,
    folds: int | None = None,
    group_by: GroupBy = "group",
) -> CrossValidation:
    """``cross_validate`` for a recipe that is resolved."""
    training = training_set(dataset, group_by)
    assigned = assign_folds(dataset, training, folds, group_by, recipe.seed or 0)
    result = predict_folds(dataset, recipe, training, assigned)
    return replace(result, metric=metric, group_by=group_by)


def predict_folds(
    dataset: Dataset, recipe: Recipe, training: Training, assigned: np.ndarray
) -> CrossValidation:
    """``cross_validate`` for folds that are assigned too."""
    truth = training.scored.truth()
    scores = np.zeros(truth.shape)
    chosen, shortfalls = [], []
    deciding_windows: dict[str, list[Item]] = {}
    seconds: Counter[str] = Counter()
    kept = KeptFolds(dataset, recipe, training)
    for held, fold in zip(held_out(assigned), kept.all_scores(assigned), strict=True):
        ids = truth.index[held]
        scoring = Scoring.of(recipe.at(fold.point) if fold.point else recipe, training, held)
        scores[held] = scoring.by_row(fold.by_window)
        deciding = scoring.windows.deciding(fold.by_window)
        deciding_windows |= {ids[row]: best for row, best in deciding}
        chosen.append(fold.point)
        shortfalls.append(scoring.windows.shortfall(fold.by_window) if dataset.soundscapes else 0)
        seconds.update(fold.feature_seconds)
    if dataset.soundscapes:  # Many of their species are heard on only one day.
        scores = at_chance_where_unmet(scores, training, assigned)
    return CrossValidation(
        truth=truth,
        predictions=pd.DataFrame(scores, truth.index, truth.columns),
        groups=training.scored.groups,
        dataset=dataset,
        recipe=recipe,
        training=training,
        folds=pd.Series(assigned, truth.index, name="fold"),
        is_soundscape=truth.index.isin(dataset.soundscapes.labelled if dataset.soundscapes else ()),
        window_shift=float(np.mean(shortfalls)),
        chosen=chosen,
        feature_seconds=dict(seconds),
        deciding_windows=deciding_windows,
    )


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
    """Compute every recording's features, with plugins that are fitted on all the labelled ones.

    Do not cross-validate on the result if a plugin learns, as it has seen every fold. Put the
    plugin in the pipeline, or use ``export_features``.

    Parameters
    ----------
    data : path or Dataset
        A data folder in any layout.
    recipe : str, path or Recipe, optional
        A built-in recipe's name, a TOML file or a submission's record. By default, by the data.
    features : optional
        In place of the recipe's feature sets: names and plugin objects, as ``"a,b"``, a list, or a
        dictionary of plugins by name.
    plugins : paths
        Python files of your own plugins, models, front ends, layouts or metrics.
    weights : str or path, optional
        A pretrained network: a name such as ``"birdnet"``, or its file, folder or description.
    seed : int, optional
        For anything random. By default, the recipe's, or else 0.
    jobs : int, optional
        How many threads to use. By default, one for each core. The result is the same.

    Returns
    -------
    pandas.DataFrame
        A row for each recording, hidden ones too, and columns named ``set/column``.

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> mlsp.feature_matrix(data, features=[mlsp.make_plugin("mfcc", coefficients=2)]).shape
    (16, 8)
    """
    dataset, resolved = load_and_resolve(
        data, recipe, features=features, plugins=plugins, weights=weights, seed=seed
    )
    with workers(jobs):
        return _all_features(dataset, resolved)


def export_features(result: CrossValidation, folder: PathLike, *, jobs: int | None = None) -> None:
    """Write the features of each fold of a cross-validation, for use in other tools.

    Parameters
    ----------
    result : CrossValidation
        What ``cross_validate`` returned.
    folder : path
        A new folder. It gets ``folds.csv``, ``all.csv`` from plugins that were fitted on every
        labelled row, and for each fold K, ``fold-K.csv`` from plugins fitted without it.
    jobs : int, optional
        How many threads to use. By default, one for each core. The result is the same.

    Returns
    -------
    None

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> mlsp.export_features(mlsp.cross_validate(data, features="mfcc", folds=2), "features")
    >>> sorted(path.name for path in Path("features").iterdir())
    ['all.csv', 'fold-0.csv', 'fold-1.csv', 'folds.csv']
    """
    check_new_folder(folder)
    dataset, training = result.dataset, result.training

    def write(frame: pd.DataFrame | pd.Series, path: Path) -> None:
        write_exact(pd.concat([dataset.keys.loc[frame.index], frame], axis=1), path)

    with workers(jobs), atomic(folder) as partial:
        write(result.folds, partial / "folds.csv")
        write(_all_features(dataset, result.recipe), partial / "all.csv")
        for number, (name, point) in enumerate(
            zip(np.unique(result.folds), result.chosen, strict=True)
        ):
            part = training.without((result.folds == name).to_numpy())
            stem = name if str(name).isalnum() else f"_{number}"
            features = _features(result.recipe.at(point), part, training.items)
            write(features, partial / f"fold-{stem}.csv")


def _all_features(dataset: Dataset, recipe: Recipe) -> pd.DataFrame:
    return _features(recipe, Training.of(dataset), dataset.items)


def _features(recipe: Recipe, training: Training, items: Sequence[Item]) -> pd.DataFrame:
    """The training rows' features as a model sees them in training, and those of the rest."""
    extractor, inputs = fit_features(recipe, training)
    fitted = extractor.frame(inputs)
    others = extractor.transform([item for item in items if item.id not in fitted.index])
    return pd.concat([fitted, extractor.frame(others)]).loc[[item.id for item in items]]
