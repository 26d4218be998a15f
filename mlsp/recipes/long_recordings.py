"""Long recordings, whose labels belong to only a few of their windows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import PositiveFloat, PositiveInt

from mlsp._numeric.units import rows_by_unit
from mlsp._plumbing.component import Component
from mlsp._plumbing.files import file_digest
from mlsp._plumbing.plugin_files import blaming
from mlsp.audio import memo
from mlsp.audio.windows import LONGEST_SHARE, tiles
from mlsp.data.dataset import Item
from mlsp.plugin.base import Plugin
from mlsp.plugin.batches import in_decoded_batches
from mlsp.plugin.recording import Recording
from mlsp.plugin.spread import spread
from mlsp.plugin.training import Training, rows_of
from mlsp.scoring.decisions import log_odds
from mlsp.scoring.splits import within_budget

_PENALTY = 0.3
_SHARE_OF_BEST = 0.5  # Of a recording's best score, which a window must reach to be kept.


class Windows(NamedTuple):
    """Audio to score, and for each part the number of the recording that it is from."""

    items: list[Item]
    owners: np.ndarray

    def best(self, scores: np.ndarray) -> np.ndarray:
        """Each recording's highest scores."""
        firsts = np.flatnonzero(np.diff(self.owners, prepend=-1))
        return np.maximum.reduceat(scores, firsts) if len(firsts) else scores

    def shortfall(self, scores: np.ndarray) -> float:
        """The median by which a window's log-odds fall short of its recording's best."""
        return float(np.median(log_odds(self.best(scores))[self.owners] - log_odds(scores)))

    def deciding(self, scores: np.ndarray) -> Iterator[tuple[int, list[Item]]]:
        """The number of each recording that was cut, and its best window for each species."""
        for owner, rows in enumerate(rows_by_unit(self.owners)):
            if len(rows) > 1:
                yield owner, [self.items[row] for row in rows[scores[rows].argmax(axis=0)]]


class Cutter(Component):
    """Cuts recordings of more than ``longest`` seconds into windows of ``seconds``."""

    family = "cutter"
    name = "cutter"

    seconds: PositiveFloat
    longest: PositiveFloat

    def cut(self, items: Sequence[Item]) -> Windows:
        """A window that someone chose, as by annotating it, stays as it is."""
        parts = [self._windows(item) for item in items]
        owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        return Windows([window for part in parts for window in part], owners)

    def _windows(self, item: Item) -> list[Item]:
        clip = item.clip
        if clip is None or clip.end is not None or clip.seconds <= self.longest:
            return [item]
        rate = clip.native_rate
        return [
            replace(item, id=f"{item.id}@{start / rate:g}", clip=clip.excerpt(start, end))
            for start, end in tiles(*clip.span(), rate, self.seconds)
        ]


