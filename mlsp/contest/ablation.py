"""What each feature set adds, and how whole recipes compare, all on the same folds."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from mlsp.contest.comparison import CHOSEN_ON_SAME_FOLDS, Bench
from mlsp.contest.folds import GroupBy, extract_folds
from mlsp.data.dataset import Dataset
from mlsp.data.load import Data, load_dataset
from mlsp.data.outputs import RECIPE, check_outputs
from mlsp.errors import MlspError
from mlsp.files import PathLike
from mlsp.parallel import parallel_map, workers
from mlsp.recipes.recipe import Recipe
from mlsp.recipes.resolve import Features, resolve_recipe
from mlsp.recipes.store import RecipeLike, load_recipe, save_recipe
from mlsp.scoring.intervals import RESAMPLES

REPEATS = 2
Subset = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Ablation:
    """Comparisons with 95% paired bootstrap intervals.

    In ``table``, ``change`` is the micro-AUC minus that of the first row, and each greedy row adds
    a set to the one above it.
    ``per_species`` gives
    each species' change in AUC when a set is left out, or under another recipe. ``costs`` gives
    each set's or recipe's columns and seconds. ``predictions`` are those of the first repeat.
    """

    table: pd.DataFrame
    per_species: pd.DataFrame
    costs: pd.DataFrame
    best: Recipe
    dataset: Dataset
    predictions: dict[str, pd.DataFrame]

    def inputs(self) -> list[Path]:
        """The files that were read, which no output may replace."""
        return self.dataset.files() + self.best.files()

    def write_best(self, path: PathLike, *, force: bool = False) -> None:
        """Save the best subset, or the best recipe, as a recipe file."""
        check_outputs({RECIPE: path}, self.inputs(), force=force)
        score = self.table.loc[self.table["note"] != "", "micro_auc"].iloc[0]
        comment = f"Micro-AUC {score:.4f} in its ablation: {CHOSEN_ON_SAME_FOLDS}."
        save_recipe(self.best, path, comment=comment, force=force)


class _Subsets:
    """Out-of-fold scores of any subset of a recipe's sets, from features computed once."""

    def __init__(self, bench: Bench, recipe: Recipe) -> None:
        self.bench, self.names = bench, tuple(recipe.features)
        self.folds = [
            (repeat, fold, fixed.model)
            for repeat, assigned in enumerate(bench.repeats)
            for fold, fixed, _ in extract_folds(recipe, bench.training, assigned)
        ]
        self.known: dict[frozenset[str], np.ndarray] = {}

    def scores(self, subsets: Sequence[Subset]) -> list[np.ndarray]:
        new = {frozenset(s): self.bench.blank() for s in subsets if frozenset(s) not in self.known}

        def fill(task: tuple[frozenset[str], int]) -> None:
            repeat, fold, model = self.folds[task[1]]
            new[task[0]][repeat, fold.held] = fold.predict(model, list(task[0]))

        tasks = [(subset, index) for subset in new for index in range(len(self.folds))]
        parallel_map(fill, tasks, "Fitting subsets")
        self.known |= new
        return [self.known[frozenset(subset)] for subset in subsets]

    def greedy(self) -> list[Subset]:
        """Each step adds the set that raises the micro-AUC most."""
        steps: list[Subset] = [()]
        while remaining := [name for name in self.names if name not in steps[-1]]:
            options = [(*steps[-1], name) for name in remaining]
            aucs = [self.bench.aucs(scores)[0] for scores in self.scores(options)]
            steps.append(options[int(np.argmax(aucs))])
        return steps[1:]

    def costs(self) -> pd.DataFrame:
        seconds: Counter[str] = Counter()
        for _, fold, _ in self.folds:
            seconds.update(fold.extractor.seconds)
        widths = pd.DataFrame(
            [{k: len(v) for k, v in fold.extractor.columns_.items()} for _, fold, _ in self.folds]
        ).mean()
        rows = [(name, round(widths.get(name, 0)), spent) for name, spent in seconds.items()]
        return pd.DataFrame(rows, columns=["name", "columns", "seconds"])


