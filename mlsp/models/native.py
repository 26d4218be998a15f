"""Models that also take their library's parameters, under the library's own names."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np

from mlsp._plumbing.errors import MlspError
from mlsp.models.base import Model


class PassesThrough(Model):
    """A library's name for one of the model's own parameters sets that. Others go in ``native``."""

    # The model's own name for each of the library's that means the same.
    own_names: ClassVar[dict[str, str]] = {}

    native: dict[str, Any] = {}  # noqa: RUF012  Replaced, never changed.

    @classmethod
    def library_names(cls) -> Mapping[str, str]:
        """Every name that the library takes, with the main name that it stands for."""
        raise NotImplementedError

    @classmethod
    def in_own_terms(
        cls, changes: Mapping[str, Any], current: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        own, native = {}, {}
        given_as: dict[str, str] = {}
        for key, value in changes.items():
            name = key if key in cls.parameter_types() else cls._main_name(key)
            if given_as.setdefault(name, key) != key:
                raise MlspError(
                    f"model {cls.name!r}: {given_as[name]} and {key} are one parameter. Give one."
                )
            if name in cls.parameter_types():
                own[name] = value
            else:
                native[name] = cls._as_plain_data(key, value)
        parameters = {**(current or {}), **own}
        if native:
            parameters["native"] = {**parameters.get("native", {}), **native}
        return parameters

    def library_settings(self) -> dict[str, Any]:
        """``native`` as the library takes it."""
        settings = {self._main_name(key): value for key, value in self.native.items()}
        if isinstance(by_class := settings.get("class_weight"), dict):  # Saved with text for keys.
            is_present = {key: key.lower() in ("1", "true") for key in by_class}
            settings["class_weight"] = {int(is_present[k]): v for k, v in by_class.items()}
        return settings

    @contextmanager
    def blaming_library_settings(self) -> Iterator[None]:
        """The library checks its parameters only as it trains."""
        try:
            yield
        except Exception as error:
            if not self.native or isinstance(error, MlspError | MemoryError):
                raise
            raise MlspError(f"model {self.name!r} with {self.native}: {error}") from error

    @classmethod
    def _main_name(cls, key: str) -> str:
        if key in cls.own_names:
            return cls.own_names[key]
        names = cls.library_names()
        if key not in names:
            raise cls.no_such_parameter(key, *names)
        return cls.own_names.get(names[key], names[key])

    @classmethod
    def _as_plain_data(cls, key: str, value: Any) -> Any:
        """A recipe and a saved model can hold only what JSON can."""
        try:
            return json.loads(json.dumps(value, default=np.generic.item))
        except TypeError:
            raise MlspError(
                f"model {cls.name!r}: {key} must be a number, text, or a list or table of them. "
                "For anything else, pass the library's own estimator as model=."
            ) from None


def names_of(estimator: Any) -> dict[str, str]:
    """``library_names`` for a scikit-learn estimator, which has no second names."""
    return {name: name for name in estimator.get_params(deep=False)}
