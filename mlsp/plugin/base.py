"""The plugin interface."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from mlsp._plumbing.errors import MlspError, suggestion
from mlsp._plumbing.files import file_digest
from mlsp._plumbing.parallel import parallel_map
from mlsp._plumbing.plugin_files import FEATURES_ENTRY_POINT
from mlsp.audio import memo
from mlsp.audio.clip import Clip
from mlsp.audio.front_ends.base import FrontEnd
from mlsp.data.dataset import Dataset
from mlsp.plugin.recording import Recording
from mlsp.plugin.transformer import Transformer

_NEEDS = ("audio", "bags", "site", "site-table", "position", "tables")


class Plugin(Transformer):
    """A set of features. A subclass with a ``name`` joins the catalog.

    A plugin that learns nothing writes ``measure`` and ``columns``. One that learns also writes
    ``fit`` and ``transform``, and keeps what it learned in attributes ending in ``_``. Either is a
    scikit-learn transformer of paths, arrays of samples, or a data set's recordings.

    Parameters
    ----------
    **parameters
        Values for the annotated attributes of the subclass, and ``input_rate``: the rate in Hz of
        any bare arrays of samples that it will be given.

    Examples
    --------
    >>> class Crest(mlsp.Plugin):
    ...     name = "crest"
    ...     percentile: float = 99.0
    ...     def columns(self):
    ...         return ["crest"]
    ...     def measure(self, clip):
    ...         size = np.abs(clip.samples())
    ...         return [np.percentile(size, self.percentile) / size.mean()]
    >>> tone = np.sin(np.arange(8000) / 3)
    >>> Crest(percentile=100).fit_transform([(tone, 8000)]).round(2)  # Half of pi.
    array([[1.57]], dtype=float32)
    """

    family = "feature"
    entry_point = FEATURES_ENTRY_POINT
    needs: ClassVar[tuple[str, ...]] = ("audio",)
    source: ClassVar[str] = ""
    # Whether ``fit`` reads False as absent. If so, it gets only rows whose labels are all known.
    learns_from_absence: ClassVar[bool] = True
    # Whether ``fit`` is long and uses one core, so that folds are better fitted side by side.
    fits_on_one_thread: ClassVar[bool] = False
    # The parameter that is set by naming the plugin as NAME:VALUE.
    short_form: ClassVar[str | None] = None
    seed = 0  # Set before ``fit``.

    def __init_subclass__(cls) -> None:
        cls.needs = (cls.needs,) if isinstance(cls.needs, str) else cls.needs
        for need in cls.needs:
            if need not in _NEEDS:
                raise MlspError(f"{cls.__name__} needs {need!r}. {suggestion(need, _NEEDS)}")
        super().__init_subclass__()

    @classmethod
    def named(cls, name: str, parameters: Mapping[str, Any]) -> Plugin:
        """A plugin of the catalog by its name, or by its short form."""
        stem, is_short, value = name.partition(":")
        short_form = getattr(cls.registered().get(stem), "short_form", None)
        if is_short and short_form:
            return Plugin.lookup(stem)(**{short_form: value, **parameters})
        return Plugin.lookup(name)(**parameters)

    def for_data(self, key: str, dataset: Dataset) -> dict[str, Plugin]:
        """The feature sets that this one, named ``key``, stands for in a data set."""
        return {key: self}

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
        if "measuring" not in self._derived:
            twin = self.clone()  # Its copies share all that it derives, once it has derived any.
            self._derived["measuring"] = twin, twin.cache_key(), self.files()
        unfitted, settings, files = self._derived["measuring"]
        clip, key = recording.audio, f"{settings} {[file_digest(file) for file in files]}"
        return memo.remember(
            clip, key, lambda: np.array(copy.copy(unfitted).measure(clip)), disk=self.is_built_in()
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

        Where that is above ``heard_up_to``, a column gets its training median.
        """
        return None

    def heard_band(self, sample_rate: int) -> tuple[float, float] | None:
        """The lowest and the highest frequency of any column, if that is known."""
        hz = self.column_hz(sample_rate)
        return None if hz is None or not len(hz) else (float(hz.min()), float(hz.max()))

    def heard_up_to(self, clip: Clip) -> float:
        """The frequency above which the clip holds nothing for the plugin's columns."""
        if "front ends" not in self._derived:
            names = self.parameters_for(FrontEnd)
            self._derived["front ends"] = [getattr(self, name) for name in names]
        tops = (front_end.highest_hz(clip) for front_end in self._derived["front ends"])
        return min(tops, default=clip.highest_hz)

    def column_origins(self) -> list[str] | None:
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
