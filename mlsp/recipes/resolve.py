"""Fitting a recipe to what a data set holds."""

import logging
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.files import PathLike, path_list
from mlsp._plumbing.plugin_files import classes_from, files_defining
from mlsp.bags.supervised import DEFAULT_SEGMENTER, PixelForest
from mlsp.data.dataset import Dataset, analysis_rate
from mlsp.data.load import Data, layout_of, load_dataset
from mlsp.models.base import Model
from mlsp.networks.user import NetworkUser
from mlsp.plugin.base import Plugin
from mlsp.plugin.unlabelled import Unlabelled
from mlsp.recipes.feature_sets import FeatureChoice, leading_plugins, named_sets
from mlsp.recipes.files import RecipeLike, load_recipe
from mlsp.recipes.recipe import Recipe
from mlsp.scoring.metrics.base import DEFAULT_METRIC, Metric, chosen_metric

log = logging.getLogger("mlsp")

Features = FeatureChoice | None
_OPTIONAL = {"site": "no sites", "site-table": "no sites.csv", "position": "no positions"}


def load_and_resolve(
    data: Data, recipe: RecipeLike | None, *, plugins: Iterable[PathLike], **choices: Any
) -> tuple[Dataset, Recipe]:
    """The door of every function that trains: its keywords become a data set and one recipe."""
    files = path_list(plugins)
    dataset = load_dataset(data, plugins=plugin_files_of(recipe, files))
    return dataset, resolve_recipe(dataset, recipe, plugins=files, **choices)


def plugin_files_of(recipe: RecipeLike | None, plugins: Iterable[PathLike]) -> tuple[Path, ...]:
    """Those named, and those that a recipe names, of which one may define the data's layout."""
    if hasattr(recipe, "fit"):
        raise MlspError("That is a model, not a recipe. Give it by name, as model=.")
    return load_recipe(recipe, plugins=plugins).plugins if recipe else tuple(path_list(plugins))


def resolve_recipe(
    dataset: Dataset,
    recipe: RecipeLike | None = None,
    *,
    model: Any = None,
    features: Features = None,
    plugins: Iterable[PathLike] = (),
    weights: PathLike | None = None,
    metric: str | Metric | None = None,
    seed: int | None = None,
) -> Recipe:
    """The recipe to run on a data set, with nothing left to decide.

    With no recipe, the default for what the data holds is taken. Site features are left out of
    data that has no sites. ``weights`` goes to every plugin that takes a network, and
    ``metric`` to any grid.
    """
    labels = dataset.all_labels()
    if not labels.any(axis=None):
        raise MlspError(f"{dataset.path}: no recording is labelled with a species.")
    if seed is not None and not 0 <= seed < 2**32:
        raise MlspError(f"The seed must be from 0 to {2**32 - 1}, not {seed}.")
    holds = dataset.holds()
    chosen = _as_asked(holds, recipe, model, features, plugins, bool(weights))
    for file, names in unused_plugins(chosen).items():
        log.warning("The plugins of %s are not used. Name %s in --features.", file, some(names))
    sets = _with_network(chosen, weights) if weights else chosen.features
    sets = _available(_for_data(sets, dataset), holds)
    if chosen.features and not sets and not any(part.reads for part in chosen.model.walk()):
        raise MlspError(f"{dataset.path} holds nothing for the features {some(chosen.features)}.")
    chosen = _with_segmenter(chosen.with_features(sets), dataset, holds)
    uses_audio = chosen.segmenter or "audio" in chosen.needs()
    if chosen.sample_rate and not uses_audio and not features:
        log.warning("sample_rate does nothing, as the recipe %s reads no audio here.", chosen.name)
    rate = chosen.sample_rate or analysis_rate(dataset.items_of(labels.index))
    chosen = _with_options(chosen, dataset, bool(uses_audio))
    if chosen.grid:
        named = chosen_metric(metric, chosen.grid_metric, layout_of(dataset).metric)
        chosen = replace(chosen, grid_metric=named.name)
    return replace(
        chosen,
        plugins=_plugin_files(chosen),
        sample_rate=rate if uses_audio else None,
        seed=next(value for value in (seed, chosen.seed, 0) if value is not None),
    )


def _with_options(recipe: Recipe, dataset: Dataset, uses_audio: bool) -> Recipe:
    """The recipe with only those of its optional tables that the data gives work to."""
    needs = recipe.needs()
    is_whole = "tables" in needs or (  # These describe whole recordings, and cannot be cut.
        "bags" in needs and any(item.bag or item.mask for item in dataset.items)
    )
    if is_whole or not uses_audio:
        recipe = recipe.without("long_recordings")
    elif dataset.soundscapes and not recipe.long_recordings:
        recipe = replace(recipe, long_recordings=load_recipe("soundscapes").long_recordings)
    has_windows = any(item.clip and item.clip.end is not None for item in dataset.items)
    if recipe.smoothing and not (has_windows or dataset.soundscapes):
        log.warning("The [smoothing] does nothing, as the data has no windows of longer files.")
        recipe = recipe.without("smoothing")
    if recipe.pseudo_labels and not Unlabelled(dataset).items:
        log.warning("The [pseudo_labels] do nothing, as the data has no unlabelled recordings.")
        recipe = recipe.without("pseudo_labels")
    return recipe


