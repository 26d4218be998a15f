"""The fitted front half of a pipeline: from recordings to feature sets."""

import functools
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace

import numpy as np
import pandas as pd

from mlsp._plumbing.component import Component
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.parallel import job_count
from mlsp._plumbing.plugin_files import blaming
from mlsp.bags.segmenter import Segmenter
from mlsp.data.dataset import Item
from mlsp.plugin.base import Plugin
from mlsp.plugin.inputs import FeatureSet, Inputs
from mlsp.plugin.recording import Recording
from mlsp.plugin.spread import spread
from mlsp.plugin.training import Training
from mlsp.scoring.splits import held_out

SEGMENTATION = "(segmentation)"


class Extractor(Component):
    """A segmenter and plugins, fitted on training recordings only.

    ``seconds`` holds the time spent on each feature set. Work that sets share, such as decoding,
    is charged to the first that needs it.
    """

    family = "extractor"
    name = "extractor"

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)

    def fit(
        self,
        training: Training,
        plugins: Mapping[str, Plugin],
        *,
        segmenter: Segmenter | None,
        sample_rate: int | None,
        seed: int,
    ) -> Inputs:
        """Fit the plugins in place on the training recordings, and return their features."""
        items, labels = training.items, training.labels
        self.sample_rate_, self.seed_ = sample_rate, seed
        self.plugins_ = dict(plugins)
        self.segmenter_: Segmenter | None = None
        if segmenter:
            with self._running(SEGMENTATION):
                self.segmenter_ = segmenter.clone().fit(self._bind(items), seed)
        recordings = self._prepared(items, training=True)
        self.columns_: dict[str, list[str]] = {}
        self.medians_: dict[str, np.ndarray] = {}
        bare = Inputs(
            {},
            recordings,
            seed,
            training.groups,
            training.known,
            training.sample_weight,
            training.families,
        )
        values = {}
        for key, plugin in self.plugins_.items():
            with self._running(key):
                self._fit_plugin(plugin, bare, labels)
                self.columns_[key] = [str(column) for column in plugin.columns()]
                if plugin.inner_folds():
                    values[key] = self._cross_fitted(key, bare, labels)
                else:
                    values[key] = self._checked(key, plugin, recordings)
        return replace(bare, sets=self._sets(values, recordings, training=True))

    def transform(self, items: Sequence[Item]) -> Inputs:
        """The features of any recordings."""
        recordings = self._prepared([item.without_annotations() for item in items], training=False)
        values = {}
        for key, plugin in self.plugins_.items():
            with self._running(key):
                values[key] = self._checked(key, plugin, recordings)
        return Inputs(self._sets(values, recordings, training=False), recordings, self.seed_)

    def prepare(self, item: Item) -> None:
        """Do what needs one recording's images now, for a caller that has just made them."""
        self._prepared([item.without_annotations()], training=False)

    def fitted_parts(self) -> list[Component]:
        """The plugins, and any segmenter."""
        return [*self.plugins_.values(), *([self.segmenter_] if self.segmenter_ else [])]

    def frame(self, inputs: Inputs) -> pd.DataFrame:
        """Features as a table, with columns named ``set/column``."""
        columns = [f"{key}/{column}" for key in inputs.sets for column in self.columns_[key]]
        ids = pd.Index([recording.id for recording in inputs.recordings], name="id")
        return pd.DataFrame(inputs.matrix(), ids, columns)

    def _bind(self, items: Sequence[Item]) -> list[Recording]:
        names = [field.name for field in fields(Item) if field.name != "clip"]
        return [
            Recording(
                **{name: getattr(item, name) for name in names},
                clip=item.clip and item.clip.at(self.sample_rate_),
                segmenter=self.segmenter_,
            )
            for item in items
        ]

    def _prepared(self, items: Sequence[Item], *, training: bool) -> list[Recording]:
        """One pass in which each recording is decoded once for all plugins."""
        share = 1 / max(min(job_count(), len(items)), 1)
        if self.sample_rate_:
            # Results for an uncached clip belong to that very object, so it is made only once.
            clips = (item.audio.at(self.sample_rate_).steady() for item in items)
            items = [replace(item, clip=clip) for item, clip in zip(items, clips, strict=True)]
            prepare = functools.partial(Extractor._prepare, training=training, share=share)
            spread(prepare, self, [[item] for item in items], "Reading audio")
        return self._bind(items)

    def _prepare(self, items: Sequence[Item], *, training: bool, share: float) -> None:
        for recording in self._bind(items):
            for key, plugin in self.plugins_.items():
                with self._running(key, share):
                    plugin.prepare(recording, training=training)
                    plugin.heard_up_to(recording.audio)
            if recording.segmenter:
                with self._running(SEGMENTATION, share):
                    recording.instances()
            recording.audio.is_silent()

    def _fit_plugin(self, plugin: Plugin, inputs: Inputs, labels: pd.DataFrame) -> Plugin:
        complete = inputs.complete_rows()
        if plugin.learns_from_absence and complete.any():
            inputs, labels = inputs.take(complete), labels[complete]
        plugin.seed = self.seed_
        plugin.fit(inputs.recordings, labels.copy())
        return plugin

    def _cross_fitted(self, key: str, inputs: Inputs, labels: pd.DataFrame) -> np.ndarray:
        """Training rows' features from fits without them. The folds never look at the labels."""
        plugin, units = self.plugins_[key], inputs.units()
        shuffled = np.random.default_rng(self.seed_).permutation(units.max() + 1)
        folds = shuffled[units] % plugin.inner_folds()
        if not folds.any():
            return self._checked(key, plugin, inputs.recordings)
        values = np.empty((len(inputs), len(self.columns_[key])), np.float32)
        for held in held_out(folds):
            inner = self._fit_plugin(plugin.clone(), inputs.take(~held), labels[~held])
            values[held] = self._checked(key, inner, inputs.take(held).recordings)
        return values

    def _sets(
        self, measured: dict[str, np.ndarray], recordings: list[Recording], *, training: bool
    ) -> dict[str, FeatureSet]:
        sets = {}
        for key, values in measured.items():
            plugin = self.plugins_[key]
            with self._running(key):
                hz = plugin.column_hz(self.sample_rate_) if self.sample_rate_ else None
            if hz is not None and values.size:
                values = self._without_unheard(key, values, hz, recordings, training=training)
            sets[key] = FeatureSet(values, plugin.column_origins())
        return sets

    def _without_unheard(
        self,
        key: str,
        values: np.ndarray,
        column_hz: np.ndarray,
        recordings: list[Recording],
        *,
        training: bool,
    ) -> np.ndarray:
        """The values, with the training median where a column is above a recording's band."""
        plugin = self.plugins_[key]
        unheard = np.array([[plugin.heard_up_to(each.audio)] for each in recordings]) < column_hz
        if training and unheard.any():
            heard = np.ma.array(values, mask=unheard & ~unheard.all(axis=0))
            self.medians_[key] = np.asarray(np.ma.median(heard, axis=0))
        elif training:
            self.medians_[key] = np.median(values, axis=0)
        return np.where(unheard, self.medians_[key], values)

    def _checked(self, key: str, plugin: Plugin, recordings: Sequence[Recording]) -> np.ndarray:
        shape = len(recordings), len(self.columns_[key])
        if not recordings:
            return np.zeros(shape, np.float32)
        with np.errstate(over="ignore"):
            values = np.asarray(plugin.transform(recordings), np.float32)
        values = values[:, None] if values.ndim == 1 else values
        if values.shape != shape:
            raise MlspError(
                f"The features {key!r} have the shape {values.shape}, but there are "
                f"{shape[0]} recordings and {shape[1]} named columns."
            )
        if len(bad := np.argwhere(~np.isfinite(values))):
            row, column = bad[0]
            raise MlspError(
                f"The feature {key}/{self.columns_[key][column]} is {values[row, column]} "
                f"for the recording {recordings[row].id}. Features must be finite."
            )
        return values

    @contextmanager
    def _running(self, key: str, share: float = 1) -> Iterator[None]:
        """Time a step, and report a failure in a user's plugin by its file and line."""
        started = time.perf_counter()
        with blaming(self.plugins_.get(key, self)):
            yield
        self.seconds[key] += (time.perf_counter() - started) * share
