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
from mlsp.networks.user import NetworkUser
from mlsp.plugin.base import Plugin
from mlsp.plugin.recording import Recording

log = logging.getLogger("mlsp")


class NetworkScores(NetworkUser, Plugin):
    """A pretrained network's highest log-odds in a clip, for each species that it knows.

    A species that it does not know has a column of 0. A data set's are matched by scientific name,
    or else by code or common name. ``classes`` gives the network's name for any code, and outside a
    recipe must give them all. A saved recipe has the ``numbers`` of the classes that were matched.
    """

    name = "network-scores"
    source = "The network's makers; mind their licence"
    learns_from_absence = False

    classes: dict[str, str] | None = None
    numbers: dict[str, NonNegativeInt] | None = None

    def for_data(self, key: str, dataset: Dataset) -> dict[str, Plugin]:
        title, own = self.located().title, self.network_classes()
        if own is None and not (self.numbers and self.is_as_saved()):
            log.info("No list of the classes of %s was found, so %s is left out.", title, key)
            return {}
        matched = own.of_species(dataset) | self._named() if own else self.numbers or {}
        numbers = {code: matched[code] for code in dataset.species if code in matched}
        if unknown := [code for code in dataset.species if code not in numbers]:
            log.info(
                "%s knows %d of the %d species by name. It has no score of its own for: %s.",
                *(title, len(numbers), len(dataset.species), some(unknown)),
            )
        return {key: self.settled(numbers=numbers)} if numbers else {}

    def fit(self, recordings: Sequence[Recording], labels: pd.DataFrame) -> Self:
        self.species_ = list(labels.columns) or list(self._numbers())
        self.remember_network()
        return self

    def columns(self) -> list[str]:
        return self.species_

    def measure(self, clip: Clip) -> np.ndarray:
        network, numbers = self.network(), list(self._numbers().values())
        logits = network.logits(network.covering(clip), numbers, is_lasting=clip.cached)
        return np.asarray(logits.max(axis=0))

    def transform(self, recordings: Sequence[Recording]) -> np.ndarray:
        known = pd.DataFrame(super().transform(recordings), columns=list(self._numbers()))
        return known.reindex(columns=self.species_, fill_value=0).to_numpy()

    def _numbers(self) -> dict[str, int]:
        if "numbers" not in self._derived:
            numbers = self.numbers if self.numbers and self.is_as_saved() else self._named()
            if not numbers or self.network().description.scores is None:
                raise MlspError(
                    "Outside a recipe, or in a grid, network-scores needs a network whose scores "
                    "are described, and its classes, as in classes={'wren': 'Eurasian Wren'}."
                )
            if (highest := max(numbers.values())) >= self.network().classes:
                raise MlspError(f"{self.located().path} has no class {highest}.")
            self._derived["numbers"] = numbers
        return dict(self._derived["numbers"])

    def _named(self) -> dict[str, int]:
        own, numbers = self.classes and self.network_classes(), {}
        for code, name in (self.classes or {}).items():
            if not own or (number := own.find(name)) is None:
                raise MlspError(f"{self.located().title} has no class that is named {name!r}.")
            numbers[code] = number
        return numbers
