"""Fitting a recipe to what a data set holds."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from mlsp.bags.supervised import ContestPixelForest, PixelForest
from mlsp.catalog import Plugin, plugin_file
from mlsp.data.dataset import Dataset, analysis_rate
from mlsp.data.feature_tables import own_tables
from mlsp.errors import MlspError, some, suggestion
from mlsp.files import PathLike
from mlsp.recipes.recipe import TABLE, Recipe
from mlsp.recipes.store import RecipeLike, load_recipe

log = logging.getLogger("mlsp")

Features = Sequence[str] | str | None
# The contest's segmenter. It is trained again in every fold, so it learns from fewer pixels.
DEFAULT_SEGMENTER = ContestPixelForest(max_examples=30_000)
_OPTIONAL = {"site": "no sites", "site-table": "no sites.csv"}


def resolve_recipe(
    dataset: Dataset,
    recipe: RecipeLike | None = None,
    *,
    features: Features = None,
    plugins: Iterable[PathLike] = (),
    weights: PathLike | None = None,
    seed: int | None = None,
) -> Recipe:
    """The recipe to run on a data set, with nothing left to decide.

    With no recipe, the default for what the data holds is taken. Site features are left out of
    data that has no sites. ``weights`` goes to every plugin that has such a parameter.
    """
    labels = dataset.all_labels()
    if not labels.any(axis=None):
        raise MlspError(f"{dataset.path}: no recording is labelled with a species.")
    if seed is not None and not 0 <= seed < 2**32:
        raise MlspError(f"The seed must be from 0 to {2**32 - 1}, not {seed}.")
    holds = dataset.holds()
    if isinstance(features, str):
        features = [name.strip() for name in features.split(",") if name.strip()]
    chosen = load_recipe(recipe or _default(holds, bool(features), bool(weights)), plugins=plugins)
    log.info("Recipe: %s%s", chosen.name, "" if recipe else " (the default for this data)")
    _refuse_idle_settings(chosen, features)
    if features:
        chosen = chosen.with_features(features)
    _warn_of_unused_plugins(chosen)
    sets = _available(_with_tables(chosen.features, dataset), holds)
    if weights:
        takers = chosen.weighted()
        if not takers:
            raise MlspError(f"The recipe {chosen.name} has no embedding to use {weights} for.")
        sets |= {key: sets[key].clone(weights=str(weights)) for key in takers}
    if chosen.features and not sets and not any(model.reads for model in chosen.model.walk()):
        raise MlspError(f"{dataset.path} holds nothing for the features {some(chosen.features)}.")
    chosen = _with_segmenter(chosen.with_features(sets), dataset, holds)
    uses_audio = chosen.segmenter or "audio" in chosen.needs()
    if chosen.sample_rate and not uses_audio and not features:
        log.warning("sample_rate does nothing, as the recipe %s reads no audio here.", chosen.name)
    rate = chosen.sample_rate or analysis_rate(dataset.items_of(labels.index))
    return replace(
        chosen,
        sample_rate=rate if uses_audio else None,
        seed=next(value for value in (seed, chosen.seed, 0) if value is not None),
    )


def _refuse_idle_settings(recipe: Recipe, features: Features) -> None:
    """Judged with every set that the recipe or the caller names, and at every value of the grid."""
    if features:
        added = recipe.with_features(features).features
        recipe = replace(recipe, features=recipe.features | added)
    causes = list(recipe.idle_settings())
    if recipe.grid and not features:
        by_point = Counter(
            c for _, fixed in recipe.candidates() for c in set(fixed.idle_settings())
        )
        points = math.prod(map(len, recipe.grid.values()))
        # At one point a setting may have its default, and so not show as idle.
        causes = [cause for cause, count in by_point.items() if count >= max(points - 1, 1)]
    if recipe.segmenter and "bags" not in recipe.needs():
        if any(path.startswith("segmenter.") for path in recipe.grid):
            causes.append("the grid varies a segmenter that no feature set or model uses")
        else:
            log.warning("The [segmenter] does nothing, as no feature set or model needs bags.")
    for cause in causes:
        message = f"{recipe.source or recipe.name}: a setting does nothing: {cause}"
        message += "" if message.endswith("?") else "."
        if not recipe.is_saved:
            raise MlspError(message)
        log.warning("%s", message)
    if not recipe.grid and (recipe.grid_metric, recipe.grid_folds) != (
        Recipe.grid_metric,
        Recipe.grid_folds,
    ):
        log.warning("grid_metric and grid_folds do nothing, as %s has no [grid].", recipe.name)


def _warn_of_unused_plugins(recipe: Recipe) -> None:
    used = {
        plugin_file(base) for plugin in recipe.features.values() for base in type(plugin).__mro__
    }
    for file in recipe.plugins:
        names = [
            name for name, kind in Plugin.registry.items() if plugin_file(kind) == file.resolve()
        ]
        if names and file.resolve() not in used:
            log.warning("The plugins of %s are not used. Name %s in --features.", file, some(names))


def _default(holds: set[str], named_features: bool, weights: bool) -> str:
    if "audio" in holds:
        return "audio-embedding" if weights and not named_features else "audio"
    return "bags" if "bags" in holds and not named_features else "tables"


def _with_tables(sets: dict[str, Plugin], dataset: Dataset) -> dict[str, Plugin]:
    expanded: dict[str, Plugin] = {}
    for key, plugin in sets.items():
        table = getattr(plugin, "table", None) if "tables" in plugin.needs else None
        if table == "*":
            expanded |= {TABLE + name: plugin.clone(table=name) for name in own_tables(dataset)}
        elif table is not None and table not in dataset.table_names:
            hint = suggestion(table, dataset.table_names)
            raise MlspError(f"{dataset.path} has no table named {table!r}. {hint}")
        else:
            expanded[key] = plugin
    return expanded


def _available(sets: dict[str, Plugin], holds: set[str]) -> dict[str, Plugin]:
    for need, lack in _OPTIONAL.items():
        left_out = [
            key for key, plugin in sets.items() if need in plugin.needs and need not in holds
        ]
        if left_out:
            log.warning(
                "The data has %s, so these site features are left out: %s.", lack, some(left_out)
            )
        sets = {key: plugin for key, plugin in sets.items() if key not in left_out}
    return sets


def _with_segmenter(recipe: Recipe, dataset: Dataset, holds: set[str]) -> Recipe:
    """Stored bags are used unless the recipe names a segmenter and there is audio for it."""
    needs = recipe.needs()
    for need, met_by in (("audio", {"audio"}), ("bags", {"audio", "bags"})):
        if need in needs and not holds & met_by:
            users = [key for key, plugin in recipe.features.items() if need in plugin.needs]
            raise MlspError(
                f"{dataset.path} has no {' or '.join(sorted(met_by))}, which the recipe "
                f"{recipe.name} needs for {some(users or [recipe.model.name])}."
            )
    if "bags" in needs and "audio" in holds and (recipe.segmenter or "bags" not in holds):
        segmenter = recipe.segmenter or DEFAULT_SEGMENTER
        if isinstance(segmenter, PixelForest) and not any(item.mask for item in dataset.labelled):
            log.info("The data has no painted masks, so the shipped segmenter is used.")
        return replace(recipe, segmenter=segmenter)
    if "bags" in needs and recipe.segmenter:
        log.warning("The data has no audio to segment, so its stored bags are used.")
    grid = {
        path: values for path, values in recipe.grid.items() if not path.startswith("segmenter.")
    }
    return replace(recipe, segmenter=None, grid=grid)
