"""Paired comparison of out-of-fold scores: arrays of (repeats, recordings, species)."""

from typing import Any

import numpy as np
import pandas as pd

from mlsp.contest.folds import GroupBy, assign_folds, training_set
from mlsp.data.dataset import Dataset
from mlsp.errors import MlspError
from mlsp.parallel import parallel_map
from mlsp.recipes.pipeline import Training
from mlsp.scoring.intervals import bootstrap_weights, interval
from mlsp.scoring.metrics import mean_average_precision, weighted_auc

CHOSEN_ON_SAME_FOLDS = "chosen on the same folds, so optimistic"
_CHANGE = ("change", "change_low", "change_high")


class Bench:
    """Repeated folds and one set of resamples, which every comparison shares."""

    def __init__(
        self, dataset: Dataset, folds: int | None, group_by: GroupBy, repeats: int, seed: int,
        resamples: int,
    ) -> None:  # fmt: skip
        if repeats < 1:
            raise MlspError(f"repeats must be 1 or more, not {repeats}.")
        self.training: Training = training_set(dataset, group_by)
        self.truth = self.training.labels.to_numpy()
        self.repeats = [assign_folds(dataset, self.training, folds, group_by, seed)]
        count = len(np.unique(self.repeats[0]))
        self.repeats += [
            assign_folds(dataset, self.training, count, group_by, seed + repeat)
            for repeat in range(1, repeats)
        ]
        draws = bootstrap_weights(len(self.truth), self.training.groups, resamples, seed)
        self.weights = np.asfortranarray(np.vstack([np.ones(len(self.truth)), draws]))

    def blank(self) -> np.ndarray:
        return np.zeros((len(self.repeats), *self.truth.shape))

    def aucs(self, scores: np.ndarray, species: int | slice = slice(None)) -> np.ndarray:
        """The AUC and then its resamples, each averaged over the repeats."""
        truth = self.truth[:, species]
        found = [
            weighted_auc(truth, repeat[:, species], self.weights)
            for repeat in self.training.masked(scores)
        ]
        means: np.ndarray = np.mean(found, axis=0)
        return means

    def table(self, rows: list[tuple[str, str, np.ndarray]], best: int) -> pd.DataFrame:
        reference = self.aucs(rows[0][2])
        records = []
        for kind, name, scores in rows:
            aucs = self.aucs(scores)
            repeats = self.training.masked(scores)
            precision = np.mean([mean_average_precision(self.truth, found) for found in repeats])
            records.append((kind, name, *_spread(aucs), *_spread(aucs - reference), precision, ""))
        columns = ["kind", "name", "micro_auc", "low", "high", *_CHANGE, "mean_average_precision"]
        table = pd.DataFrame(records, columns=[*columns, "note"])
        table.loc[best, "note"] = f"best: {CHOSEN_ON_SAME_FOLDS}"
        return table

    def per_species(self, reference: np.ndarray, others: dict[str, np.ndarray]) -> pd.DataFrame:
        def effects(species: int) -> list[tuple[Any, ...]]:
            base = self.aucs(reference, species)
            about = self.training.labels.columns[species], self.truth[:, species].sum(), base[0]
            return [(k, *about, *_spread(self.aucs(v, species) - base)) for k, v in others.items()]

        found = parallel_map(effects, range(self.truth.shape[1]))
        columns = ["name", "species", "positives", "reference_auc", *_CHANGE]
        return pd.DataFrame([row for rows in found for row in rows], columns=columns)

    def frame(self, scores: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(scores[0], self.training.labels.index, self.training.labels.columns)


def _spread(values: np.ndarray) -> tuple[float, float, float]:
    return float(values[0]), *interval(values[1:])
