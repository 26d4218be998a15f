"""Feature sets, from a recipe's tables or from what ``features=`` was given."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mlsp._plumbing.errors import MlspError
from mlsp.audio.front_ends.base import FrontEnd
from mlsp.plugin.base import Plugin

FeatureChoice = str | Plugin | Sequence[str | Plugin] | Mapping[str, Plugin]


def feature_set(key: str, table: Mapping[str, Any], front_end: FrontEnd | None) -> Plugin:
    """The plugin of one table. It gets the recipe's front end, with any changes of its own."""
    settings = dict(table)
    name = str(settings.pop("plugin", key))
    name = key if key.startswith(f"{name}:") else name
    kind = Plugin.registered().get(name) or Plugin.registered().get(name.partition(":")[0])
    if kind and front_end:
        for parameter in kind.parameters_for(FrontEnd):
            own = settings.get(parameter, {})
            if isinstance(own, Mapping) and own.get("name", front_end.name) == front_end.name:
                changes = {setting: value for setting, value in own.items() if setting != "name"}
                settings[parameter] = front_end.clone(**changes)
    return Plugin.named(name, settings)


def named_sets(
    choice: FeatureChoice, known: Mapping[str, Plugin], front_end: FrontEnd | None
) -> dict[str, Plugin]:
    """Each set by its name. A name means the ``known`` set, if there is one."""
    if isinstance(choice, Mapping):
        return {str(key): _as_plugin(plugin) for key, plugin in choice.items()}
    if isinstance(choice, str):
        choice = [name.strip() for name in choice.split(",") if name.strip()]
    sets: dict[str, Plugin] = {}
    for wanted in choice if isinstance(choice, Iterable) else [choice]:
        if isinstance(wanted, str):
            plugin = known.get(wanted) or feature_set(wanted, {}, front_end)
            if wanted not in sets or sets[wanted].cache_key() != plugin.cache_key():
                sets[_free_name(wanted, sets)] = plugin
        else:
            plugin = _as_plugin(wanted)
            sets[_free_name(plugin.name, sets)] = plugin
    return sets


def shared_front_end(plugins: Iterable[Plugin]) -> FrontEnd | None:
    """The front end of all the plugins that have one, unless they differ."""
    found = [getattr(plugin, key) for plugin in plugins for key in plugin.parameters_for(FrontEnd)]
    return found[0] if len({front_end.cache_key() for front_end in found}) == 1 else None


def leading_plugins(model: Any) -> tuple[list[Plugin], Any]:
    """A scikit-learn pipeline that starts with plugins, as those and the rest of it."""
    steps = getattr(model, "steps", [])
    if len(steps) < 2:
        return [], model
    first = steps[0][1]
    parts = [part for _, part in getattr(first, "transformer_list", [("", first)])]
    if not any(isinstance(part, Plugin) for part in parts):
        return [], model
    if getattr(first, "transformer_weights", None) or not all(isinstance(p, Plugin) for p in parts):
        raise MlspError("The union that starts the pipeline must be of plain plugins alone.")
    return parts, model[1:] if len(steps) > 2 else steps[1][1]


def _as_plugin(given: Any) -> Plugin:
    if isinstance(given, type) and issubclass(given, Plugin):
        return given()
    if not isinstance(given, Plugin):
        raise MlspError(f"features takes names and plugins, not {type(given).__name__}.")
    return given


def _free_name(name: str, taken: Mapping[str, Plugin]) -> str:
    options = (name, *(f"{name}-{number}" for number in range(2, len(taken) + 2)))
    return next(option for option in options if option not in taken)