def ablate(
    data: Data,
    recipe: RecipeLike | None = None,
    *,
    features: Features = None,
    plugins: Iterable[PathLike] = (),
    weights: PathLike | None = None,
    folds: int | None = None,
    group_by: GroupBy = "group",
    repeats: int = REPEATS,
    resamples: int = RESAMPLES,
    seed: int | None = None,
    jobs: int | None = None,
) -> Ablation:
    """Score all feature sets together, each alone, each left out, and greedy forward selection."""
    dataset = load_dataset(data)
    resolved = resolve_recipe(
        dataset, recipe, features=features, plugins=plugins, weights=weights, seed=seed
    )
    names = tuple(resolved.features)
    if not names:
        raise MlspError(
            f"The recipe {resolved.name} has no feature sets to ablate. "
            "Name some with --features, or compare whole recipes with --compare."
        )
    with workers(jobs):
        bench = Bench(dataset, folds, group_by, repeats, resolved.seed or 0, resamples)
        subsets = _Subsets(bench, resolved)
        plan = [("all", "all", names), *(("alone", name, (name,)) for name in names)]
        plan += [("without", name, tuple(n for n in names if n != name)) for name in names]
        subsets.scores([subset for _, _, subset in plan])
        plan += [("greedy", f"+ {step[-1]}", step) for step in subsets.greedy()]
        scores = subsets.scores([subset for _, _, subset in plan])
        rows = [(kind, name, found) for (kind, name, _), found in zip(plan, scores, strict=True)]
        best = max(
            (index for index in range(len(plan)) if plan[index][2]),
            key=lambda index: (bench.aucs(scores[index])[0], -len(plan[index][2]), index),
        )
        left_out = {name: found for kind, name, found in rows if kind == "without"}
        return Ablation(
            bench.table(rows, best),
            bench.per_species(scores[0], left_out),
            subsets.costs(),
            replace(resolved.with_features(plan[best][2]), description="The best subset found"),
            dataset,
            {name: bench.frame(found) for kind, name, found in rows if kind in ("all", "alone")},
        )


def compare_recipes(
    data: Data,
    recipes: Sequence[RecipeLike],
    *,
    plugins: Iterable[PathLike] = (),
    weights: PathLike | None = None,
    folds: int | None = None,
    group_by: GroupBy = "group",
    repeats: int = REPEATS,
    resamples: int = RESAMPLES,
    seed: int | None = None,
    jobs: int | None = None,
) -> Ablation:
    """Score whole recipes against the first."""
    dataset, plugins = load_dataset(data), list(plugins)
    resolved = [
        resolve_recipe(dataset, recipe, weights=weights if recipe.weighted() else None, seed=seed)
        for recipe in (load_recipe(recipe, plugins=plugins) for recipe in recipes)
    ]
    if len(resolved) < 2:
        raise MlspError("A comparison needs two or more recipes.")
    if weights and not any(recipe.weighted() for recipe in resolved):
        raise MlspError(f"None of these recipes has an embedding to use {weights} for.")
    names = [recipe.name for recipe in resolved]
    names = [f"{n} ({at + 1})" if names.count(n) > 1 else n for at, n in enumerate(names)]
    with workers(jobs):
        bench = Bench(dataset, folds, group_by, repeats, resolved[0].seed or 0, resamples)
        scores, costs = {}, []
        for name, recipe in zip(names, resolved, strict=True):
            started, scores[name] = time.perf_counter(), bench.blank()
            for repeat, assigned in enumerate(bench.repeats):
                for fold, fixed, _ in extract_folds(recipe, bench.training, assigned):
                    scores[name][repeat, fold.held] = fold.predict(fixed.model)
            costs.append((name, fold.train.width, time.perf_counter() - started))
        best = int(np.argmax([bench.aucs(found)[0] for found in scores.values()]))
        return Ablation(
            bench.table([("recipe", name, found) for name, found in scores.items()], best),
            bench.per_species(scores[names[0]], {name: scores[name] for name in names[1:]}),
            pd.DataFrame(costs, columns=["name", "columns", "seconds"]),
            resolved[best],
            dataset,
            {name: bench.frame(found) for name, found in scores.items()},
        )
