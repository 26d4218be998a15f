"""The base of everything that is chosen by name: plugins, models, front ends, layouts and so on.

A component's annotated class attributes are its parameters. What it learns goes in attributes
whose names end in ``_``, which is what gets saved.
"""

from __future__ import annotations

import functools
import inspect
import os
import sys
import typing
import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import core_schema

from mlsp._plumbing.definitions import helpers_key
from mlsp._plumbing.entry_points import load_entry_points
from mlsp._plumbing.errors import MlspError, suggestion
from mlsp._plumbing.roles import Role

FAMILIES: dict[str, type[Component]] = {}


class Component:
    """Validated parameters, a registry by name, and a description as plain data.

    A class that sets ``family`` starts a registry, which installed packages add to through its
    ``entry_point``. Any class below it that sets ``name`` joins that registry.
    """

    family: ClassVar[str]
    entry_point: ClassVar[str] = ""
    name: ClassVar[str]
    registry: ClassVar[dict[str, Any]]
    _definition: ClassVar[str]

    def __init_subclass__(cls) -> None:
        # mlsp cannot tell when another's code has changed, so each definition of it is new.
        is_ours = cls.__module__.startswith(("mlsp.", "mlsp_features."))
        cls._definition = "" if is_ours else uuid.uuid4().hex
        if "family" in vars(cls):
            cls.registry = {}
            FAMILIES[cls.family] = cls
        if "name" in vars(cls):
            if _origin(cls.registry.get(cls.name, cls)) != _origin(cls):
                raise MlspError(f"There is already a {cls.family} named {cls.name!r}.")
            cls.registry[cls.name] = cls

    def __init__(self, **parameters: Any) -> None:
        self.check_named()
        hints = self.parameter_types()
        for key, value in self.in_own_terms(parameters).items():
            if key not in hints:
                raise self.no_such_parameter(key)
            default = getattr(type(self), key, None)
            if isinstance(default, Component) and isinstance(value, Mapping):
                same = value.get("name", default.name) == default.name
                value = {**default.spec(), **value} if same else value
            try:
                setattr(self, key, _adapter(hints[key]).validate_python(value))
            except ValidationError as error:
                raise MlspError(
                    f"{self.family} {self.name!r}: {key} = {value!r}: {error.errors()[0]['msg']}."
                ) from None
        for key in hints:
            if not hasattr(self, key):
                raise MlspError(f"{self.family} {self.name!r} needs the parameter {key!r}.")
        if fault := self.validate():
            raise MlspError(f"{self.family} {self.name!r}: {fault}.")

    @classmethod
    def in_own_terms(
        cls, changes: Mapping[str, Any], current: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        """The ``current`` parameters with some changed. A subclass may accept other names too."""
        return {**(current or {}), **changes}

    @classmethod
    def no_such_parameter(cls, key: str, *others: str) -> MlspError:
        """The error for a wrong name, which offers the nearest parameters and ``others``."""
        hint = suggestion(key, [*cls.parameter_types(), *others])
        return MlspError(f"{cls.family} {cls.name!r} has no parameter {key!r}. {hint}")

    def validate(self) -> str | None:
        """What is wrong with the parameters taken together, if anything."""
        return None

    def idle_settings(self) -> str | None:
        """Which parameter was set and can do nothing beside the others, if any."""
        return None

    def why_unsaveable(self) -> str | None:
        """Why no file can hold this, if none can."""
        return next(filter(None, (part.why_unsaveable() for part in self._parts())), None)

    def cache_key(self, *only: str) -> str:
        """The class and its parameters, or ``only`` some. No subclass shares its parent's key."""
        if (key := self._derived.get(only)) is not None:
            return str(key)
        parameters = {
            name: value.cache_key() if isinstance(value, Component) else value
            for name, value in self.parameter_values().items()
            # mlsp cannot tell which of an outside class's parameters matter.
            if name in only or not only or not self.is_own_code()
        }
        key = f"{self.code_key()} {parameters!r}"
        if self.is_built_in():  # Another's key also follows the functions that it calls.
            self._derived[only] = key
        return key

    @functools.cached_property
    def _derived(self) -> dict[object, Any]:
        """What follows from the parameters, and would otherwise be worked out for every clip."""
        return {}

    def __setattr__(self, name: str, value: object) -> None:
        if name in self.parameter_types():
            vars(self).pop("_derived", None)
        super().__setattr__(name, value)

    @classmethod
    def code_key(cls) -> str:
        """The part of a cache key that tells this class's code from any other's."""
        if cls.is_own_code():
            return cls.__qualname__
        outside = (kind for kind in cls.__mro__ if vars(kind).get("_definition"))
        return f"{cls.__qualname__}{cls._definition}{[helpers_key(kind) for kind in outside]}"

    @classmethod
    def is_own_code(cls) -> bool:
        """Whether the class comes with mlsp."""
        return not cls._definition

    def is_built_in(self) -> bool:
        """Whether this and all its parts are mlsp's own code, whose results may be kept on disk."""
        if "is_built_in" not in self._derived:
            parts_are = all(part.is_built_in() for part in self._parts())
            self._derived["is_built_in"] = self.is_own_code() and parts_are
        return bool(self._derived["is_built_in"])

    @classmethod
    def check_named(cls) -> None:
        """Refuse a class with no name of its own, which recipes would take for its parent."""
        if "name" not in vars(cls):
            raise MlspError(
                f"The {cls.family} class {cls.__name__} has no name of its own, so give it a "
                f'name, as in name = "{cls.__name__.lower()}".'
            )

    @classmethod
    @functools.cache
    def parameter_types(cls) -> dict[str, Any]:
        """Each parameter's annotation."""
        return {
            key: hint
            for key, hint in typing.get_type_hints(cls, include_extras=True).items()
            if ClassVar not in (hint, typing.get_origin(hint))
            and not (key.startswith("_") or key.endswith("_"))
        }

    @classmethod
    def parameters_for(cls, *roles: Role | type) -> list[str]:
        """The parameters whose annotation is one of these types, or carries one of these roles."""
        return [
            key
            for key, hint in cls.parameter_types().items()
            if any(role is hint or role in getattr(hint, "__metadata__", ()) for role in roles)
        ]

    def parameter_values(self) -> dict[str, Any]:
        """The parameters, defaults included."""
        return {key: getattr(self, key) for key in self.parameter_types()}

    def components(self) -> Iterator[Component]:
        """This component, and all those in its parameters at any depth."""
        yield self
        for part in self._parts():
            yield from part.components()

    def fitted_parts(self) -> list[Component]:
        """The components that do its work: itself, unless it only holds others."""
        return [self]

    def _parts(self) -> list[Component]:
        values = self.parameter_values().values()
        groups = (value if isinstance(value, tuple) else (value,) for value in values)
        return [part for group in groups for part in group if isinstance(part, Component)]

    def files(self) -> list[Path]:
        """The files that the parameters name."""
        roles = Role.FILE, Role.NETWORK
        named = (
            getattr(part, key) for part in self.components() for key in part.parameters_for(*roles)
        )
        return [Path(path) for path in named if path]

    def with_files(self, change: Callable[[str], str]) -> Self:
        """An unfitted copy, with each path in its parameters changed."""

        def changed(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(changed, value))
            return value.with_files(change) if isinstance(value, Component) else value

        paths = self.parameters_for(Role.FILE, Role.NETWORK)
        parameters = {
            key: change(value) if key in paths and value else changed(value)
            for key, value in self.parameter_values().items()
        }
        return type(self)(**parameters)

    @classmethod
    def summary(cls) -> str:
        """The first paragraph of the docstring."""
        return " ".join(inspect.cleandoc(cls.__doc__ or "").split("\n\n")[0].split())

    @classmethod
    def registered(cls) -> dict[str, type[Self]]:
        """Every class of the family, by name."""
        if cls.entry_point:
            load_entry_points(cls.entry_point)
        return cls.registry

    @classmethod
    def lookup(cls, name: str) -> type[Self]:
        """The class registered under a name."""
        if name not in cls.registry and name not in cls.registered():
            raise MlspError(f"Unknown {cls.family} {name!r}. {suggestion(name, cls.registry)}")
        found: type[Self] = cls.registry[name]
        return found

    @classmethod
    def build(cls, spec: Any) -> Self:
        """Make a component from its name, or from a table of its name and parameters."""
        if isinstance(spec, cls):
            return spec
        if isinstance(spec, type) and issubclass(spec, cls):
            return spec()
        if callable(spec):
            raise MlspError(f"A {cls.family} is a name, or of a subclass of mlsp.{cls.__name__}.")
        parameters = dict(spec) if isinstance(spec, Mapping) else {"name": spec}
        name = parameters.pop("name", getattr(cls, "name", None))
        if not isinstance(name, str):
            raise MlspError(f"A {cls.family} needs a name. {suggestion('', cls.registered())}")
        return cls.lookup(name)(**parameters)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(cls.build)

    def spec(self) -> dict[str, Any]:
        """The name and every parameter, as plain data that ``build`` accepts."""
        return {"name": self.name} | {k: _plain(v) for k, v in self.parameter_values().items()}

    def clone(self, **changes: Any) -> Self:
        """An unfitted copy, with some parameters changed."""
        parameters = {key: _unfitted(value) for key, value in self.parameter_values().items()}
        return type(self)(**self.in_own_terms(changes, parameters))

    def __repr__(self) -> str:
        """The class, and the parameters that are not at their defaults."""
        changed = [
            f"{key}={value!r}"
            for key, value in self.parameter_values().items()
            if repr(value) != repr(getattr(type(self), key, ...))
        ]
        return f"{type(self).__name__}({', '.join(changed)})"


def _origin(kind: type) -> tuple[str, str]:
    """Equal for a class that a cell defines again, or whose file is both imported and named."""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return os.path.realpath(file) if file else kind.__module__, kind.__qualname__


def _plain(value: Any) -> Any:
    if isinstance(value, Component):
        return value.spec()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value


def _unfitted(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_unfitted(item) for item in value]
    return value.clone() if isinstance(value, Component) else value


@functools.cache
def _adapter(hint: Any) -> TypeAdapter[Any]:
    return TypeAdapter(hint, config=ConfigDict(allow_inf_nan=False))
