"""The base of everything that a recipe can name: plugins, segmenters and models.

A component's annotated class attributes are its parameters. What it learns goes in attributes
whose names end in ``_``, which is what gets saved.
"""

import functools
import inspect
import typing
import uuid
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import core_schema

from mlsp.errors import MlspError, suggestion

FAMILIES: dict[str, type["Component"]] = {}


class Component:
    """Validated parameters, a registry by name, and a description as plain data."""

    family: ClassVar[str]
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
            # A notebook cell that is run again redefines its own class, which is no duplicate.
            known = cls.registry.get(cls.name, cls)
            if (known.__module__, known.__qualname__) != (cls.__module__, cls.__qualname__):
                raise MlspError(f"There is already a {cls.family} named {cls.name!r}.")
            cls.registry[cls.name] = cls

    def __init__(self, **parameters: Any) -> None:
        self.check_named()
        hints = self.parameter_types()
        for key, value in parameters.items():
            if key not in hints:
                raise MlspError(
                    f"{self.family} {self.name!r} has no parameter {key!r}. "
                    + suggestion(key, hints)
                )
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

    def validate(self) -> str | None:
        """What is wrong with the parameters taken together, if anything."""
        return None

    def idle_settings(self) -> str | None:
        """Which parameter was set and can do nothing beside the others, if any."""
        return None

    def cache_key(self) -> str:
        """The class and the parameters. A subclass never shares its parent's key."""
        parameters = {
            key: value.cache_key() if isinstance(value, Component) else value
            for key, value in self.get_params().items()
        }
        return f"{self.code_key()} {parameters!r}"

    @classmethod
    def code_key(cls) -> str:
        """The part of a cache key that tells this class's code from any other's."""
        return f"{cls.__qualname__}{cls._definition}"

    @classmethod
    def is_built_in(cls) -> bool:
        """Whether this is mlsp's own code, whose results may be cached on disk."""
        return not cls._definition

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
            if typing.get_origin(hint) is not ClassVar
            and not (key.startswith("_") or key.endswith("_"))
        }

    @classmethod
    def summary(cls) -> str:
        """The first paragraph of the docstring."""
        return " ".join(inspect.cleandoc(cls.__doc__ or "").split("\n\n")[0].split())

    @classmethod
    def lookup(cls, name: str) -> type[Self]:
        """The class registered under a name."""
        if name not in cls.registry:
            raise MlspError(f"Unknown {cls.family} {name!r}. {suggestion(name, cls.registry)}")
        found: type[Self] = cls.registry[name]
        return found

    @classmethod
    def build(cls, spec: Any) -> Self:
        """Make a component from its name, or from a table of its name and parameters."""
        if isinstance(spec, cls):
            return spec
        parameters = dict(spec) if isinstance(spec, Mapping) else {"name": spec}
        name = parameters.pop("name", getattr(cls, "name", None))
        if not isinstance(name, str):
            raise MlspError(f"A {cls.family} needs a name. {suggestion('', cls.registry)}")
        return cls.lookup(name)(**parameters)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(cls.build)

    def get_params(self, deep: bool = False) -> dict[str, Any]:
        """The parameters, defaults included."""
        return {key: getattr(self, key) for key in self.parameter_types()}

    def spec(self) -> dict[str, Any]:
        """The name and every parameter, as plain data that ``build`` accepts."""
        return {"name": self.name} | {k: _plain(v) for k, v in self.get_params().items()}

    def clone(self, **changes: Any) -> Self:
        """An unfitted copy, with some parameters changed."""
        parameters = {key: value for key, value in self.spec().items() if key != "name"}
        return type(self)(**parameters | changes)

    __sklearn_clone__ = clone

    def __repr__(self) -> str:
        parameters = ", ".join(f"{key}={value!r}" for key, value in self.get_params().items())
        return f"{type(self).__name__}({parameters})"


def _plain(value: Any) -> Any:
    if isinstance(value, Component):
        return value.spec()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value


@functools.cache
def _adapter(hint: Any) -> TypeAdapter[Any]:
    return TypeAdapter(hint, config=ConfigDict(allow_inf_nan=False))
