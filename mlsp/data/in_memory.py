"""A data set from Python objects."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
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
from mlsp.data.load import check_limits
from mlsp.data.matching_rows import matching_ids
from mlsp.data.species import SpeciesList, likely_joined_names, parse_labels

log = logging.getLogger("mlsp")


def dataset_from_clips(
    clips: Any,
    labels: Any,
    sample_rate: int | None,
    columns: Mapping[str, Any],
    training_only: Iterable[str],
    copy_of: Mapping[str, str],
) -> Dataset:
    """See ``Dataset.from_clips``."""
    rows = _Rows(clips, sample_rate)
    sites, groups, folds, sample_weight = (
        None if values is None else pd.Series(list(rows.in_order(values, name)), rows.index, object)
        for name, values in columns.items()
    )
    label_sets, species = _label_sets(rows.in_order(labels, "labels"), len(rows.items))
    table, unsure = label_fields(list(rows.index), label_sets, species)
    items = rows.items
    if sites is not None:
        items = [
            replace(i, site=site) for i, site in zip(items, _as_text(sites, None), strict=True)
        ]
    copies, originals = (rows.ids_of(side, "copy_of") for side in (copy_of, copy_of.values()))
    dataset = Dataset(
        Path("the data"),
        "plain",
        items,
        table,
        rows.index.to_frame(),
        folds=None if folds is None else _as_text(folds, ""),
        groups=None if groups is None else _as_text(groups, None).fillna(rows.index.to_series()),
        unsure=unsure,
        sample_weight=None if sample_weight is None else _positive(sample_weight),
        training_only=frozenset(rows.ids_of(training_only, "training_only")),
        copy_of=dict(zip(copies, originals, strict=True)),
    )
    check_limits(dataset)
    return dataset


class _Rows:
    """The recordings, and how other things are matched to them."""

    def __init__(self, clips: Any, sample_rate: int | None) -> None:
        self.is_named = isinstance(clips, Mapping)
        self.given_index = clips.index if isinstance(clips, pd.Series | pd.DataFrame) else None
        self.items = []
        for name, given in clips.items() if self.is_named else enumerate(one_by_one(clips)):
            audio = given.clip if isinstance(given, Item) else given
            clip = as_clip(audio, sample_rate, rate_option="sample_rate=", cached=True)
            if not self.is_named and isinstance(given, Item):
                name = given.id
            elif not self.is_named and clip.path and clip.end is None and not clip.start:
                name = path_text(clip.path)
            self.items.append(Item(str(name), clip))
        self.index = pd.Index([item.id for item in self.items], name="id")
        if not self.items:
            raise MlspError("A data set needs recordings, and there are none.")
        if self.index.has_duplicates:
            raise MlspError(f"{some(self.index[self.index.duplicated()])} is given twice.")

    def in_order(self, values: Any, what: str) -> Any:
        """The values, in the order of the recordings."""
        if isinstance(values, Mapping):
            by_id = dict(zip(self.ids_of(values, what), values.values(), strict=True))
            return [by_id.get(key) for key in self.index]
        if isinstance(values, pd.Series | pd.DataFrame) and self._names_rows(values.index):
            named = values.set_axis(self.ids_of(values.index, what))
            if named.index.has_duplicates:
                raise MlspError(
                    f"In {what}, {some(named.index[named.index.duplicated()])} repeats."
                )
            return named.astype(object).reindex(self.index)
        if len(values) != len(self.items):
            recordings = counted(len(self.items), "recording")
            raise MlspError(f"There are {recordings} and {len(values):,} {what}.")
        return values

    def ids_of(self, names: Iterable[object], what: str) -> list[str]:
        names = list(names)
        ids = matching_ids(names, self.items)
        if strangers := [name for name, key in zip(names, ids, strict=True) if key is None]:
            raise MlspError(
                f"In {what}, {some(strangers, 3)} names no single recording. Ids are like "
                f"{self.index[0]}. To go by position, pass a list or an array."
            )
        return [key for key in ids if key]

    def _names_rows(self, index: pd.Index) -> bool:
        if self.given_index is not None and index.equals(self.given_index):
            return False  # They are columns of one table.
        if pd.api.types.is_integer_dtype(
            index
        ):  # Row numbers, unless the recordings have such ids.
            return self.is_named and bool(index.astype(str).isin(self.index).all())
        has_names = self.is_named or not self.index.str.isdigit().all()
        return bool(has_names)


def _label_sets(labels: Any, rows: int) -> tuple[list[LabelSet | None], list[str]]:
    """What is said of each recording, and the species."""
    cells = [] if getattr(labels, "ndim", 1) > 1 else list(labels)
    texts = [cell for cell in cells if not (np.ndim(cell) == 0 and pd.isna(cell))]
    if not texts or not all(isinstance(cell, str) for cell in texts):
        truth = truth_table(labels, rows)
        return [_label_set(row) for _, row in truth.iterrows()], list(truth.columns)
    typed = [cell.strip() if isinstance(cell, str) else "?" for cell in cells]
    parsed = parse_labels(typed, SpeciesList(), lambda *_: None, spaces_separate=False)
    label_sets = [None if cell == "?" else said for cell, said in zip(typed, parsed, strict=True)]
    species = SpeciesList().species_in(label_sets)
    if joined := likely_joined_names(species):
        log.warning("Read as one species each: %s. For several, give lists.", some(joined))
    return label_sets, species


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