class LongRecordings(Component):
    """Learns each species from the ``keep`` windows of a long recording that are most like it.

    A recording is long above ``longest`` seconds. If most are, windows have ``seconds``. If not,
    they are as long as the median clip. They are compared by the embedding ``chosen_by``.
    Past ``most`` windows in all, the species take turns, each offering its recordings' best first.
    """

    family = "long_recordings"
    name = "best-windows"

    chosen_by: Plugin
    longest: PositiveFloat = 15.0
    seconds: PositiveFloat = 5.0
    keep: PositiveInt = 12
    most: PositiveInt = 20_000

    def validate(self) -> str | None:
        if self.chosen_by.needs != ("audio",) or type(self.chosen_by).measure is Plugin.measure:
            return "chosen_by must be a plugin that measures audio, such as the encoder"
        return None if self.seconds <= self.longest else "seconds must not be above longest"

    def cutter(self, training: Training) -> Cutter:
        """For these recordings, and for any that their model will score."""
        clips = [item.clip for item in training.items if item.clip]
        usual = float(np.median([clip.seconds for clip in clips]))
        if usual <= self.longest or all(clip.end is not None for clip in clips):
            return Cutter(seconds=usual, longest=max(self.longest, LONGEST_SHARE * usual))
        return Cutter(seconds=self.seconds, longest=LONGEST_SHARE * self.seconds)

    def learnable(
        self, training: Training, cutter: Cutter, sample_rate: int | None, *, can_weigh: bool
    ) -> Training:
        """The training rows, with each long one replaced by some of its windows.

        If the model ``can_weigh`` rows, the windows of a recording together count as it did.
        """
        windows = cutter.cut(training.items)
        if len(windows.items) == len(training.items):
            return training
        labels = training.labels.to_numpy()
        embeddings = self._embeddings(training.items, windows, sample_rate)
        lengths = np.concatenate([np.linalg.norm(own, axis=1) for own in embeddings])
        softened = partial(_softened, usual_length=float(np.median(lengths)))
        coefficients = _ridge([softened(own).mean(axis=0) for own in embeddings], labels)
        ranked = [
            self._ranked(softened(own), coefficients, present)
            for own, present in zip(embeddings, labels, strict=True)
        ]
        ranks, is_sure = (np.concatenate(part) for part in zip(*ranked, strict=True))
        kept = self._kept(training, windows.owners, ranks, is_sure)
        items = [windows.items[row] for row in kept]
        owners, is_sure = windows.owners[kept], is_sure[kept]
        known = is_sure if training.known is None else is_sure & training.known[owners]
        families = owners if training.families is None else training.families[owners]
        sample_weight = rows_of(training.sample_weight, owners)
        if can_weigh:
            shares = 1 / np.bincount(owners)[owners]
            sample_weight = shares if sample_weight is None else shares * sample_weight
        return Training(
            items,
            pd.DataFrame(labels[owners] & known, [i.id for i in items], training.labels.columns),
            families if training.groups is None else training.groups[owners],
            None if known.all() else known,
            sample_weight,
            families,
            rows_of(training.training_only, owners),
        )

    def _embeddings(
        self, items: Sequence[Item], windows: Windows, sample_rate: int | None
    ) -> list[np.ndarray]:
        """For each recording, those of its windows. They are one entry in the cache."""
        batches = [
            [item, *(windows.items[row] for row in rows)]
            for item, rows in zip(items, rows_by_unit(windows.owners), strict=True)
        ]
        work = partial(_of_recording, sample_rate)
        return spread(work, self.chosen_by.clone(), batches, "Choosing windows")

    def _ranked(
        self, points: np.ndarray, coefficients: np.ndarray, present: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each of one recording's windows: its best rank, and which of the labels hold in it."""
        is_sure = np.ones((len(points), len(present)), bool)
        if len(points) == 1:
            return np.zeros(1), is_sure
        if not present.any():  # Those most likely to be taken for something teach most.
            return _ranks((points @ coefficients).max(axis=1)), is_sure
        scores = points @ coefficients[:, present]
        best = scores.max(axis=0)
        is_sure[:, present] = is_like = scores >= np.minimum(_SHARE_OF_BEST * best, best)
        return np.where(is_like, _ranks(scores), np.inf).min(axis=1), is_sure

    def _kept(
        self, training: Training, owners: np.ndarray, ranks: np.ndarray, is_sure: np.ndarray
    ) -> np.ndarray:
        """The numbers of the windows to learn from. Those that someone chose all stay."""
        is_chosen = np.array([item.audio.end is not None for item in training.items])[owners]
        offered = np.flatnonzero((ranks < self.keep) & ~is_chosen)
        if training.sample_weight is not None:  # At one rank, the heavier rows come first.
            ranks = ranks + 1 / (1 + training.sample_weight[owners])
        labels = training.labels.to_numpy()[owners[offered]] & is_sure[offered]
        taken = offered[within_budget(labels, ranks[offered], self.most)]
        return np.union1d(taken, np.flatnonzero(is_chosen))


def _of_recording(sample_rate: int | None, plugin: Plugin, batch: Sequence[Item]) -> np.ndarray:
    """The batch is a recording, and then its windows."""
    (whole, *windows), measured = batch, partial(_measured, sample_rate)
    if len(windows) == 1:
        return measured(plugin, windows)
    settings = plugin.cache_key(), [file_digest(file) for file in plugin.files()]
    return memo.remember(
        whole.audio.at(sample_rate),
        f"windows {len(windows)} {windows[0].audio.seconds} {settings}",
        lambda: np.vstack(in_decoded_batches(measured, plugin, windows)),
        disk=plugin.is_built_in(),
    )


def _measured(sample_rate: int | None, plugin: Plugin, windows: Sequence[Item]) -> np.ndarray:
    with blaming(plugin):
        rows = [plugin.measured(Recording(w.id, w.audio.at(sample_rate))) for w in windows]
    return np.nan_to_num(np.array(rows, np.float32).reshape(len(windows), -1))


def _ranks(scores: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(-scores, axis=0, kind="stable"), axis=0)


def _softened(embeddings: np.ndarray, usual_length: float) -> np.ndarray:
    """Near unit length, but faint ones stay short."""
    lengths = np.linalg.norm(embeddings, axis=1, keepdims=True)
    return np.asarray(embeddings / (np.hypot(lengths, usual_length) + 1e-9))


def _ridge(recordings: list[np.ndarray], labels: np.ndarray) -> np.ndarray:
    """Coefficients (columns, species) for what a species' recordings have, and the others lack."""
    means = np.array(recordings, float)
    means /= np.linalg.norm(means, axis=1, keepdims=True) + 1e-9
    means -= means.mean(axis=0)  # What all recordings hold is no species' own.
    gram = means.T @ means + (_PENALTY * np.square(means).sum(axis=1).mean() + 1e-9) * np.eye(
        means.shape[1]
    )
    return np.linalg.solve(gram, means.T @ (labels / np.sqrt(np.maximum(labels.sum(axis=0), 1))))
