"""A recipe: the front end, feature sets and model, as validated data."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

import mlsp.bags.supervised
import mlsp.bags.unsupervised  # noqa: F401  Importing registers the segmenters.
from mlsp._plumbing.component import Component
from mlsp._plumbing.errors import MlspError, suggestion
from mlsp._plumbing.plugin_files import load_plugin_files
from mlsp._plumbing.roles import Role
from mlsp.audio.front_ends.base import FrontEnd
from mlsp.audio.spectrogram import SampleRate
from mlsp.bags.segmenter import Segmenter
from mlsp.models.base import Model
from mlsp.plugin.base import Plugin
from mlsp.plugin.inputs import is_named
from mlsp.recipes import dotted
from mlsp.recipes.feature_sets import FeatureChoice, feature_set, named_sets, shared_front_end
from mlsp.recipes.long_recordings import LongRecordings
from mlsp.recipes.pseudo_labels import PseudoLabels
from mlsp.recipes.smoothing import Smoothing
from mlsp.scoring.metrics.base import DEFAULT_METRIC, Metric

_MOST_GRID_POINTS = 1000


class _Document(BaseModel):
    """The top level of a recipe file."""

    model_config = ConfigDict(extra="forbid")

    description: str = ""
    plugins: list[str] = []
    seed: Annotated[int, Field(ge=0, lt=2**32)] | None = None
    sample_rate: SampleRate | None = None
    front_end: Any = None
    segmenter: Any = None
    long_recordings: Any = None
    pseudo_labels: Any = None
    smoothing: Any = None
    features: dict[str, dict[str, Any]] | list[str] = {}
    model: Any
    grid: dict[str, Any] = {}
    grid_metric: str | None = None
    grid_folds: Annotated[int, Field(ge=2)] = 3


@dataclass(frozen=True)
class Recipe:
    """Feature sets and a model. Get one from ``load_recipe``, or from ``Recipe.from_spec``.

    docs/recipes.md describes each part.

    Parameters
    ----------
    name, description : str
        What it is called, and what it is.
    model : Model
        The classifier.
    features : dict
        Each feature set's plugin, by the name of the set.
    plugins : tuple of pathlib.Path
        The Python files that define any of its parts.
    seed : int, optional
        For anything random. By default, 0.
    sample_rate : int, optional
        The rate of analysis in Hz. By default, the data's.
    front_end : FrontEnd, optional
        What feature sets look at, unless they name their own.
    segmenter : optional
        What finds the segments of bags.
    long_recordings : optional
        How to learn from windows of long recordings. By default, each is one clip.
    pseudo_labels, smoothing : optional
        Whether to learn from unlabelled audio, and to average the scores of neighbouring windows.
    grid : dict
        Values to try, by dotted paths such as ``model.c``.
    grid_metric : str, optional
        The metric that chooses among them. By default, the layout's, or else micro-AUC.
    grid_folds : int
        The folds that they are tried in.
    path : pathlib.Path, optional
        The file that it was read from.
    is_saved : bool
        Whether mlsp wrote that file, which then runs even if a setting in it does nothing.

    Examples
    --------
    >>> spec = {"features": ["texture"], "model": {"name": "lightgbm", "num_leaves": 4}}
    >>> mlsp.Recipe.from_spec(spec).model
    LightGBM(leaves=4)
    """

    name: str
    model: Model
    features: dict[str, Plugin] = field(default_factory=dict)
    description: str = ""
    plugins: tuple[Path, ...] = ()
    seed: int | None = None
    sample_rate: int | None = None
    front_end: FrontEnd | None = None
    segmenter: Segmenter | None = None
    grid: dict[str, list[Any]] = field(default_factory=dict)
    grid_metric: str | None = None
    grid_folds: int = 3
    path: Path | None = None
    is_saved: bool = False
    long_recordings: LongRecordings | None = None
    pseudo_labels: PseudoLabels | None = None
    smoothing: Smoothing | None = None

    @classmethod
    def from_spec(cls, spec: Mapping[str, Any], name: str = "custom") -> "Recipe":
        """Validate the content of a recipe file, loading any plugin files that it names."""
        try:
            document = _Document.model_validate(spec)
        except ValidationError as error:
            fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
            key = str(fault["loc"][0]) if fault["loc"] else "recipe"
            if fault["type"] == "extra_forbidden":
                hint = suggestion(key, _Document.model_fields)
                raise MlspError(f"A recipe has no key {key!r}. {hint}") from None
            raise MlspError(f"{key}: {fault['msg']}.") from None
        load_plugin_files(document.plugins)
        front_end = FrontEnd.build(document.front_end) if document.front_end else None
        sets = document.features
        sets = {key: {} for key in sets} if isinstance(sets, list) else sets
        recipe = cls(
            name,
            Model.build(document.model),
            {key: feature_set(key, parameters, front_end) for key, parameters in sets.items()},
            plugins=tuple(map(Path, document.plugins)),
            front_end=front_end,
            segmenter=Segmenter.build(document.segmenter) if document.segmenter else None,
            long_recordings=_option(LongRecordings, document.long_recordings),
            pseudo_labels=_option(PseudoLabels, document.pseudo_labels),
            smoothing=_option(Smoothing, document.smoothing),
            grid=dict(dotted.flattened(document.grid)),
            **document.model_dump(
                include={"description", "seed", "sample_rate", "grid_metric", "grid_folds"}
            ),
        )
        recipe._check()
        return recipe

    def spec(self) -> dict[str, Any]:
        """The recipe with every default written out, as ``from_spec`` takes it."""
        front_end = self.front_end or shared_front_end(self.features.values())
        return {
            "description": self.description,
            "plugins": [str(path) for path in self.plugins],
            "seed": self.seed,
            "sample_rate": self.sample_rate,
            "grid_metric": self.grid_metric or DEFAULT_METRIC,
            "grid_folds": self.grid_folds,
            "front_end": front_end and front_end.spec(),
            "segmenter": self.segmenter and self.segmenter.spec(),
            "long_recordings": self.long_recordings and self.long_recordings.spec(),
            "pseudo_labels": self.pseudo_labels and self.pseudo_labels.spec(),
            "smoothing": self.smoothing and self.smoothing.spec(),
            "features": {
                key: _set_spec(plugin, front_end) for key, plugin in self.features.items()
            },
            "model": self.model.spec(),
            "grid": self.grid,
        }

    @property
    def record(self) -> Path | None:
        """The submission's record that it was read from, if it was."""
        return self.path if self.path and self.path.suffix.lower() == ".json" else None

    def needs(self) -> set[str]:
        """What the features and the model need of the data."""
        needs = {need for plugin in self.features.values() for need in plugin.needs}
        return needs | {model.reads for model in self.model.walk() if model.reads}

    def parts(self) -> list[Component]:
        """The plugins, any segmenter, and the model."""
        return [*self.features.values(), *([self.segmenter] if self.segmenter else []), self.model]

    def takes_network(self) -> bool:
        """Whether any feature set takes a pretrained network."""
        return any(plugin.parameters_for(Role.NETWORK) for plugin in self.features.values())

    def uses_front_end(self) -> bool:
        """Whether any feature set looks at the recipe's front end."""
        front_end = self.front_end or shared_front_end(self.features.values())
        return any(_inherited(plugin, front_end) for plugin in self.features.values())

    def features_key(self) -> str:
        """Equal for recipes that differ only in their model or smoothing."""
        sets = {key: plugin.cache_key() for key, plugin in self.features.items()}
        teacher = self.pseudo_labels and self.model  # It chooses the rows to learn from.
        parts = self.segmenter, self.long_recordings, self.pseudo_labels, teacher
        others = [part and part.cache_key() for part in parts]
        return repr((self.sample_rate, self.seed, others, sets))

    def files(self) -> list[Path]:
        """The files that the recipe is read from, or names."""
        named = [path for part in self.parts() for path in part.files()]
        return [*([self.path] if self.path else []), *self.plugins, *named]

    def with_files(self, change: Callable[[str], str]) -> "Recipe":
        """The recipe with the path in each parameter changed, also in the grid."""

        def at_changed(path: str, value: Any) -> Any:
            fixed = self.at({path: value})
            before = dotted.get(fixed.spec(), path)
            after = dotted.get(fixed.with_files(change).spec(), path)
            return after if isinstance(value, str | dict) and after != before else value

        return replace(
            self,
            features={key: plugin.with_files(change) for key, plugin in self.features.items()},
            model=self.model.with_files(change),
            front_end=self.front_end and self.front_end.with_files(change),
            segmenter=self.segmenter and self.segmenter.with_files(change),
            grid={
                path: [at_changed(path, v) for v in values] for path, values in self.grid.items()
            },
        )

    def with_features(self, choice: FeatureChoice) -> "Recipe":
        """The recipe with just these sets. One that no member would see goes to every member."""
        features = named_sets(choice, self.features, self.front_end)
        dropped = self.features.keys() - features.keys()
        unseen = [key for key in features if not self.model.sees(key)]

        def rerouted(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(rerouted, value))
            if not isinstance(value, Model):
                return value
            changes = {key: rerouted(part) for key, part in value.parameter_values().items()}
            for key in value.parameters_for(Role.FEATURE_SET):
                changes[key] = None if changes[key] in dropped else changes[key]
            for key in value.parameters_for(Role.FEATURE_SETS):
                changes[key] = [name for name in features if is_named(name, changes[key])]
            if value.features is not None:
                changes["features"] = [k for k in features if is_named(k, value.features)] + unseen
            return value.clone(**changes)

        return self._changed(features=features, model=rerouted(self.model))

    def with_model(self, model: Model) -> "Recipe":
        """The recipe with another model, and without the sets that this one would not see."""
        features = {key: plugin for key, plugin in self.features.items() if model.sees(key)}
        return self.without_grid_of("model")._changed(features=features, model=model)

    def without(self, option: str) -> "Recipe":
        """The recipe with one of its tables, such as ``smoothing``, turned off."""
        turned_off: dict[str, Any] = {option: None}
        return replace(self, **turned_off).without_grid_of(option)

    def without_grid_of(self, *parts: str) -> "Recipe":
        """The recipe without the grid's paths into these parts."""
        starts = tuple(f"{part}." for part in parts)
        grid = {path: v for path, v in self.grid.items() if not f"{path}.".startswith(starts)}
        return replace(self, grid=grid)

    def idle_settings(self) -> Iterator[str]:
        """Each setting that can do nothing where it stands."""
        for model in self.model.walk():
            if cause := model.idle_settings():
                yield f"model {model.name!r}: {cause}"
            named = [("features", name) for name in model.features or ()]
            named += [(key, getattr(model, key)) for key in model.parameters_for(Role.FEATURE_SET)]
            for setting in model.parameters_for(Role.FEATURE_SETS):
                named += [(setting, name) for name in getattr(model, setting)]
            for setting, name in named:
                if name and not any(
                    is_named(key, [name]) or is_named(name, [key]) for key in self.features
                ):
                    hint = suggestion(name, self.features).removesuffix(".")
                    where = f"model {model.name!r}, {setting}"
                    yield f"{where}: no feature set is named {name!r}. {hint}"

    def candidates(self) -> Iterator[tuple[dict[str, Any], "Recipe"]]:
        """Each point of the grid, and the recipe fixed at it."""
        for values in itertools.product(*self.grid.values()):
            point = dict(zip(self.grid, values, strict=True))
            yield point, self.at(point)

    def at(self, point: Mapping[str, Any]) -> "Recipe":
        """The recipe with these dotted paths set, and no grid."""
        spec: dict[str, Any] = self.spec() | {"grid": {}, "plugins": []}
        for path, value in point.items():
            spec = dotted.with_value(spec, path, value)
        fixed = Recipe.from_spec(spec, self.name)
        return replace(fixed, plugins=self.plugins, is_saved=self.is_saved)

    def _changed(self, *, features: dict[str, Plugin], model: Model) -> "Recipe":
        """With new sets and model, and without what only the old ones used."""
        recipe = replace(self, features=features, model=model)
        lost = [f"features.{key}" for key in self.features if key not in features]
        if "bags" in self.needs() - recipe.needs():
            recipe = replace(recipe, segmenter=None)
            lost.append("segmenter")
        if self.uses_front_end() and not recipe.uses_front_end():
            lost.append("front_end")
        recipe = recipe.without_grid_of(*lost)
        recipe._check()
        return recipe

    def _check(self) -> None:
        Metric.lookup(self.grid_metric or DEFAULT_METRIC)
        for model in self.model.walk():
            for name in model.features or ():
                known = is_named(name, self.features) or "*" in name or name in self.features
                if not known:
                    hint = suggestion(name, self.features)
                    raise MlspError(
                        f"model {model.name!r}: no feature set is named {name!r}. {hint}"
                    )
        for name in self.features:
            if not self.model.sees(name):
                raise MlspError(
                    f"The model {self.model.name!r} does not use the features {name!r}."
                )
        if math.prod(map(len, self.grid.values())) > _MOST_GRID_POINTS:
            raise MlspError(
                f"The grid has more than {_MOST_GRID_POINTS} points, which is the limit."
            )
        for path, values in self.grid.items():
            for value in values:
                self.at({path: value})


def _option[Option: Component](kind: type[Option], table: Any) -> Option | None:
    """An empty table, or true, turns it on."""
    if table is True or isinstance(table, Mapping):
        table = {"name": kind.name, **({} if table is True else table)}
    return kind.build(table) if table else None


def _inherited(plugin: Plugin, front_end: FrontEnd | None) -> list[str]:
    """The plugin's parameters that hold the recipe's front end, perhaps with some changes."""
    return [
        key
        for key in plugin.parameters_for(FrontEnd)
        if type(getattr(plugin, key)) is type(front_end)
    ]


def _set_spec(plugin: Plugin, front_end: FrontEnd | None) -> dict[str, Any]:
    """Of the recipe's front end it has only its own changes, so that a grid moves the rest."""
    spec = plugin.spec()
    shared = front_end.spec() if front_end else {}
    for key in _inherited(plugin, front_end):
        if changes := {
            name: value for name, value in spec.pop(key).items() if value != shared[name]
        }:
            spec[key] = changes
    return {"plugin": spec.pop("name")} | spec
