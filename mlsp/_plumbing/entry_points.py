"""Importing the modules that add to a registry: installed packages', and a folder's own."""

from __future__ import annotations

import functools
import importlib
import pkgutil
from importlib.metadata import entry_points

from mlsp._plumbing.errors import MlspError

_installed = functools.cache(entry_points)  # Reading every package's metadata is slow.


@functools.cache
def load_entry_points(group: str) -> None:
    """Import what installed packages offer in a group."""
    for entry in _installed().select(group=group):
        try:
            entry.load()
        except Exception as error:
            raise MlspError(f"The plugin package {entry.value} failed to load: {error}") from error


def import_modules_of(package: str) -> None:
    """Import a package's public modules, so that a new file there needs no other edit."""
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        if not module.name.startswith("_"):
            importlib.import_module(f"{package}.{module.name}")
