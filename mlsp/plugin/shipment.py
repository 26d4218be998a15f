"""Sending components to another process, which loads them once for all its tasks."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mlsp._plumbing import cache, state
from mlsp._plumbing.component import Component
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import first_found, spellings
from mlsp._plumbing.parallel import one_library_thread
from mlsp._plumbing.plugin_files import load_plugin_files, plugin_file

CANNOT_LEAVE = (
    "No other process can load a scikit-learn model, or a class from a script or a notebook."
)

_installed: dict[str, object] = {}


class Shipment(NamedTuple):
    """All that another process needs. ``finish`` turns the content into what its tasks use."""

    content: bytes
    modules: list[str]
    plugin_files: list[list[Path]]
    finish: Callable[[Any], Any] | None
    code_version: str

    @classmethod
    def of(
        cls,
        whole: Component | None,
        parts: Sequence[Component],
        plugin_files: Sequence[Path],
        finish: Callable[[Any], Any] | None = None,
    ) -> Shipment:
        kinds = type(whole), *_outside_classes(parts)
        return cls(
            state.dumps("shipment", {}, whole),
            [kind.__module__ for kind in kinds if not plugin_file(kind)],
            [spellings(file) for file in plugin_files],
            finish,
            cache.code_version(),
        )

    def unpack(self) -> Any:
        if self.code_version != cache.code_version():
            raise MlspError(
                "A worker has another version of mlsp, numpy or OpenCV. Install the same."
            )
        for module in self.modules:
            try:
                importlib.import_module(module)
            except ImportError as error:
                raise MlspError(f"A worker cannot import {module}: {error}.") from error
        load_plugin_files(list(map(first_found, self.plugin_files)))
        whole = state.load(self.content, "shipment", lambda _, content: content())
        return self.finish(whole) if self.finish else whole


def can_be_imported(parts: Sequence[Component]) -> bool:
    """Whether another process could find their classes. None can import a script or a notebook."""
    return all(map(_is_importable, _outside_classes(parts)))


def install(token: str, shipment: Shipment) -> None:
    """Unpack it once in a worker. A failure is kept for its first task to report."""
    one_library_thread()
    try:
        _installed[token] = shipment.unpack()
    except MlspError as error:
        _installed[token] = error


def uninstall(token: str) -> None:
    """Free a worker's copy."""
    _installed.pop(token, None)


def with_installed[Task, Result](
    work: Callable[[Any, Task], Result], token: str, task: Task
) -> Result:
    """Do a task with what ``install`` unpacked."""
    installed = _installed[token]
    if isinstance(installed, MlspError):
        raise installed
    return work(installed, task)


def _outside_classes(parts: Sequence[Component]) -> list[type]:
    """Those that come neither with mlsp nor from a plugin file."""
    kinds = (type(inner) for part in parts for inner in part.components())
    return [kind for kind in kinds if not (kind.is_own_code() or plugin_file(kind))]


def _is_importable(kind: type) -> bool:
    has_file = hasattr(sys.modules.get(kind.__module__), "__file__")
    return has_file and kind.__module__ != "__main__" and "<locals>" not in kind.__qualname__
