"""Predicting a submission's rows with a model that is already trained."""

from __future__ import annotations

import logging
import os
from dataclasses import replace
from typing import Any

import pandas as pd

from mlsp._plumbing.errors import MlspError, some
from mlsp.data.dataset import Dataset, Item
from mlsp.data.names import name_key
from mlsp.inference.detector import Detector
from mlsp.inference.model import TrainedModel
from mlsp.inference.predicting import best_scores
from mlsp.models.base import Model
from mlsp.networks.locating import is_network
from mlsp.scoring.metrics.base import Metric, chosen_metric

log = logging.getLogger("mlsp")


def is_saved(model: Any) -> bool:
    """Whether ``model=`` is one to predict with as it is, and not one to train."""
    if not isinstance(model, str):
        return isinstance(model, Detector | os.PathLike)
    is_a_path = os.path.exists(model) or bool(set(model) & {".", "/", os.sep})
    return model not in Model.registered() and (is_a_path or is_network(model))


class SavedModel:
    """A detector, and a data set that has its species."""

    def __init__(self, detector: Detector, dataset: Dataset) -> None:
        if "audio" not in dataset.holds():
            raise MlspError(f"{dataset.path} has no audio, and a saved model works from audio.")
        own = list(detector.species["species"])
        numbers = detector.numbers_of(dataset) if dataset.species else {}
        if dataset.species and not numbers:
            raise MlspError(
                f"The model knows none of the species of {dataset.path}, such as "
                f"{some(dataset.species, 3)}. It has {some(own, 3)}."
            )
        if unknown := [code for code in dataset.species if code not in numbers]:
            log.warning(
                "The model does not know %d of the %d species, which score 0: %s.",
                *(len(unknown), len(dataset.species), some(unknown)),
            )
        if not dataset.species or (isinstance(detector, TrainedModel) and not dataset.class_ids):
            listed = set(map(name_key, dataset.species))  # The labels may name only a few.
            numbers |= {code: at for at, code in enumerate(own) if name_key(code) not in listed}
        species = list(dict.fromkeys([*dataset.species, *numbers]))
        self.dataset = replace(
            dataset, labels=dataset.labels.reindex(columns=species, fill_value=False)
        )
        self.detector, self.numbers = detector, numbers

    def predict(self, items: list[Item]) -> pd.DataFrame:
        """Scores for each of the data's species, smoothed if the model's recipe said so."""
        detector, columns = self.detector, list(self.numbers.values())
        scores = best_scores(detector.scorer().fitted, items, detector.window, columns)
        if isinstance(detector, TrainedModel):
            scores = detector.pipeline.smoothed(scores, items)
        named = scores.set_axis(list(self.numbers), axis=1)
        return named.reindex(columns=self.dataset.species, fill_value=0.0)

    def thresholds(self, metric: str | Metric | None) -> pd.Series:
        """Those that training tuned for a submission, or else those of a scan."""
        detector = self.detector
        tuned = detector.about.get("decisions") if isinstance(detector, TrainedModel) else None
        if metric and chosen_metric(metric).name != (tuned and tuned["metric"]):
            name = chosen_metric(metric).name
            raise MlspError(
                f"The model's thresholds were not tuned for {name}. Train it with --metric {name}, "
                "or leave out --metric."
            )
        own = pd.Series(tuned["thresholds"]) if tuned else detector.species["threshold"]
        found = own.iloc[list(self.numbers.values())].set_axis(list(self.numbers))
        return found.reindex(self.dataset.species, fill_value=0.5)