def _as_asked(
    holds: set[str],
    recipe: RecipeLike | None,
    model: Any,
    features: Features,
    plugins: Iterable[PathLike],
    has_network: bool,
) -> Recipe:
    """The recipe, with the caller's features and model in place of its own."""
    leading, model = leading_plugins(model)
    if leading and features:
        raise MlspError("The pipeline starts with plugins, so give no other features.")
    features = leading or features
    default = _default(holds, bool(features), model is not None, has_network)
    chosen = load_recipe(recipe or default, plugins=plugins)
    log.info("Recipe: %s%s", chosen.name, "" if recipe else " (the default for this data)")
    sets = named_sets(features, chosen.features, chosen.front_end) if features else {}
    if model is not None:
        built = Model.build(model)
        if chosen.record and repr(built) != repr(chosen.model):
            log.warning("%s was made with another model: %r.", chosen.path, chosen.model)
        name = chosen.name if chosen.record else f"{chosen.name}-{built.name}"
        chosen = replace(chosen, name=name, features=sets or chosen.features).with_model(built)
        if not (chosen.features or any(part.reads for part in built.walk())) and built.sees("*"):
            raise MlspError(f"The recipe {chosen.name} has no features for a model. Name some.")
    _refuse_idle_settings(chosen, sets)
    for part in chosen.model.walk():
        part.check_runnable()
    return chosen.with_features(sets) if sets else chosen


def _refuse_idle_settings(recipe: Recipe, features: dict[str, Plugin]) -> None:
    """Judged with every set that the recipe or the caller names, and at every value of the grid."""
    if features:
        recipe = replace(recipe, features=recipe.features | features)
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
    if recipe.front_end and not recipe.uses_front_end():
        if any(path.startswith("front_end") for path in recipe.grid):
            causes.append("the grid varies a front end that no feature set uses")
        elif not recipe.is_saved:
            log.warning("The [front_end] does nothing, as no feature set looks at it.")
    for cause in causes:
        message = f"{recipe.path or recipe.name}: a setting does nothing: {cause}"
        message += "" if message.endswith("?") else "."
        if not recipe.is_saved:
            raise MlspError(message)
        log.warning("%s", message)
    has_grid_settings = (
        recipe.grid_metric not in (None, DEFAULT_METRIC) or recipe.grid_folds != Recipe.grid_folds
    )
    if has_grid_settings and not recipe.grid and not recipe.is_saved:
        log.warning("grid_metric and grid_folds do nothing, as %s has no [grid].", recipe.name)


def unused_plugins(recipe: Recipe) -> dict[Path, list[str]]:
    """The names in each of its files that has plugins, none of which it uses."""
    used = files_defining(recipe.parts())
    names = {
        file: [kind.name for kind in classes_from(file) if issubclass(kind, Plugin)]
        for file in recipe.plugins
    }
    return {file: own for file, own in names.items() if own and file.resolve() not in used}


def _plugin_files(recipe: Recipe) -> tuple[Path, ...]:
    """Those that were named, and those that an object's class came from."""
    named = {file.resolve() for file in recipe.plugins}
    return (
        *recipe.plugins,
        *(file for file in files_defining(recipe.parts()) if file not in named),
    )


def _default(holds: set[str], has_features: bool, has_model: bool, has_network: bool) -> str:
    if "audio" in holds:
        name = "soundscapes" if "soundscapes" in holds else "audio"
        return f"{name}-embedding" if has_network else name
    if "bags" in holds and not has_features:
        return "baseline" if has_model else "bags"  # The default for bags has no features to lend.
    return "tables"


def _for_data(sets: dict[str, Plugin], dataset: Dataset) -> dict[str, Plugin]:
    found = (plugin.for_data(key, dataset) for key, plugin in sets.items())
    return {key: plugin for expanded in found for key, plugin in expanded.items()}


def _with_network(recipe: Recipe, weights: PathLike) -> dict[str, Plugin]:
    if not recipe.takes_network():
        sets = some(recipe.features) or "no features"
        raise MlspError(f"This run has {sets}, and no embedding to use {weights} for.")
    return {
        key: plugin.with_weights(weights) if isinstance(plugin, NetworkUser) else plugin
        for key, plugin in recipe.features.items()
    }


def _available(sets: dict[str, Plugin], holds: set[str]) -> dict[str, Plugin]:
    for need, lack in _OPTIONAL.items():
        left_out = [
            key for key, plugin in sets.items() if need in plugin.needs and need not in holds
        ]
        if left_out:
            kind = "features" if need == "position" else "site features"
            log.warning(
                "The data has %s, so these %s are left out: %s.", lack, kind, some(left_out)
            )
        sets = {key: plugin for key, plugin in sets.items() if key not in left_out}
    return sets


def _with_segmenter(recipe: Recipe, dataset: Dataset, holds: set[str]) -> Recipe:
    """Stored bags are used unless the recipe names a segmenter and there is audio for it."""
    needs = recipe.needs()
    for need, met_by in (("audio", {"audio"}), ("bags", {"audio", "bags"})):
        if need in needs and not holds & met_by:
            tables = [f"table:{name}" for name in dataset.table_names]
            users = [key for key, plugin in recipe.features.items() if need in plugin.needs]
            raise MlspError(
                f"{dataset.path} has no {' or '.join(sorted(met_by))}, which the recipe "
                f"{recipe.name} needs for {some(users or [recipe.model.name])}."
                + (f" Its own tables are these features: {some(tables)}." if tables else "")
            )
    if "bags" in needs and "audio" in holds and (recipe.segmenter or "bags" not in holds):
        segmenter = recipe.segmenter or DEFAULT_SEGMENTER
        if isinstance(segmenter, PixelForest) and not any(item.mask for item in dataset.labelled):
            log.info("The data has no painted masks, so the shipped segmenter is used.")
        return replace(recipe, segmenter=segmenter)
    if "bags" in needs and recipe.segmenter:
        log.warning("The data has no audio to segment, so its stored bags are used.")
    return replace(recipe, segmenter=None).without_grid_of("segmenter")
