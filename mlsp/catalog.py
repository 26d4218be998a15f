"""The plugin interface: what a feature plugin is, and how plugins are found."""

import functools
import importlib.util
import sys
import traceback
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import ClassVar, Literal, Self

import numpy as np
import pandas as pd

from mlsp.audio.clip import Clip
from mlsp.bags.descriptors import segment_descriptors
from mlsp.bags.segmenter import Segmenter
from mlsp.bags.spectral import spectral_descriptors
from mlsp.component import Component
from mlsp.data.dataset import Item
from mlsp.errors import MlspError, suggestion
from mlsp.files import PathLike, file_digest
from mlsp.parallel import parallel_map

ENTRY_POINT = "mlsp.features"
Descriptors = Literal["briggs", "spectral"]
_NEEDS = ("audio", "bags", "site", "site-table", "tables")
_FILE_MODULE = "_mlsp_plugin_"


@dataclass(frozen=True, eq=False)
class Recording(Item):
    """A recording as a plugin sees it: no labels, and audio at the rate of analysis."""

    segmenter: Segmenter | None = None

    @property
    def audio(self) -> Clip:
        if self.clip is None:
            raise MlspError(f"Recording {self.id} has no audio.")
        return self.clip

    def instances(self, descriptors: Descriptors = "briggs") -> np.ndarray:
        """The recording's bag, stored or made from its audio: (segments, features)."""
        if self.segmenter is None and self.bag and descriptors == "briggs":
            return self.bag.instances
        if self.segmenter is None:
            raise MlspError(f"{descriptors.title()} descriptors need audio and a [segmenter].")
        describe = segment_descriptors if descriptors == "briggs" else spectral_descriptors
        return describe(self.audio, self.segmenter)

    def boxes(self) -> np.ndarray:
        """Each segment's first and last frame, and lowest and highest row: (segments, 4)."""
        if self.segmenter:
            return self.segmenter.boxes(self.audio)
        if self.bag is None or self.bag.boxes is None:
            raise MlspError("The stored bags have no rectangles, and there is no audio to segment.")
        return self.bag.boxes


class Plugin(Component):
    """A set of features. A subclass with a ``name`` joins the catalog.

    A plugin that learns nothing writes ``measure`` and ``columns``. One that learns also writes
    ``fit`` and ``transform``, and keeps what it learned in attributes ending in ``_``.
    """

    family = "feature"
    needs: ClassVar[tuple[str, ...]] = ("audio",)
    source: ClassVar[str] = ""
    # Whether ``fit`` reads False as absent. If so, it gets only rows whose labels are all known.
    learns_from_absence: ClassVar[bool] = True
    seed = 0  # Set before ``fit``.

    def __init_subclass__(cls) -> None:
        cls.needs = (cls.needs,) if isinstance(cls.needs, str) else cls.needs
        for need in cls.needs:
            if need not in _NEEDS:
                raise MlspError(f"{cls.__name__} needs {need!r}. {suggestion(need, _NEEDS)}")
        super().__init_subclass__()

    def columns(self) -> list[str]:
        """The name of each column. Called after ``fit``."""
        raise NotImplementedError(f"{type(self).__name__} has no columns method")

    def measure(self, clip: Clip) -> np.ndarray:
        """Numbers that depend only on the audio and the parameters, and so can be cached."""
        raise NotImplementedError(f"{type(self).__name__} has neither measure nor transform")

    def fit(self, recordings: Sequence[Recording], labels: pd.DataFrame) -> Self:
        """Learn from the training recordings. ``labels`` has a boolean column for each species."""
        return self

    def transform(self, recordings: Sequence[Recording]) -> np.ndarray:
        """The features: (recordings, columns)."""
        return np.array(parallel_map(self.measured, recordings))

    def measured(self, recording: Recording) -> np.ndarray:
        """``measure``, cached. It runs on an unfitted copy, so nothing learned can reach the cache.

        Only built-in plugins are cached on disk: mlsp cannot tell when another's code has changed.
        """
        key = f"{self.cache_key()} {[file_digest(file) for file in self.files()]}"
        clip = recording.audio
        return clip.remember(
            key, lambda: np.array(self.clone().measure(clip)), disk=self.is_built_in()
        )

    def prepare(self, recording: Recording, *, training: bool) -> None:
        """Do the work that needs no labels, while the recording's audio is decoded anyway."""
        if type(self).measure is not Plugin.measure:
            self.measured(recording)

    def inner_folds(self) -> int:
        """For a feature made from labels, which would show each training row its own.

        With 2 or more, training rows are split into that many folds, and each gets its features
        from a copy of the plugin that was fitted on the others.
        """
        return 0

    def column_hz(self, sample_rate: int) -> np.ndarray | None:
        """The frequency that each column listens to, if columns have one.

        For audio recorded at too low a rate to hold it, a column gets its training median.
        """
        return None

    def column_sources(self) -> list[str] | None:
        """The id of the training recording that each column was cut from, if columns have one."""
        return None

    def column_picture(self, column: int) -> np.ndarray:
        """An image (frequency, time) of what a column looks for, for reports."""
        raise NotImplementedError

    def has_pictures(self) -> bool:
        """Whether the plugin defines ``column_picture``."""
        return type(self).column_picture is not Plugin.column_picture

    def attach(self, files: Sequence[Path]) -> None:
        """After loading a model, find among the user's files any that the plugin depends on."""

    def files(self) -> list[Path]:
        """The files that the plugin's parameters name."""
        return []


