"""Thresholds, and the precision and recall to expect from them."""

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlsp._plumbing.choices import GroupBy
from mlsp.data.dataset import Dataset
from mlsp.data.negatives import has_background
from mlsp.evaluation.cv import CrossValidation, predict_folds
from mlsp.evaluation.folds import DEFAULT_FOLDS, TiedTogetherError, assign_folds, training_set
from mlsp.plugin.training import Training
from mlsp.recipes.recipe import Recipe
from mlsp.scoring.splits import can_hold_out, held_out, make_folds
from mlsp.scoring.thresholds import choose_thresholds, pooled_rates, precision_and_recall

log = logging.getLogger("mlsp")


class Expectations(NamedTuple):
    """A row for each species, the overall figures, each species' AUC, and their source."""

    species: pd.DataFrame
    scores: dict[str, float]
    aucs: list[float]
    validation: CrossValidation


class _Judge:
    """Cross-validations of one recipe under different folds, all judged by one rule of thresholds.

    That rule learns from scores like those that the final model gives. So its folds hold out what
    that model's own combiner does, whatever is held out for a figure.
    """

    def __init__(
        self, dataset: Dataset, recipe: Recipe, training: Training, folds: int | None
    ) -> None:
        self.dataset, self.recipe, self.training, self.folds = dataset, recipe, training, folds
        self.scored = training.scored
        self.truth, self.seed = self.scored.labels.to_numpy(), recipe.seed or 0
        self._results: dict[bytes, CrossValidation] = {}
        self.usual_folds = assign_folds(dataset, training, folds, "group", self.seed)
        assigned = self.usual_folds
        if not can_hold_out(self.truth, assigned):
            log.warning(
                "Most species occur in only one clip, file or fold, or there are very few clips. "
                "So the data cannot show how well they would be found in another. Label more."
            )
            assigned = make_folds(
                self.truth, folds or DEFAULT_FOLDS, groups=self.scored.families, seed=self.seed
            )
        self.comparable = self.scored.masked(
            self.validate(assigned).predictions.to_numpy(copy=True)
        )
        for held in held_out(assigned):  # A fit that never met a species is unlike the final one.
            self.comparable[np.ix_(held, ~training.met_without(held))] = np.nan

    def validate(self, assigned: np.ndarray) -> CrossValidation:
        key = pd.factorize(assigned)[0].tobytes()
        if key not in self._results:
            self._results[key] = predict_folds(self.dataset, self.recipe, self.training, assigned)
        return self._results[key]

    def folds_by(self, group_by: GroupBy) -> tuple[np.ndarray, np.ndarray | None]:
        """The folds that hold out a kind of group, and those groups."""
        if group_by == "group":
            return self.usual_folds, self.scored.groups
        grouped = training_set(self.dataset, group_by)
        return assign_folds(
            self.dataset, grouped, self.folds, group_by, self.seed
        ), grouped.scored.groups

    def detections(self, assigned: np.ndarray) -> np.ndarray:
        """What is found in each fold at thresholds that were chosen on the others."""
        scores = self.scored.masked(self.validate(assigned).predictions.to_numpy())
        detected = np.zeros_like(self.truth)
        for held in held_out(assigned):
            thresholds = choose_thresholds(self.truth[~held], self.comparable[~held])
            detected[held] = scores[held] >= thresholds
        return detected


def _can_hold_out_sites(dataset: Dataset, scored: Training) -> bool:
    # In a BirdCLEF folder, nearly every recording is from a new place already.
    if dataset.soundscapes or len({item.site for item in scored.items if item.site}) < 2:
        return False
    try:
        training_set(dataset, "site")
    except TiedTogetherError as error:
        log.warning("%s There is no figure for a new site.", error)
        return False
    return True


def expectations(
    dataset: Dataset,
    recipe: Recipe,
    training: Training,
    learnable: np.ndarray,
    *,
    folds: int | None,
    group_by: GroupBy,
) -> Expectations:
    """``group_by`` chooses what the figures hold out. It has no say in the thresholds."""
    judge = _Judge(dataset, recipe.without("smoothing"), training, folds)  # As a scan scores.
    truth = judge.truth & learnable
    assigned, groups = judge.folds_by(group_by)
    validation, detected = judge.validate(assigned), judge.detections(assigned) & learnable
    species = validation.per_species[["species", "positives"]].assign(
        threshold=choose_thresholds(truth, np.where(learnable, judge.comparable, np.nan))
    )
    species = species.join(precision_and_recall(truth, detected))
    low, high = validation.interval
    scores = validation.scores | {"micro_auc_low": low, "micro_auc_high": high}
    scores |= pooled_rates(truth, detected, groups)
    if _can_hold_out_sites(dataset, judge.scored):
        log.info("Holding out each site")
        assigned, sites = judge.folds_by("site")
        rates = pooled_rates(truth, judge.detections(assigned) & learnable, sites)
        rates["micro_auc"] = judge.validate(assigned).scores["micro_auc"]
        scores |= {f"new_site_{name}": value for name, value in rates.items()}
    if not has_background(dataset):  # Nothing shows how often empty audio misleads.
        promises = [name for name in scores if name.startswith(("precision", "new_site_precision"))]
        scores |= dict.fromkeys(promises, np.nan)
        species[["precision", "precision_low", "precision_high"]] = np.nan
    return Expectations(
        species, scores, list(validation.per_species["auc"]), judge.validate(judge.usual_folds)
    )
