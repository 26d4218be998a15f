"""What plugins give, and a model takes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np

from mlsp.plugin.recording import Recording
from mlsp.plugin.training import known_rows, rows_of


class FeatureSet(NamedTuple):
    """Values (recordings, columns), and the id of the recording that each column was cut from."""

    values: np.ndarray
    origins: Sequence[str] | None = None


@dataclass(frozen=True, eq=False)
class Inputs:
    """What a model is given. ``matrix()`` has all its features side by side.

    Parameters
    ----------
    sets : dict
        Each feature set by name. Its ``values`` are an array (recordings, columns).
    recordings : sequence of Recording
        What the rows describe.
    seed : int
        For anything random.
    groups : numpy.ndarray, shape (recordings,), optional
        In training, equal for rows that belong together, such as a recordist's.
    known : numpy.ndarray of bool, shape (recordings, species), optional
        In training, False where a label is neither present nor absent. None if all are known.
    sample_weight : numpy.ndarray, shape (recordings,), optional
        In training, how many rows each counts as. None if each counts once.
    families : numpy.ndarray, shape (recordings,), optional
        In training, equal for a recording and its copies.

    Examples
    --------
    >>> inputs = mlsp.Inputs({}, [mlsp.Recording("a"), mlsp.Recording("b")])
    >>> len(inputs), inputs.matrix().shape, inputs.units()
    (2, (2, 0), array([0, 1]))
    """

    sets: dict[str, FeatureSet]
    recordings: Sequence[Recording]
    seed: int = 0
    groups: np.ndarray | None = None
    known: np.ndarray | None = None
    sample_weight: np.ndarray | None = None
    families: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.recordings)

    @property
    def width(self) -> int:
        return sum(features.values.shape[1] for features in self.sets.values())

    def matrix(self) -> np.ndarray:
        """All the columns side by side, as float32."""
        blocks = [np.zeros((len(self), 0)), *(features.values for features in self.sets.values())]
        return np.hstack(blocks, dtype=np.float32)

    def only(self, names: Iterable[str] | None) -> Inputs:
        """Just the named sets. A name may hold ``*``, and None names them all."""
        if names is None:
            return self
        return replace(self, sets={k: v for k, v in self.sets.items() if is_named(k, names)})

    def take(self, rows: np.ndarray) -> Inputs:
        """Just the recordings where ``rows`` is true."""
        return Inputs(
            {name: found._replace(values=found.values[rows]) for name, found in self.sets.items()},
            [self.recordings[row] for row in np.flatnonzero(rows).tolist()],
            self.seed,
            rows_of(self.groups, rows),
            known_rows(self.known, rows),
            rows_of(self.sample_weight, rows),
            rows_of(self.families, rows),
        )

    def complete_rows(self) -> np.ndarray:
        """Which recordings have no unknown label."""
        if self.known is None:
            return np.ones(len(self), bool)
        return np.asarray(self.known.all(axis=1))

    def known_cells(self, labels: np.ndarray) -> np.ndarray:
        """``known``, also when all are."""
        return np.ones(labels.shape, bool) if self.known is None else self.known

    def count(self, cells: np.ndarray) -> np.ndarray:
        """The sum of each column of (recordings, species), with each row at its sample weight."""
        totals = cells.sum(axis=0) if self.sample_weight is None else self.sample_weight @ cells
        return np.asarray(totals)

    def units(self) -> np.ndarray:
        """A number for each recording, equal for those that must be held out together."""
        for grouping in (self.groups, self.families):
            if grouping is not None and len(np.unique(grouping)) > 1:
                return np.unique(grouping, return_inverse=True)[1]
        return np.arange(len(self))

    def own_columns(self, name: str) -> np.ndarray:
        """Which cells of a set compare a recording with something cut from its own unit."""
        units, (values, origins) = self.units(), self.sets[name]
        unit_of = {r.id: unit for r, unit in zip(self.recordings, units, strict=True)}
        owners = [unit_of.get(origin, -1) for origin in origins or [""] * values.shape[1]]
        own: np.ndarray = units[:, None] == np.array(owners, int)
        return own


def is_named(name: str, patterns: Iterable[str]) -> bool:
    """Whether a feature set is among these names, in which ``*`` stands for anything."""
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)
