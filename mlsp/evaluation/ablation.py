"""What each feature set adds, and how whole recipes compare, all on the same folds."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mlsp._plumbing.choices import GroupBy
from mlsp._plumbing.display import Shown
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import PathLike, path_list
from mlsp._plumbing.parallel import parallel_map, workers
from mlsp._plumbing.plugin_files import classes_from
from mlsp.data.dataset import Dataset
from mlsp.data.load import Data, load_dataset
from mlsp.data.outputs import RECIPE, check_outputs
from mlsp.evaluation.comparison import CHOSEN_ON_SAME_FOLDS, Bench, Trial
from mlsp.evaluation.out_of_fold import each_fold
from mlsp.recipes.files import RecipeLike, load_recipe, save_recipe
from mlsp.recipes.recipe import Recipe
from mlsp.recipes.resolve import Features, load_and_resolve, resolve_recipe, unused_plugins
from mlsp.scoring.intervals import RESAMPLES
from mlsp.scoring.metrics.base import Metric

REPEATS = 2
_OPTIONS = ("pseudo_labels", "smoothing")
Subset = tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Ablation(Shown):
    """Comparisons with 95% paired bootstrap intervals.

    In ``table``, ``change`` is the ``metric`` minus that of the first row, and each greedy row adds
    a set to the one above it. ``per_species`` gives each species' change in AUC when a set is left
    out, or under another recipe. ``costs`` gives each set's or recipe's columns and seconds.
    ``predictions`` are those of the first repeat.
    """

    table: pd.DataFrame
    per_species: pd.DataFrame
    costs: pd.DataFrame
    best: Recipe
    dataset: Dataset
    predictions: dict[str, pd.DataFrame]
    metric: Metric

    def inputs(self) -> list[Path]:
        """The files that were read, which no output may replace."""
        return self.dataset.files() + self.best.files()

    def write_best(self, path: PathLike, *, force: bool = False) -> None:
        """Save the best subset, or the best recipe, as a recipe file."""
        check_outputs({RECIPE: path}, self.inputs(), force=force)
        score = self.table.loc[self.table["note"] != "", self.metric.name].iloc[0]
        comment = f"{self.metric} {score:.4f} in its ablation: {CHOSEN_ON_SAME_FOLDS}."
        save_recipe(self.best, path, comment=comment, force=force)

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        return f"{self.metric}, and its change from the first row.", [self.table, self.costs]


class _Row(NamedTuple):
    """A line of the table, and the recipe and feature sets that gave its scores."""

    kind: str
    name: str
    scores: np.ndarray
    recipe: Recipe
    sets: Subset


def _scores(bench: Bench, recipe: Recipe) -> tuple[np.ndarray, int]:
    """A whole recipe's out-of-fold scores in every repeat, and its number of columns."""
    scores = bench.blank()
    for repeat, assigned in enumerate(bench.repeats):
        for fold in each_fold(recipe, bench.training, assigned):
            scores[repeat, fold.held] = fold.predict()
    return bench.pooled(scores), fold.train.width


class _Subsets:
    """Out-of-fold scores of any subset of a recipe's sets, from features computed once."""

    def __init__(self, bench: Bench, recipe: Recipe) -> None:
        self.bench, self.recipe, self.names = bench, recipe, tuple(recipe.features)
        self.folds = [
            (repeat, fold)
            for repeat, assigned in enumerate(bench.repeats)
            for fold in each_fold(recipe, bench.training, assigned)
        ]
        self.known: dict[frozenset[str], np.ndarray] = {}

    def scores(self, subsets: Sequence[Subset]) -> list[np.ndarray]:
        new = {frozenset(s): self.bench.blank() for s in subsets if frozenset(s) not in self.known}

        def fill(task: tuple[frozenset[str], int]) -> None:
            repeat, fold = self.folds[task[1]]
            new[task[0]][repeat, fold.held] = fold.predict(sets=list(task[0]))

        tasks = [(subset, index) for subset in new for index in range(len(self.folds))]
        parallel_map(fill, tasks, "Fitting subsets")
        self.known |= {subset: self.bench.pooled(scores) for subset, scores in new.items()}
        return [self.known[frozenset(subset)] for subset in subsets]

    def rows(self, plan: Sequence[tuple[str, str, Subset]]) -> list[_Row]:
        """A row for each kind, name and subset."""
        found = self.scores([subset for _, _, subset in plan])
        return [
            _Row(kind, name, scores, self.recipe, subset)
            for (kind, name, subset), scores in zip(plan, found, strict=True)
        ]

    def greedy(self) -> list[Subset]:
        """Each step adds the set that improves the metric most."""
        steps: list[Subset] = [()]
        while remaining := [name for name in self.names if name not in steps[-1]]:
            options = [(*steps[-1], name) for name in remaining]
            merits = [self.bench.merit(scores) for scores in self.scores(options)]
            steps.append(options[int(np.argmax(merits))])
        return steps[1:]

    def costs(self) -> pd.DataFrame:
        seconds: Counter[str] = Counter()
        for _, fold in self.folds:
            seconds.update(fold.extractor.seconds)
        widths = pd.DataFrame(
            [{k: len(v) for k, v in fold.extractor.columns_.items()} for _, fold in self.folds]
        ).mean()
        rows = [(name, round(widths.get(name, 0)), spent) for name, spent in seconds.items()]
        return pd.DataFrame(rows, columns=["name", "columns", "seconds"])


