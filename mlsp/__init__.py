"""Tell which bird species are in field recordings.

The public names are listed in ``__init__.pyi``. Each is imported when it is first used, so that
``import mlsp`` and ``mlsp --help`` are instant.
"""

import importlib
from typing import Any

import lazy_loader

_public_name, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("mlsp")
    return _public_name(name)
