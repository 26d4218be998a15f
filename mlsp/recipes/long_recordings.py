"""Long recordings, whose labels belong to only a few of their windows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import PositiveFloat, PositiveInt

from mlsp._plumbing.component import Component
from mlsp.audio.windows import LONGEST_SHARE, tiles
from mlsp.data.dataset import Item
from mlsp.models.ridge_solver import rows_by_unit
from mlsp.plugin.base import Plugin
from mlsp.plugin.extractor import Extractor
from mlsp.plugin.training import Training, rows_of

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
    """

    family = "long_recordings"
    name = "best-windows"

    chosen_by: Plugin
    longest: PositiveFloat = 15.0
    seconds: PositiveFloat = 5.0
    keep: PositiveInt = 12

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
        points = self._points(windows, sample_rate)
        coefficients = _ridge(points, labels)
        chosen = [
            self._chosen(own, coefficients, present)
            for own, present in zip(points, labels, strict=True)
        ]
        is_kept, is_sure = (np.concatenate(part) for part in zip(*chosen, strict=True))
        items = [item for item, kept in zip(windows.items, is_kept, strict=True) if kept]
        owners, is_sure = windows.owners[is_kept], is_sure[is_kept]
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

    def _points(self, windows: Windows, sample_rate: int | None) -> list[np.ndarray]:
        """For each recording, its windows' embeddings. Faint ones stay short."""
        unlabelled = Training(windows.items, pd.DataFrame(index=range(len(windows.items))))
        plugins = {self.chosen_by.name: self.chosen_by.clone()}
        points = (
            Extractor()
            .fit(unlabelled, plugins, segmenter=None, sample_rate=sample_rate, seed=0)
            .matrix()
        )
        lengths = np.linalg.norm(points, axis=1, keepdims=True)
        points /= np.hypot(lengths, np.median(lengths)) + 1e-9
        return np.split(points, np.flatnonzero(np.diff(windows.owners)) + 1)

    def _chosen(
        self, points: np.ndarray, coefficients: np.ndarray, present: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Which of one recording's windows to keep, and which of its labels hold in each."""
        is_sure = np.ones((len(points), len(present)), bool)
        if len(points) == 1:
            return np.ones(1, bool), is_sure
        if not present.any():  # Those most likely to be taken for something teach most.
            return self._top((points @ coefficients).max(axis=1)), is_sure
        scores = points @ coefficients[:, present]
        best = scores.max(axis=0)
        is_like = scores >= np.minimum(_SHARE_OF_BEST * best, best)
        is_sure[:, present] = is_like
        return (self._top(scores) & is_like).any(axis=1), is_sure

    def _top(self, scores: np.ndarray) -> np.ndarray:
        ranks = np.argsort(np.argsort(-scores, axis=0, kind="stable"), axis=0)
        return np.asarray(ranks < self.keep)


def _ridge(points: list[np.ndarray], labels: np.ndarray) -> np.ndarray:
    """Coefficients (columns, species) for what a species' recordings have, and the others lack."""
    means = np.array([own.mean(axis=0) for own in points], float)
    means /= np.linalg.norm(means, axis=1, keepdims=True) + 1e-9
    means -= means.mean(axis=0)  # What all recordings hold is no species' own.
    gram = means.T @ means + (_PENALTY * np.square(means).sum(axis=1).mean() + 1e-9) * np.eye(
        means.shape[1]
    )
    return np.linalg.solve(gram, means.T @ (labels / np.sqrt(np.maximum(labels.sum(axis=0), 1))))
