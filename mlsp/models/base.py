"""What a model is given, and what it must do."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import ClassVar, NamedTuple, Self

import numpy as np

from mlsp.catalog import Recording
from mlsp.component import Component
from mlsp.errors import MlspError
from mlsp.scoring.splits import make_folds

_INNER_FOLDS = 5


class FeatureSet(NamedTuple):
    """Values (recordings, columns), and the id of the recording that each column was cut from."""

    values: np.ndarray
    sources: Sequence[str] | None = None


@dataclass(frozen=True, eq=False)
class Inputs:
    """Feature sets by name, the recordings they describe, and which of those belong together.

    In training, ``known`` (recordings, species) is False where a label is neither present nor
    absent. None means that all are known.
    """

    sets: dict[str, FeatureSet]
    recordings: Sequence[Recording]
    seed: int = 0
    groups: np.ndarray | None = None
    known: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.recordings)

    @property
    def width(self) -> int:
        return sum(features.values.shape[1] for features in self.sets.values())

    def matrix(self) -> np.ndarray:
        """All the columns side by side, as float32."""
        blocks = [np.zeros((len(self), 0)), *(features.values for features in self.sets.values())]
        return np.hstack(blocks, dtype=np.float32)

    def only(self, names: Iterable[str] | None) -> "Inputs":
        """Just the named sets. A name may hold ``*``, and None names them all."""
        if names is None:
            return self
        return replace(self, sets={k: v for k, v in self.sets.items() if is_named(k, names)})

    def take(self, rows: np.ndarray) -> "Inputs":
        """Just the recordings where ``rows`` is true."""
        return Inputs(
            {name: found._replace(values=found.values[rows]) for name, found in self.sets.items()},
            [self.recordings[row] for row in np.flatnonzero(rows).tolist()],
            self.seed,
            None if self.groups is None else self.groups[rows],
            None if self.known is None or self.known[rows].all() else self.known[rows],
        )

    def complete_rows(self) -> np.ndarray:
        """Which recordings have no unknown label."""
        return (
            np.ones(len(self), bool) if self.known is None else np.asarray(self.known.all(axis=1))
        )

    def known_cells(self, labels: np.ndarray) -> np.ndarray:
        """``known``, also when all are."""
        return np.ones(labels.shape, bool) if self.known is None else self.known

    def units(self) -> np.ndarray:
        """A number for each recording, equal for those that must be held out together."""
        if self.groups is None or len(np.unique(self.groups)) < 2:
            return np.arange(len(self))
        return np.unique(self.groups, return_inverse=True)[1]

    def own_columns(self, name: str) -> np.ndarray:
        """Which cells of a set compare a recording with something cut from its own unit."""
        units, (values, sources) = self.units(), self.sets[name]
        unit_of = {r.id: unit for r, unit in zip(self.recordings, units, strict=True)}
        owners = [unit_of.get(source, -1) for source in sources or [""] * values.shape[1]]
        own: np.ndarray = units[:, None] == np.array(owners, int)
        return own


def is_named(name: str, patterns: Iterable[str]) -> bool:
    """Whether a feature set is among these names, in which ``*`` stands for anything."""
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


def smoothed_frequencies(labels: np.ndarray, known: np.ndarray) -> np.ndarray:
    """How common each species is. Never 0 or 1, even for a species that was not seen."""
    frequencies: np.ndarray = (labels.sum(axis=0) + 0.5) / (known.sum(axis=0) + 1)
    return frequencies


class Model(Component):
    """Scores each species in each recording from 0 to 1, where above 0.5 means present.

    ``features`` names the feature sets that the model sees; by default it sees all. A model with
    nothing to learn from predicts each species' frequency.
    """

    family = "model"
    # What the model reads from recordings itself, in place of features: "audio" or "bags".
    reads: ClassVar[str | None] = None

    features: tuple[str, ...] | None = None

    def fit(self, inputs: Inputs, labels: np.ndarray) -> Self:
        """Learn from boolean labels (recordings, species)."""
        self.prior_ = smoothed_frequencies(labels, inputs.known_cells(labels))
        if inputs.known is not None and not self.handles_unknown():
            complete = inputs.complete_rows()
            if not complete.any():
                raise MlspError(
                    f"The model {self.name!r} learns only from recordings whose labels are all "
                    "known, and there are none. Use the default recipe."
                )
            inputs, labels = inputs.take(complete), labels[complete]
        self.trained_ = self.can_learn_from(inputs) and len(inputs) > 1 and bool(labels.any())
        if self.trained_:
            self._fit(inputs.only(self.features), labels)
        return self

    def predict(self, inputs: Inputs) -> np.ndarray:
        """Scores (recordings, species)."""
        if not (self.trained_ and len(inputs)):
            return np.tile(self.prior_, (len(inputs), 1))
        return np.clip(self._predict(inputs.only(self.features)), 0, 1).astype(float)

    def handles_unknown(self) -> bool:
        """Whether ``_fit`` heeds ``Inputs.known``. If not, it gets only wholly known rows."""
        return bool(self.parts())

    def can_learn_from(self, inputs: Inputs) -> bool:
        """Whether any of what the model uses is there."""
        inputs = inputs.only(self.features)
        if self.parts():
            return any(part.can_learn_from(inputs) for part in self.parts())
        return bool(self.reads or inputs.width)

    def sees(self, name: str) -> bool:
        """Whether a feature set of this name would reach a classifier."""
        if self.features is not None and not is_named(name, self.features):
            return False
        return any(part.sees(name) for part in self.parts()) if self.parts() else not self.reads

    def fit_for_stack(self, inputs: Inputs, labels: np.ndarray) -> np.ndarray:
        """Fit, and return the ``evidence`` that each recording gets when it is held out."""
        folds = make_folds(labels, _INNER_FOLDS, groups=inputs.units(), seed=inputs.seed)
        parts = [
            self.clone().fit(inputs.take(~held), labels[~held]).evidence(inputs.take(held))
            for held in (folds == fold for fold in np.unique(folds))
        ]
        self.fit(inputs, labels)
        held_out = np.empty((*labels.shape, parts[0].shape[2]))
        held_out[np.argsort(folds, kind="stable")] = np.concatenate(parts)
        return held_out

    def evidence(self, inputs: Inputs) -> np.ndarray:
        """What a stack learns from, on any scale: (recordings, species, kinds)."""
        return np.log(self.predict(inputs) + 0.003)[..., None]

    def parts(self) -> list["Model"]:
        """The models that this one combines."""
        values = (v if isinstance(v, tuple) else (v,) for v in self.get_params().values())
        return [part for value in values for part in value if isinstance(part, Model)]

    def walk(self) -> Iterator["Model"]:
        """This model and all those inside it."""
        yield self
        for part in self.parts():
            yield from part.walk()

    def _fit(self, inputs: Inputs, labels: np.ndarray) -> None:
        raise NotImplementedError

    def _predict(self, inputs: Inputs) -> np.ndarray:
        raise NotImplementedError
