"""What a pretrained network itself says of each species."""

import logging
from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt

from mlsp._plumbing.errors import MlspError, some
from mlsp.audio.clip import Clip
from mlsp.data.dataset import Dataset
from mlsp.networks.classes import read_classes
from mlsp.networks.user import NetworkUser
from mlsp.plugin.base import Plugin
from mlsp.plugin.recording import Recording

log = logging.getLogger("mlsp")


class NetworkScores(NetworkUser, Plugin):
    """A pretrained network's highest log-odds in a clip, for each species that it knows.

    A species that it does not know has a column of 0. ``classes`` gives the number of each species'
    class. By default they are matched by scientific name, or else by code or common name.
    """

    name = "network-scores"
    source = "The network's makers; mind their licence"
    learns_from_absence = False

    classes: dict[str, NonNegativeInt] | None = None

    def for_data(self, key: str, dataset: Dataset) -> dict[str, Plugin]:
        if self.classes is not None:
            return {key: self.settled()}
        located = self.located()
        if not (located.names and located.description and located.description.scores is not None):
            log.info("%s comes with no classes, so %s is left out.", located.title, key)
            return {}
        classes = read_classes(located.names, self.network().classes).of_species(dataset)
        if unknown := [code for code in dataset.species if code not in classes]:
            log.info(
                "%s knows %d of the %d species by name. It has no score of its own for: %s.",
                *(located.title, len(classes), len(dataset.species), some(unknown)),
            )
        return {key: self.settled(classes=classes)} if classes else {}

    def fit(self, recordings: Sequence[Recording], labels: pd.DataFrame) -> Self:
        self.species_ = list(labels.columns)
        self.remember_network()
        return self

    def columns(self) -> list[str]:
        return self.species_

    def measure(self, clip: Clip) -> np.ndarray:
        network = self.network()
        if not self.classes or network.description.scores is None:
            raise MlspError(
                "Outside a recipe, network-scores needs its classes, and a network whose "
                "description names its scores."
            )
        if (highest := max(self.classes.values())) >= network.classes:
            raise MlspError(f"{network.path} has no class {highest}.")
        windows, classes = network.covering(clip), list(self.classes.values())
        return np.asarray(network.logits(windows, classes, is_lasting=clip.cached).max(axis=0))

    def transform(self, recordings: Sequence[Recording]) -> np.ndarray:
        known = pd.DataFrame(super().transform(recordings), columns=list(self.classes or ()))
        return known.reindex(columns=self.species_, fill_value=0).to_numpy()
