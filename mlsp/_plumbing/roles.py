"""Types by which a parameter says what it is, so that the engine needs to know none by name."""

from __future__ import annotations

import os
from enum import Enum, auto
from typing import Annotated

from pydantic import BeforeValidator


class Role(Enum):
    """What a parameter's text stands for."""

    FILE = auto()
    NETWORK = auto()
    FEATURE_SET = auto()
    FEATURE_SETS = auto()


def _as_text(value: object) -> object:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


# In a recipe file, both are relative to that file. A network is also what --weights names.
FileName = Annotated[str | None, BeforeValidator(_as_text), Role.FILE]
NetworkFile = Annotated[str | None, BeforeValidator(_as_text), Role.NETWORK]
FeatureSetName = Annotated[str | None, Role.FEATURE_SET]
FeatureSetNames = Annotated[tuple[str, ...], Role.FEATURE_SETS]
