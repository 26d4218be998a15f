"""Paired comparison of out-of-fold scores: arrays of (repeats, recordings, species)."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mlsp._plumbing.choices import GroupBy
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.parallel import parallel_map
from mlsp.data.dataset import Dataset
from mlsp.data.load import layout_of
from mlsp.evaluation.folds import assign_folds, at_chance_where_unmet, training_set
from mlsp.scoring.decisions import as_judged
from mlsp.scoring.intervals import bootstrap_draws
from mlsp.scoring.metrics.auc import MicroAuc, resampled_auc
from mlsp.scoring.metrics.average_precision import mean_average_precision
from mlsp.scoring.metrics.base import Metric, chosen_metric

CHOSEN_ON_SAME_FOLDS = "chosen on the same folds, so optimistic"
_CHANGE = ("change", "change_low", "change_high")


class Trial(NamedTuple):
    """The keywords that say how comparisons are made."""

    folds: int | None
    group_by: GroupBy
    repeats: int
    resamples: int
    metric: str | Metric | None


class Bench:
    """Repeated folds and one set of resamples, which every comparison shares."""

    def __init__(self, dataset: Dataset, trial: Trial, seed: int) -> None:
        if trial.repeats < 1:
            raise MlspError(f"repeats must be 1 or more, not {trial.repeats}.")
        self.metric = chosen_metric(trial.metric, layout_of(dataset).metric)
        self.training = training_set(dataset, trial.group_by)
        self.scored, self.has_soundscapes = self.training.scored, bool(dataset.soundscapes)
        self.truth = self.scored.labels.to_numpy()
        self.repeats = [assign_folds(dataset, self.training, trial.folds, trial.group_by, seed)]
        count = len(np.unique(self.repeats[0]))
        self.repeats += [
            assign_folds(dataset, self.training, count, trial.group_by, seed + repeat)
            for repeat in range(1, trial.repeats)
        ]
        draws = bootstrap_draws(len(self.truth), self.scored.groups, trial.resamples, seed)
        # The first row is the data as it is.
        self.draws = np.asfortranarray(np.vstack([np.ones(len(self.truth)), draws]))

    def blank(self) -> np.ndarray:
        return np.zeros((len(self.repeats), *self.truth.shape))

    def pooled(self, scores: np.ndarray) -> np.ndarray:
        """The folds' scores, as ``cross_validate`` would give them in each repeat."""
        if not self.has_soundscapes:
            return scores
        pairs = zip(scores, self.repeats, strict=True)
        return np.array([at_chance_where_unmet(own, self.training, folds) for own, folds in pairs])

    def merit(self, scores: np.ndarray) -> float:
        """The metric over the repeats, turned so that greater is better."""
        values = [self.metric.of(self.truth, repeat) for repeat in self._judged(scores)]
        return float(self.metric.merit(values).mean())

    def table(self, rows: list[tuple[str, str, np.ndarray]], best: int) -> pd.DataFrame:
        """A row for each (kind, name, scores), against the first."""
        resampled = [self._resampled(scores) for _, _, scores in rows]
        records = [
            (
                kind,
                name,
                *_spread(values, self.metric),
                *_spread(values - resampled[0], self.metric),
            )
            for (kind, name, _), values in zip(rows, resampled, strict=True)
        ]
        table = pd.DataFrame(
            records, columns=["kind", "name", self.metric.name, "low", "high", *_CHANGE]
        )
        table["mean_average_precision"] = [
            np.mean(
                [mean_average_precision(self.truth, repeat) for repeat in self.scored.masked(s)]
            )
            for _, _, s in rows
        ]
        table["note"] = ""
        table.loc[best, "note"] = f"best: {CHOSEN_ON_SAME_FOLDS}"
        return table

    def per_species(self, reference: np.ndarray, others: dict[str, np.ndarray]) -> pd.DataFrame:
        """Each species' change in AUC from the reference to each of the others."""
        masked = {name: self.scored.masked(scores) for name, scores in others.items()}
        reference = self.scored.masked(reference)

        def effects(species: int) -> list[tuple[Any, ...]]:
            truth = self.truth[:, species]

            def aucs(scores: np.ndarray) -> np.ndarray:
                found = [resampled_auc(truth, repeat[:, species], self.draws) for repeat in scores]
                return np.asarray(np.mean(found, axis=0))

            base = aucs(reference)
            about = self.scored.labels.columns[species], truth.sum(), base[0]
            return [
                (name, *about, *_spread(aucs(s) - base, MicroAuc())) for name, s in masked.items()
            ]

        found = parallel_map(effects, range(self.truth.shape[1]))
        columns = ["name", "species", "positives", "reference_auc", *_CHANGE]
        return pd.DataFrame([row for rows in found for row in rows], columns=columns)

    def frame(self, scores: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(scores[0], self.scored.labels.index, self.scored.labels.columns)

    def _judged(self, scores: np.ndarray) -> list[np.ndarray]:
        pairs = zip(self.scored.masked(scores), self.repeats, strict=True)
        return [as_judged(self.metric, self.truth, repeat, folds) for repeat, folds in pairs]

    def _resampled(self, scores: np.ndarray) -> np.ndarray:
        """The metric and then its resamples, each averaged over the repeats."""
        repeats = self._judged(scores)
        found = [self.metric.resampled(self.truth, repeat, self.draws) for repeat in repeats]
        return np.asarray(np.mean(found, axis=0))


def _spread(values: np.ndarray, metric: Metric) -> tuple[float, float, float]:
    return float(values[0]), *metric.interval(values[0], values[1:])
