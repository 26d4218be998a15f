"""Binary relevance: one classifier for each species."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from pydantic import PositiveInt

from mlsp._numeric.scaling import Scaler
from mlsp._plumbing.parallel import parallel_map
from mlsp.models.base import Model
from mlsp.plugin.inputs import Inputs
from mlsp.plugin.training import rows_of


class SpeciesTask(NamedTuple):
    """One species' training rows, whether it is in each, a seed, and which rows go together."""

    rows: np.ndarray
    present: np.ndarray
    sample_weight: np.ndarray | None
    seed: tuple[int, ...]
    units: np.ndarray | None = None


class BinaryRelevance(Model):
    """A species that is always or never present in training gets its smoothed frequency.

    ``select`` keeps each species' best columns by F-test. Given as a range, the number grows from
    its start, for the rarest species, to its end, for the commonest.
    """

    select: PositiveInt | tuple[PositiveInt, PositiveInt] | None = None

    def _fit_one(self, task: SpeciesTask) -> Any:
        """What to keep of one species' classifier."""
        raise NotImplementedError

    def _predict_one(self, fitted: Any, rows: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def handles_unknown(self) -> bool:
        return True

    def handles_sample_weight(self) -> bool:
        return True

    def _rows(self, inputs: Inputs) -> np.ndarray:
        return inputs.matrix()

    def _to_learn_from(self, rows: np.ndarray) -> np.ndarray:
        """The rows in the form that ``_fit_one`` takes, made once for all species."""
        return rows

    def learn(self, inputs: Inputs, labels: np.ndarray) -> None:
        rows, units = self._rows(inputs), inputs.units()
        self.columns_ = self._selected(rows, labels, inputs.known)
        rows = self._to_learn_from(rows)

        def fit_species(species: int) -> Any:
            known = slice(None) if inputs.known is None else inputs.known[:, species]
            present = labels[known, species]
            if present.all() or not present.any():
                return None
            own_rows, seed = self._columns(rows, species)[known], (inputs.seed, species)
            sample_weight = rows_of(inputs.sample_weight, known)
            return self._fit_one(SpeciesTask(own_rows, present, sample_weight, seed, units[known]))

        with warnings.catch_warnings(action="ignore"):  # Of convergence, which is close enough.
            self.fitted_ = parallel_map(fit_species, range(labels.shape[1]), f"Fitting {self.name}")

    def infer(self, inputs: Inputs) -> np.ndarray:
        rows = self._rows(inputs)
        scores = np.tile(self.prior_, (len(rows), 1))
        for species, fitted in enumerate(self.fitted_):
            if fitted is not None:
                scores[:, species] = self._predict_one(fitted, self._columns(rows, species))
        return scores

    def _columns(self, rows: np.ndarray, species: int) -> np.ndarray:
        return rows if self.columns_ is None else rows[:, self.columns_[species]]

    def _selected(
        self, rows: np.ndarray, labels: np.ndarray, known: np.ndarray | None
    ) -> list[np.ndarray] | None:
        if self.select is None:
            return None
        fewest, most = (self.select, self.select) if isinstance(self.select, int) else self.select
        positives = labels.sum(axis=0)
        counts = np.interp(positives, [positives.min(), positives.max()], [fewest, most])
        if known is not None:  # At its species' mean, a label adds nothing to a correlation.
            labels = np.where(known, labels, positives / np.maximum(known.sum(axis=0), 1))
        # With two classes, F grows with the size of the correlation.
        order = np.argsort(-np.abs(correlations(rows, labels)), axis=1, kind="stable")
        return [np.sort(best[: round(count)]) for best, count in zip(order, counts, strict=True)]


def correlations(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Pearson correlation of each species with each column: (species, columns)."""
    targets = labels.astype(np.float32)
    standard = [Scaler().fit(side).transform(side) for side in (targets, rows)]
    products: np.ndarray = standard[0].T @ standard[1] / len(rows)
    return products
