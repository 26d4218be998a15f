"""A data set from Python objects."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlsp._plumbing.errors import MlspError, counted, some
from mlsp._plumbing.files import path_text
from mlsp.audio.given import as_clip, one_by_one
from mlsp.data.dataset import Dataset, Item, label_fields
from mlsp.data.label_set import LabelSet
from mlsp.data.label_tables import truth_table


def dataset_from_clips(
    clips: Any,
    labels: Any,
    sample_rate: int | None,
    columns: Mapping[str, Any],
    training_only: Iterable[str],
    copy_of: Mapping[str, str],
) -> Dataset:
    """See ``Dataset.from_clips``."""
    is_named = isinstance(clips, Mapping)
    given = list(clips.values()) if is_named else one_by_one(clips)
    audio = [as_clip(each, sample_rate, rate_option="sample_rate=", cached=True) for each in given]
    ids = [
        path_text(clip.path) if clip.path and clip.end is None and not clip.start else str(row)
        for row, clip in enumerate(audio)
    ]
    ids = [str(key) for key in clips] if is_named else ids
    index = pd.Index(ids, name="id")
    if not ids or index.has_duplicates:
        cause = f"{some(index[index.duplicated()])} is there twice" if ids else "there are none"
        raise MlspError(f"A data set needs distinct recordings, and {cause}.")
    sites, groups, folds, sample_weight = (
        None if values is None else pd.Series(list(_by_row(values, ids, name)), index, object)
        for name, values in columns.items()
    )
    truth = truth_table(_by_row(labels, ids, "labels"), len(ids))
    species = list(truth.columns)
    table, unsure = label_fields(ids, [_label_set(row) for _, row in truth.iterrows()], species)
    copies = {str(copy): str(original) for copy, original in copy_of.items()}
    unscored = frozenset(map(str, training_only))
    _refuse_strangers([*unscored, *copies, *copies.values()], ids, "training_only and copy_of")
    site_names = [None] * len(ids) if sites is None else list(_as_text(sites, None))
    return Dataset(
        Path("the data"),
        "plain",
        [Item(key, clip, site) for key, clip, site in zip(ids, audio, site_names, strict=True)],
        table,
        index.to_frame(),
        folds=None if folds is None else _as_text(folds, ""),
        groups=None if groups is None else _as_text(groups, None).fillna(index.to_series()),
        unsure=unsure,
        sample_weight=None if sample_weight is None else _positive(sample_weight),
        training_only=unscored,
        copy_of=copies,
    )


def _by_row(values: Any, ids: list[str], name: str) -> Any:
    """The values in the order of the recordings."""
    if isinstance(values, Mapping):
        by_id = {str(key): value for key, value in values.items()}
        _refuse_strangers(by_id, ids, name)
        return [by_id.get(key) for key in ids]
    if isinstance(values, pd.Series | pd.DataFrame) and not _is_numbered(values.index):
        named = values.set_axis([path_text(key) for key in values.index.astype(str)])
        if named.index.isin(ids).any():
            _refuse_strangers(named.index, ids, name)
            return named.astype(object).reindex(ids)
    if len(values) != len(ids):
        raise MlspError(f"There are {counted(len(ids), 'recording')} and {len(values):,} {name}.")
    return values


def _is_numbered(index: pd.Index) -> bool:
    """Row numbers, even shuffled ones, are no ids."""
    return bool(pd.api.types.is_integer_dtype(index))


def _refuse_strangers(named: Iterable[str], ids: list[str], what: str) -> None:
    if strangers := sorted(set(named) - set(ids)):
        raise MlspError(
            f"In {what}, no recording has the id {some(strangers, 3)}. Ids are like {ids[0]}."
        )


def _label_set(row: pd.Series) -> LabelSet | None:
    if row.isna().all():
        return None
    present, absent = (tuple(row.index[row.isin([value])]) for value in (True, False))
    return LabelSet(present, absent=absent, is_partial=True) if row.hasnans else LabelSet(present)


def _as_text(values: pd.Series, missing: str | None) -> pd.Series:
    texts = [missing if pd.isna(value) else str(value).removesuffix(".0") for value in values]
    return pd.Series(texts, values.index, object)


def _positive(sample_weight: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(sample_weight.where(sample_weight.notna(), 1), errors="coerce")
    if not (np.isfinite(numbers) & (numbers > 0)).all():
        raise MlspError("Each sample_weight must be a number above 0.")
    return numbers.astype(float)