def load_plugins(files: Iterable[PathLike] = ()) -> None:
    """Register the plugins of installed packages, and those in the given Python files."""
    _load_installed()
    for file in files:
        _load_file(Path(file))


@functools.cache
def _load_installed() -> None:
    for entry in entry_points(group=ENTRY_POINT):
        try:
            entry.load()
        except Exception as error:
            raise MlspError(f"The plugin package {entry.value} failed to load: {error}") from error


def _load_file(path: Path) -> None:
    name = _FILE_MODULE + file_digest(path)
    if name in sys.modules:
        return
    spec = importlib.util.spec_from_file_location(name, path.resolve())
    if spec is None:
        raise MlspError(f"{path}: a plugin file must be Python source, ending in .py.")
    # An edited file replaces what its earlier version defined.
    outdated = [p for p in Plugin.registry.values() if plugin_file(p) == path.resolve()]
    for plugin in outdated:
        _unload(plugin.__module__)
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        exec(compile(path.read_bytes(), str(path.resolve()), "exec"), vars(module))
    except Exception as error:
        _unload(name)
        raise MlspError(describe_failure(error, path.resolve())) from error
    try:
        _check_names(module)
    except MlspError as error:
        _unload(name)
        raise MlspError(f"{path}: {error}") from None


def _check_names(module: ModuleType) -> None:
    """Only a base for other classes may go without a name."""
    for value in vars(module).values():
        is_component = isinstance(value, type) and issubclass(value, Component)
        if is_component and value.__module__ == module.__name__ and not value.__subclasses__():
            value.check_named()


def _unload(module: str) -> None:
    sys.modules.pop(module, None)
    for key in [key for key, plugin in Plugin.registry.items() if plugin.__module__ == module]:
        del Plugin.registry[key]


def plugin_file(plugin: type) -> Path | None:
    """The user's file that defined a plugin, if one did."""
    module = sys.modules.get(plugin.__module__)
    if module is None or not plugin.__module__.startswith(_FILE_MODULE):
        return None
    return Path(module.__file__ or "")


def describe_failure(error: Exception, path: Path) -> str:
    """An error in a user's code, as its file, line and cause."""
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
    line = lines[-1] if lines else getattr(error, "lineno", None)
    return f"{path}{f', line {line}' if line else ''}: {type(error).__name__}: {error}"


def list_features(plugins: Iterable[PathLike] = ()) -> pd.DataFrame:
    """Every plugin, with its parameters' defaults, its needs, and where it comes from."""
    load_plugins(plugins)
    rows = []
    for name, plugin in sorted(Plugin.registry.items()):
        defaults = {key: getattr(plugin, key, "(required)") for key in plugin.parameter_types()}
        rows.append(
            {
                "name": name,
                "description": plugin.summary(),
                "parameters": {
                    key: value.spec() if isinstance(value, Component) else value
                    for key, value in defaults.items()
                },
                "needs": list(plugin.needs),
                "source": plugin.source,
                "defined_in": str(plugin_file(plugin) or plugin.__module__),
            }
        )
    return pd.DataFrame(rows)
