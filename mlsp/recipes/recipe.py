"""A recipe: the front end, feature sets and model, as validated data."""

import copy
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

import mlsp.bags.supervised
import mlsp.bags.unsupervised  # noqa: F401  Importing registers the segmenters.
from mlsp.audio.spectrogram import SampleRate
from mlsp.bags.segmenter import Segmenter
from mlsp.catalog import Plugin, load_plugins
from mlsp.errors import MlspError, suggestion
from mlsp.models import Model
from mlsp.models.base import is_named

TABLE = "table:"
_MOST_GRID_POINTS = 1000
GridMetric = Literal["micro_auc", "macro_auc", "mean_average_precision", "hamming_loss"]


class _Document(BaseModel):
    """The top level of a recipe file."""

    model_config = ConfigDict(extra="forbid")

    description: str = ""
    plugins: list[str] = []
    seed: Annotated[int, Field(ge=0, lt=2**32)] | None = None
    sample_rate: SampleRate | None = None
    segmenter: dict[str, Any] | str | None = None
    features: dict[str, dict[str, Any]] | list[str] = {}
    model: dict[str, Any] | str
    grid: dict[str, Any] = {}
    grid_metric: GridMetric = "micro_auc"
    grid_folds: Annotated[int, Field(ge=2)] = 3


