"""A pretrained network as a model of its own species."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from mlsp._plumbing.component import Component
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import PathLike
from mlsp._plumbing.parallel import parallel_map
from mlsp.data.dataset import Dataset, Item
from mlsp.inference.detector import HOLDS_MOST_BIRDS, Detector
from mlsp.inference.events import EventScorer
from mlsp.inference.scorers import SpeciesScorer, Stretch
from mlsp.networks.classes import Classes, read_classes
from mlsp.networks.description import Description
from mlsp.networks.locating import Located, locate
from mlsp.networks.runtimes import open_graph
from mlsp.networks.user import NetworkUser, described

log = logging.getLogger("mlsp")

_CLIPS_AT_ONCE = 32
_LOWEST_SCORE_STORED = 5e-4
_BIRDNETS_SAMPLES = 144_000  # Also those of the classifiers that people train on top of it.


class NetworkClassifier(NetworkUser):
    """Each class's best score in a clip."""

    family = "network classifier"
    name = "network-classifier"

    species_: list[str]

    def predict(self, items: Sequence[Item]) -> pd.DataFrame:
        batches = [items[at : at + _CLIPS_AT_ONCE] for at in range(0, len(items), _CLIPS_AT_ONCE)]
        scores = [np.zeros((0, len(self.species_))), *parallel_map(self._scores, batches)]
        ids = pd.Index([item.id for item in items], name="id")
        return pd.DataFrame(np.vstack(scores, dtype=np.float32), ids, self.species_)

    def fitted_parts(self) -> list[Component]:
        return [self]

    def _scores(self, items: Sequence[Item]) -> np.ndarray:
        network, clips = self.network(), [item.audio for item in items]
        by_clip = [network.consecutive(clip) for clip in clips]
        windows = [window for own in by_clip for window in own]
        scores = expit(network.logits(windows, is_lasting=all(clip.cached for clip in clips)))
        # Digital silence scores 0. A few samples are enough to clear most windows.
        scores[[np.ptp(window[::16]) == 0 and np.ptp(window) == 0 for window in windows]] = 0
        firsts = np.cumsum([0, *map(len, by_clip)])[:-1]
        return np.asarray(np.maximum.reduceat(scores, firsts))


class NetworkScorer(SpeciesScorer):
    """Of thousands of classes, only the few that score at all are stored: a place and a score."""

    def gather(self, outputs: Any, stretches: list[Stretch], windows: int) -> np.ndarray:
        scores = super().gather(outputs, stretches, windows).ravel()
        places = np.flatnonzero(scores >= _LOWEST_SCORE_STORED)
        return np.column_stack([places.astype(np.int32), scores[places].view(np.int32)])

    def scores(self, values: np.ndarray, windows: int) -> np.ndarray:
        scores = np.zeros((windows, len(self.fitted.species_)), np.float32)
        scores.flat[values[:, 0]] = values[:, 1].view(np.float32)
        return scores


class NetworkEventScorer(EventScorer, NetworkScorer):
    """Calls, beside scores that are stored as a network's are."""


@dataclass(frozen=True, eq=False, repr=False)
class NetworkModel(Detector):
    """A pretrained network with its own species, as ``load_model`` opens it.

    Parameters
    ----------
    classifier, located, classes
        The network, its files, and the names of its classes.
    species : pandas.DataFrame
        Each class's scientific name as ``species``, its common ``name``, and its ``threshold``.
    window : float
        The seconds that the network hears at once.
    plugins : tuple
        Empty, as it needs none.

    Examples
    --------
    >>> issubclass(mlsp.NetworkModel, mlsp.TrainedModel)  # It can predict and scan, but not save.
    False
    """

    classifier: NetworkClassifier
    located: Located
    classes: Classes
    species: pd.DataFrame
    window: float
    plugins: tuple[Path, ...] = ()

    @property
    def name(self) -> str:
        return self.located.title

    @property
    def sample_rate(self) -> int:
        description = self.classifier.network().description
        rate, highest_hz = description.sample_rate, description.highest_hz
        return min(round(2 * highest_hz), rate) if highest_hz else rate

    def can_rule_out(self, sample_rate: int) -> np.ndarray:
        """Nothing says which of its species a very low rate leaves out."""
        return np.full(len(self.species), sample_rate >= min(HOLDS_MOST_BIRDS, self.sample_rate))

    def credit(self) -> str:
        """Its makers and its licence, if they are known."""
        return self.located.known.credit() if self.located.known else ""

    def numbers_of(self, dataset: Dataset) -> dict[str, int]:
        return self.classes.of_species(dataset)

    def scorer(self) -> NetworkScorer:
        return NetworkScorer(self.classifier)

    def event_scorer(self) -> NetworkEventScorer:
        return NetworkEventScorer(self.classifier)

    def files(self) -> list[Path]:
        return self.located.files()

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        return f"{self.name}, for windows of {self.window:g} s.", [self.species]


def load_network(given: PathLike, names: PathLike | None) -> NetworkModel:
    """``names`` lists its classes, in place of any list that comes with it."""
    located = locate(given)
    located = replace(located, names=Path(names)) if names else located
    if located.names is None:
        raise MlspError(
            f"No list of classes lies beside {located.path}. Name one with --names: a file with a "
            "line for each class, in the network's order."
        )
    classifier = NetworkClassifier(weights=located.path, description=_with_scores(located))
    network = classifier.network()
    classes = read_classes(located.names, network.classes)
    classifier.species_ = classes.species
    classifier.remember_network()
    species = pd.DataFrame({"species": classes.species, "name": classes.common_names})
    species["threshold"] = network.description.threshold
    return NetworkModel(classifier, located, classes, species, network.seconds)


def _with_scores(located: Located) -> Description:
    """At a wrong rate a network names the wrong species, so none is guessed without a sign."""
    given, path = located.description, located.path
    if given and given.scores is not None:
        return described(located, {"scores": given.scores})
    graph = open_graph(path)
    if given is None and graph.samples != _BIRDNETS_SAMPLES:
        raise MlspError(
            f"Nothing says what sample rate {path} takes. Describe it in a file beside it, "
            f"{path.with_suffix('.toml').name}, with a line such as sample_rate = 32000. "
            "docs/networks.md has the rest."
        )
    scores = graph.likely_scores()
    if len(set(graph.outputs.values())) > 1:
        log.warning("The output %r of %s is taken as its scores.", graph.tensors[scores], path)
    return described(located, {"scores": scores} | ({} if given else {"peak": None}))
