"""The rows that a recipe learns from, and what is known of each besides its labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mlsp.data.dataset import Dataset, Item
from mlsp.plugin.unlabelled import Unlabelled
from mlsp.scoring.splits import joined_groups


@dataclass(frozen=True, eq=False)
class Training:
    """Recordings and their boolean labels. Each array has a row for each, or is None if unneeded.

    ``groups`` are held out together. ``families`` join a recording with its copies: no group splits
    one, and they hold even where groups are given up. Where ``known`` is False, a label is neither
    present nor absent. Rows that are ``training_only`` are never scored.
    """

    items: Sequence[Item]
    labels: pd.DataFrame
    groups: np.ndarray | None = None
    known: np.ndarray | None = None
    sample_weight: np.ndarray | None = None
    families: np.ndarray | None = None
    training_only: np.ndarray | None = None
    unlabelled: Unlabelled | None = None

    @classmethod
    def of(cls, dataset: Dataset) -> Training:
        """Every recording of which anything is known, in the data's own groups."""
        truth = dataset.all_labels()
        ids, given_weight = truth.index, dataset.sample_weight
        training = replace(
            cls.from_truth(dataset.items_of(ids), truth),
            sample_weight=None if given_weight is None else given_weight[ids].to_numpy(float),
            families=pd.factorize(ids.map(dataset.original_of))[0] if dataset.copy_of else None,
            training_only=ids.isin(dataset.training_only) if dataset.training_only else None,
            unlabelled=Unlabelled(dataset),
        )
        return training.grouped_by(None if dataset.groups is None else list(dataset.groups[ids]))

    @classmethod
    def from_truth(cls, items: Sequence[Item], truth: pd.DataFrame) -> Training:
        """From labels that hold ``pd.NA`` where they are unknown."""
        known = truth.notna().to_numpy(bool)
        labels = truth.astype("boolean").fillna(False).astype(bool)
        return cls(items, labels, known=None if known.all() else known)

    def grouped_by(self, names: Sequence[object] | np.ndarray | None) -> Training:
        """The same rows, with a name for each one's group. With None, only families are groups."""
        if names is None:
            return replace(self, groups=self.families)
        if self.families is not None:
            names = joined_groups(names, self.families)
        return replace(self, groups=pd.factorize(np.asarray(names, object))[0])

    @cached_property
    def is_scored(self) -> np.ndarray:
        return np.ones(len(self.items), bool) if self.training_only is None else ~self.training_only

    @cached_property
    def scored(self) -> Training:
        """The rows that folds hold out, and that metrics count."""
        return self if self.training_only is None else self.take(self.is_scored)

    def units(self) -> np.ndarray | None:
        """The groups, or if they cannot be split, the families."""
        options = (grouping for grouping in (self.groups, self.families) if grouping is not None)
        return next((grouping for grouping in options if len(np.unique(grouping)) > 1), None)

    def rows_without(self, held: np.ndarray) -> np.ndarray:
        """The rows to train on while some scored rows are held out.

        One that is for training only goes out with any held-out row of its group.
        """
        is_out = np.zeros(len(self.items), bool)
        is_out[self.is_scored] = held
        if (units := self.units()) is not None:
            is_out |= ~self.is_scored & np.isin(units, units[is_out])
        return ~is_out

    def met_without(self, held: np.ndarray) -> np.ndarray:
        """For each species, whether a fit without some scored rows has a positive of it."""
        return np.asarray(self.labels.to_numpy()[self.rows_without(held)].any(axis=0))

    def possible(self) -> np.ndarray:
        """Which species may be in each row: those that are present, or not known."""
        present: np.ndarray = self.labels.to_numpy()
        return present if self.known is None else present | ~self.known

    def truth(self) -> pd.DataFrame:
        """The labels, with ``pd.NA`` for any that are unknown."""
        if self.known is None:
            return self.labels
        return self.labels.astype("boolean").where(self.known)

    def masked(self, scores: np.ndarray) -> np.ndarray:
        """Scores as the metrics take them, with NaN where the label is unknown."""
        return scores if self.known is None else np.where(self.known, scores, np.nan)

    def take(self, rows: np.ndarray) -> Training:
        """Just the recordings where ``rows`` is true."""
        return Training(
            [item for item, keep in zip(self.items, rows, strict=True) if keep],
            self.labels[rows],
            rows_of(self.groups, rows),
            known_rows(self.known, rows),
            rows_of(self.sample_weight, rows),
            rows_of(self.families, rows),
            rows_of(self.training_only, rows),
            self.unlabelled,
        )

    def without(self, held: np.ndarray) -> Training:
        """All that may be learnt from while some scored rows are held out."""
        rest = self.take(self.rows_without(held))
        if self.unlabelled is None:
            return rest
        held_items = self.scored.take(held).items
        return replace(rest, unlabelled=self.unlabelled.while_holding_out(held_items))

    def joined(self, other: Training) -> Training:
        """These rows and then the other's, to be fitted on. No group or family spans the two."""
        parts = self, other

        def numbered(*groupings: np.ndarray | None) -> np.ndarray:
            own, theirs = (
                np.arange(len(part.items)) if grouping is None else grouping
                for part, grouping in zip(parts, groupings, strict=True)
            )
            return np.append(own, theirs + own.max() + 1)

        known = [np.ones(p.labels.shape, bool) if p.known is None else p.known for p in parts]
        counts = [
            np.ones(len(p.items)) if p.sample_weight is None else p.sample_weight for p in parts
        ]
        return Training(
            [*self.items, *other.items],
            pd.concat([self.labels, other.labels]),
            numbered(self.groups, other.groups),
            None if all(part.known is None for part in parts) else np.vstack(known),
            None if all(part.sample_weight is None for part in parts) else np.concatenate(counts),
            numbered(self.families, other.families),
        )


def rows_of(values: np.ndarray | None, rows: np.ndarray | slice) -> np.ndarray | None:
    """Some rows of an optional array."""
    return None if values is None else values[rows]


def known_rows(known: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    """Some rows of ``known``, or None if all of their labels are."""
    return None if known is None or known[rows].all() else known[rows]