@dataclass(frozen=True)
class Recipe:
    """See docs/recipes.md. ``grid`` maps dotted paths, such as ``model.c``, to values to try.

    ``is_saved`` marks one that mlsp wrote, which runs even if a setting in it does nothing.
    """

    name: str
    model: Model
    features: dict[str, Plugin] = field(default_factory=dict)
    description: str = ""
    plugins: tuple[Path, ...] = ()
    seed: int | None = None
    sample_rate: int | None = None
    segmenter: Segmenter | None = None
    grid: dict[str, list[Any]] = field(default_factory=dict)
    grid_metric: GridMetric = "micro_auc"
    grid_folds: int = 3
    source: Path | None = None
    is_saved: bool = False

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
        load_plugins(document.plugins)
        sets = document.features
        sets = {key: {} for key in sets} if isinstance(sets, list) else sets
        recipe = cls(
            name,
            Model.build(document.model),
            {key: _feature_set(key, parameters) for key, parameters in sets.items()},
            plugins=tuple(map(Path, document.plugins)),
            segmenter=Segmenter.build(document.segmenter) if document.segmenter else None,
            grid=dict(_flattened(document.grid)),
            **document.model_dump(exclude={"model", "features", "plugins", "segmenter", "grid"}),
        )
        recipe._check()
        return recipe

    def spec(self) -> dict[str, Any]:
        """The recipe with every default written out, as ``from_spec`` takes it."""
        return {
            "description": self.description,
            "plugins": [str(path) for path in self.plugins],
            "seed": self.seed,
            "sample_rate": self.sample_rate,
            "grid_metric": self.grid_metric,
            "grid_folds": self.grid_folds,
            "segmenter": self.segmenter and self.segmenter.spec(),
            "features": {
                key: {"plugin": plugin.name}
                | {k: v for k, v in plugin.spec().items() if k != "name"}
                for key, plugin in self.features.items()
            },
            "model": self.model.spec(),
            "grid": self.grid,
        }

    def needs(self) -> set[str]:
        """What the features and the model need of the data."""
        needs = {need for plugin in self.features.values() for need in plugin.needs}
        return needs | {model.reads for model in self.model.walk() if model.reads}

    def weighted(self) -> list[str]:
        """The feature sets that take a pretrained network."""
        return [
            key for key, plugin in self.features.items() if "weights" in plugin.parameter_types()
        ]

    def files(self) -> list[Path]:
        """The files that the recipe is read from, or names."""
        named = [path for plugin in self.features.values() for path in plugin.files()]
        saved = getattr(self.segmenter, "file", None)
        return [Path(path) for path in (self.source, saved, *self.plugins, *named) if path]

    def with_features(self, names: Sequence[str] | Mapping[str, Plugin]) -> "Recipe":
        """The recipe with just these sets. One that no member would see goes to every member."""
        names = [name.strip() for name in names.split(",")] if isinstance(names, str) else names
        if isinstance(names, Mapping):
            features = dict(names)
        else:
            features = {key: self.features.get(key) or _feature_set(key, {}) for key in names}
        unseen = [key for key in features if not self.model.sees(key)]

        def reroute(spec: Any) -> Any:
            if isinstance(spec, list):
                return [reroute(part) for part in spec]
            if not isinstance(spec, dict):
                return spec
            spec = {key: reroute(value) for key, value in spec.items()}
            if spec.get("within") in self.features and spec["within"] not in features:
                spec["within"] = None
            if spec.get("features") is not None:
                spec["features"] = [k for k in features if is_named(k, spec["features"])] + unseen
            return spec

        dropped = tuple(f"features.{key}." for key in self.features if key not in features)
        needs = replace(self, features=features).needs()
        lost_its_bags = "bags" in self.needs() - needs
        dropped += ("segmenter.",) if lost_its_bags else ()
        recipe = replace(
            self,
            features=features,
            segmenter=None if lost_its_bags else self.segmenter,
            model=Model.build(reroute(self.model.spec())),
            grid={
                path: values for path, values in self.grid.items() if not path.startswith(dropped)
            },
        )
        recipe._check()
        return recipe

    def idle_settings(self) -> Iterator[str]:
        """Each setting that can do nothing where it stands."""
        for model in self.model.walk():
            if cause := model.idle_settings():
                yield f"model {model.name!r}: {cause}"
            within = getattr(model, "within", None)
            for name in [*(model.features or ()), *([within] if within else [])]:
                matches = [
                    key for key in self.features if is_named(key, [name]) or is_named(name, [key])
                ]
                if not matches:
                    hint = suggestion(name, self.features).removesuffix(".")
                    yield f"model {model.name!r}: no feature set is named {name!r}. {hint}"

    def candidates(self) -> Iterator[tuple[dict[str, Any], "Recipe"]]:
        """Each point of the grid, and the recipe fixed at it."""
        for values in itertools.product(*self.grid.values()):
            point = dict(zip(self.grid, values, strict=True))
            yield point, self.at(point)

    def at(self, point: Mapping[str, Any]) -> "Recipe":
        """The recipe with these dotted paths set, and no grid."""
        spec: dict[str, Any] = copy.deepcopy(self.spec()) | {"grid": {}, "plugins": []}
        for path, value in point.items():
            node: Any = spec
            *parents, last = path.split(".")
            for step in [*parents, last]:
                valid = map(str, range(len(node))) if isinstance(node, list) else node or ()
                valid = list(valid) if isinstance(node, list | dict) else []
                if step not in valid:
                    raise MlspError(
                        f"grid: {path}: there is no {step!r}. {suggestion(step, valid)}"
                    )
                holder, key = node, int(step) if isinstance(node, list) else step
                node = holder[key]
            holder[key] = value
        fixed = Recipe.from_spec(spec, self.name)
        return replace(fixed, plugins=self.plugins, is_saved=self.is_saved)

    def _check(self) -> None:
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


def _feature_set(key: str, parameters: Mapping[str, Any]) -> Plugin:
    settings = dict(parameters)
    if key.startswith(TABLE):
        settings = {"plugin": "table", "table": key.removeprefix(TABLE)} | settings
    return Plugin.lookup(str(settings.pop("plugin", key)))(**settings)


def _flattened(grid: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """TOML nests ``model.c = [...]`` unless the key is quoted. Both mean the same."""
    for key, values in grid.items():
        if isinstance(values, Mapping):
            yield from _flattened(values, f"{prefix}{key}.")
        elif isinstance(values, list) and values:
            yield prefix + key, values
        else:
            raise MlspError(f"grid: {prefix}{key} must be a list of values to try.")