def ablate(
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
    repeats: int = REPEATS,
    resamples: int = RESAMPLES,
    seed: int | None = None,
    jobs: int | None = None,
) -> Ablation:
    """Measure what each feature set adds: all together, each alone, each left out, and greedily.

    Any pseudo-labels and smoothing are left out in turn too.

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
    repeats : int
        How many times to draw the folds. The first time, they are the data's own.
    resamples : int
        How many bootstrap resamples make an interval.
    seed : int, optional
        For anything random. By default, the recipe's, or else 0.
    jobs : int, optional
        How many threads to use. By default, one for each core. The result is the same.

    Returns
    -------
    Ablation
        ``table`` has each row's score, and its ``change`` from the first with a 95% paired
        interval. ``per_species`` has the changes in each species' AUC, and ``costs`` the columns
        and seconds. ``best`` is the best recipe, which ``write_best(path)`` saves.

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> result = mlsp.ablate(data, model="knn", features="mfcc,texture", folds=2, repeats=1)
    >>> list(result.table["kind"])
    ['all', 'alone', 'alone', 'without', 'without', 'greedy', 'greedy']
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
    names = tuple(resolved.features)
    options = [option for option in _OPTIONS if getattr(resolved, option)]
    if not (names or options):
        raise MlspError(
            f"The recipe {resolved.name} has no feature sets to ablate. "
            "Name some with --features, or compare whole recipes with --compare."
        )
    with workers(jobs):
        bench = Bench(
            dataset, Trial(folds, group_by, repeats, resamples, metric), resolved.seed or 0
        )
        subsets = _Subsets(bench, resolved)
        plan = [("all", "all", names), *(("alone", name, (name,)) for name in names)]
        plan += [("without", name, tuple(n for n in names if n != name)) for name in names]
        rows = subsets.rows(plan)
        for option in options:
            recipe = resolved.without(option)
            rows.append(_Row("without", option, _scores(bench, recipe)[0], recipe, names))
        rows += subsets.rows([("greedy", f"+ {step[-1]}", step) for step in subsets.greedy()])
        best = max(
            (index for index, row in enumerate(rows) if row.sets or not names),
            key=lambda index: (bench.merit(rows[index].scores), -len(rows[index].sets), index),
        )
        left_out = {row.name: row.scores for row in rows if row.kind == "without"}
        best_recipe = rows[best].recipe.with_features(rows[best].sets)
        return Ablation(
            bench.table([row[:3] for row in rows], best),
            bench.per_species(rows[0].scores, left_out),
            subsets.costs(),
            replace(_without_idle_files(best_recipe), description="The best subset found"),
            dataset,
            {row.name: bench.frame(row.scores) for row in rows if row.kind in ("all", "alone")},
            bench.metric,
        )


def _without_idle_files(recipe: Recipe) -> Recipe:
    """A file stays if it also defines something else, such as the data's layout."""
    idle = [
        file for file, own in unused_plugins(recipe).items() if len(own) == len(classes_from(file))
    ]
    return replace(recipe, plugins=tuple(file for file in recipe.plugins if file not in idle))


def compare_recipes(
    data: Data,
    recipes: Sequence[RecipeLike],
    *,
    plugins: Iterable[PathLike] = (),
    weights: PathLike | None = None,
    folds: int | None = None,
    group_by: GroupBy = "group",
    metric: str | Metric | None = None,
    repeats: int = REPEATS,
    resamples: int = RESAMPLES,
    seed: int | None = None,
    jobs: int | None = None,
) -> Ablation:
    """Score whole recipes against the first, on the same folds.

    Parameters
    ----------
    data : path or Dataset
        A data folder in any layout.
    recipes : sequence
        Two or more names, files or Recipes.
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
    repeats : int
        How many times to draw the folds. The first time, they are the data's own.
    resamples : int
        How many bootstrap resamples make an interval.
    seed : int, optional
        For anything random. By default, the recipe's, or else 0.
    jobs : int, optional
        How many threads to use. By default, one for each core. The result is the same.

    Returns
    -------
    Ablation
        ``table`` has each row's score, and its ``change`` from the first with a 95% paired
        interval. ``per_species`` has the changes in each species' AUC, and ``costs`` the columns
        and seconds. ``best`` is the best recipe, which ``write_best(path)`` saves.

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> result = mlsp.compare_recipes(data, ["frequency-order", "non-informative"], folds=2)
    >>> list(result.table["name"]), float(result.table["change"][0])
    (['frequency-order', 'non-informative'], 0.0)
    """
    plugins = path_list(plugins)
    dataset = load_dataset(data, plugins=plugins)
    resolved = [
        resolve_recipe(
            dataset,
            recipe,
            weights=weights if recipe.takes_network() else None,
            metric=metric,
            seed=seed,
        )
        for recipe in (load_recipe(recipe, plugins=plugins) for recipe in recipes)
    ]
    if len(resolved) < 2:
        raise MlspError("A comparison needs two or more recipes.")
    if weights and not any(recipe.takes_network() for recipe in resolved):
        raise MlspError(f"None of these recipes has an embedding to use {weights} for.")
    names = [recipe.name for recipe in resolved]
    names = [f"{n} ({at + 1})" if names.count(n) > 1 else n for at, n in enumerate(names)]
    with workers(jobs):
        bench = Bench(
            dataset, Trial(folds, group_by, repeats, resamples, metric), resolved[0].seed or 0
        )
        scores, costs = {}, []
        for name, recipe in zip(names, resolved, strict=True):
            started = time.perf_counter()
            scores[name], width = _scores(bench, recipe)
            costs.append((name, width, time.perf_counter() - started))
        best = int(np.argmax([bench.merit(found) for found in scores.values()]))
        return Ablation(
            bench.table([("recipe", name, found) for name, found in scores.items()], best),
            bench.per_species(scores[names[0]], {name: scores[name] for name in names[1:]}),
            pd.DataFrame(costs, columns=["name", "columns", "seconds"]),
            resolved[best],
            dataset,
            {name: bench.frame(found) for name, found in scores.items()},
            bench.metric,
        )
