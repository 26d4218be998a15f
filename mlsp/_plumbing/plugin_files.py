"""Users' Python files, whose classes join the registries."""

from __future__ import annotations

import importlib.util
import inspect
import os
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from mlsp._plumbing.component import FAMILIES, Component
from mlsp._plumbing.entry_points import load_entry_points
from mlsp._plumbing.errors import MlspError, warn_once
from mlsp._plumbing.files import PathLike, as_named, file_digest, path_list

FEATURES_ENTRY_POINT = "mlsp.features"
_FILE_MODULE = "_mlsp_plugin_"
_as_named: dict[Path, Path] = {}


def load_plugin_files(files: PathLike | Iterable[PathLike]) -> list[Path]:
    """Run each file, unless it has been run as it now is. Returns their paths."""
    paths = path_list(files)
    for path in paths:
        load_entry_points(FEATURES_ENTRY_POINT)  # So that a clash of names is the file's fault.
        _load_file(path)
        _as_named.setdefault(path.resolve(), as_named(path))
    return paths


def classes_from(path: Path) -> list[type[Component]]:
    """The named classes that a file defines."""
    named = (kind for family in FAMILIES.values() for kind in family.registry.values())
    return [kind for kind in named if plugin_file(kind) == path.resolve()]


def files_defining(parts: Iterable[Component]) -> list[Path]:
    """The users' files that define these components, those inside them, or their parents."""
    inner = (component for part in parts for component in part.components())
    files = (plugin_file(kind) for each in inner for kind in reversed(type(each).__mro__))
    return list(dict.fromkeys(filter(None, files)))


def named_files(parts: Iterable[Component]) -> list[Path]:
    """``files_defining``, with links as the user named them."""
    return [_as_named.get(file, file) for file in files_defining(parts)]


def plugin_file(kind: type) -> Path | None:
    """The user's file that defined a class, if one did."""
    module = sys.modules.get(kind.__module__)
    if module is None or not kind.__module__.startswith(_FILE_MODULE):
        return None
    return Path(module.__file__ or "")


@contextmanager
def blaming(component: object, reading: Path | None = None) -> Iterator[None]:
    """Report a failure in a user's class by its file and line. In a script it is left as it is."""
    try:
        yield
    except MlspError:
        raise
    except Exception as error:
        kind = type(component)
        if kind.__module__.startswith(("mlsp.", "mlsp_features.", "__main__")):
            raise
        path = plugin_file(kind) or Path(inspect.getfile(kind))
        where = f"Reading {reading}: " if reading else ""
        raise MlspError(where + _describe_failure(error, path)) from error


def _load_file(path: Path) -> None:
    name = _FILE_MODULE + file_digest(path)
    if name in sys.modules:
        return
    spec = importlib.util.spec_from_file_location(name, path.resolve())
    if spec is None:
        raise MlspError(f"{path}: a plugin file must be Python source, ending in .py.")
    for outdated in classes_from(path):  # An edited file replaces what it defined before.
        _unload(outdated.__module__)
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        exec(compile(path.read_bytes(), str(path.resolve()), "exec"), vars(module))
    except Exception as error:
        _unload(name)
        raise MlspError(_describe_failure(error, path.resolve())) from error
    try:
        _check_names(module)
    except MlspError as error:
        _unload(name)
        raise MlspError(f"{path}: {error}") from None
    own = [v for v in vars(module).values() if isinstance(v, type) and v.__module__ == name]
    if own and not any(issubclass(kind, Component) for kind in own):
        warn_once(
            f"{path} defines no plugin. To be one, write: class {own[0].__name__}(mlsp.Plugin):"
        )


def _check_names(module: ModuleType) -> None:
    """Only a base for other classes may go without a name."""
    for value in vars(module).values():
        is_component = isinstance(value, type) and issubclass(value, Component)
        if is_component and value.__module__ == module.__name__ and not value.__subclasses__():
            value.check_named()


def _unload(module: str) -> None:
    sys.modules.pop(module, None)
    for family in FAMILIES.values():
        for name in [name for name, kind in family.registry.items() if kind.__module__ == module]:
            del family.registry[name]


def _describe_failure(error: Exception, path: Path) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == os.fspath(path)]
    line = lines[-1] if lines else getattr(error, "lineno", None)
    return f"{path}{f', line {line}' if line else ''}: {type(error).__name__}: {error}"
