"""One row of scores for each recording, whatever its length."""

from __future__ import annotations

import functools
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, cast

import numpy as np
import pandas as pd

from mlsp._plumbing.component import Component
from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.files import path_text
from mlsp._plumbing.parallel import progress
from mlsp.audio.clip import Clip
from mlsp.audio.given import as_clip, one_by_one
from mlsp.audio.windows import LONGEST_SHARE, is_too_short, stretches_to_score, tiles
from mlsp.data.dataset import Dataset, Item
from mlsp.inference.finding import find_files
from mlsp.inference.scorers import Classifier
from mlsp.plugin.batches import in_batches

log = logging.getLogger("mlsp")

_STRETCHES_AT_ONCE = 1024


def items_of(audio: Any, sample_rate: int | None, site: str | None) -> list[Item]:
    """What ``TrainedModel.predict`` was given, as recordings."""
    if isinstance(audio, np.ndarray) and audio.ndim == 2 and len(audio) == 2:
        log.warning("Two rows are read as two recordings. For stereo, pass (samples, rate).")
    recordings: list[Any] = []
    for given in audio.items if isinstance(audio, Dataset) else one_by_one(audio):
        if isinstance(given, str | os.PathLike) and os.path.isdir(given):
            recordings += find_files(given).files
        else:
            recordings.append(given)
    items = []
    for row, given in enumerate(recordings):
        if isinstance(given, Item):
            items.append(replace(given, site=site or given.site))
            continue
        clip = as_clip(given, sample_rate, rate_option="sample_rate=", cached=False)
        items.append(Item(path_text(clip.path) if clip.path else str(row), clip, site))
    return items


def best_scores(
    classifier: Classifier,
    items: Sequence[Item],
    trained_seconds: float,
    columns: list[int] | None = None,
) -> pd.DataFrame:
    """Each recording's best score over the stretches that a scan would score for it."""
    chosen = slice(None) if columns is None else columns
    species = pd.Index(classifier.species_)[chosen]
    scores, shared = np.zeros((len(items), len(species))), cast(Component, classifier)
    stretches = _stretches(progress(items, len(items), "Scoring"), trained_seconds)
    while batch := list(islice(stretches, _STRETCHES_AT_ONCE)):
        rows, heard = zip(*batch, strict=True)
        found = in_batches(functools.partial(_predicted, chosen), shared, heard)
        np.maximum.at(scores, list(rows), np.vstack(found))
    return pd.DataFrame(scores, pd.Index([item.id for item in items], name="id"), species)


def _predicted(columns: slice | list[int], classifier: Any, items: Sequence[Item]) -> np.ndarray:
    return np.asarray(classifier.predict(items).to_numpy()[:, columns])


def _spans(clip: Clip, trained_seconds: float) -> list[tuple[int, int]]:
    """A long clip is cut as a scan cuts a file. A short window is heard with what surrounds it."""
    (start, end), rate = clip.span(), clip.native_rate
    if clip.seconds > LONGEST_SHARE * trained_seconds:
        return tiles(start, end, rate, trained_seconds)
    frames, trained = clip.info().frames, round(trained_seconds * rate)
    return stretches_to_score(start, end, frames=frames, window=end - start, trained=trained)


def _stretches(items: Iterable[Item], trained_seconds: float) -> Iterator[tuple[int, Item]]:
    slivers = []
    for row, item in enumerate(items):
        if (clip := item.clip) is None:
            raise MlspError(f"Recording {item.id} has no audio.")
        if is_too_short(clip.info().seconds, trained_seconds):
            slivers.append(item.id)
            continue
        for span in _spans(clip, trained_seconds):
            yield row, replace(item, clip=clip.excerpt(*span))
    if slivers:
        log.warning("Too short for this model to judge, and scored 0: %s.", some(slivers))
