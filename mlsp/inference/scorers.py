"""What runs over windows: a model for scores, a plugin for features, a segmenter for events."""

from __future__ import annotations

import functools
import json
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from mlsp._plumbing import cache, state
from mlsp._plumbing.component import FAMILIES, Component
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import file_digest, spellings
from mlsp._plumbing.roles import Role
from mlsp.data.dataset import Item
from mlsp.networks.user import NetworkUser
from mlsp.plugin.base import Plugin
from mlsp.plugin.shipment import Shipment, can_be_imported

if TYPE_CHECKING:
    from mlsp.bags.segmenter import Segmenter
    from mlsp.plugin.extractor import Extractor

# Raise this when the same scorer would make something else of the same file: a change to decoding,
# to mixing or to a built-in component. Stored windows outlive every other upgrade.
HEARING_VERSION = 4


class Stretch(NamedTuple):
    """Audio that a scorer hears, its start in the file in seconds, and its window in the piece."""

    item: Item
    start: float
    window: int


class Classifier(Protocol):
    """A fitted pipeline, or a network with its own classes."""

    species_: list[str]

    def predict(self, items: Sequence[Item]) -> pd.DataFrame: ...

    def fitted_parts(self) -> list[Component]: ...


class Scorer:
    """Something fitted, and the users' files that define it."""

    def __init__(self, fitted: Any, plugin_files: Sequence[Path] = ()) -> None:
        self.fitted, self.plugin_files = fitted, list(plugin_files)

    def parts(self) -> list[Component]:
        raise NotImplementedError

    def run(self, items: list[Item]) -> Sequence[np.ndarray] | np.ndarray:
        """An array for each stretch of audio."""
        raise NotImplementedError

    def gather(self, outputs: Any, stretches: list[Stretch], windows: int) -> np.ndarray:
        """What to store for one piece. A silent window has no stretch."""
        raise NotImplementedError

    def table(self, values: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> pd.DataFrame:
        """What ``gather`` gave, for windows at these seconds."""
        raise NotImplementedError

    def is_lasting(self) -> bool:
        """mlsp cannot tell when another's code has changed, so its results last only one run."""
        return all(part.is_built_in() for part in self.parts())

    def needs_site(self) -> bool:
        return any("site" in part.needs for part in self.parts() if isinstance(part, Plugin))

    def uses_site(self) -> bool:
        """Outside code may read the site without saying so."""
        return self.needs_site() or not self.is_lasting()

    def can_leave_process(self) -> bool:
        """Whether another process could load it."""
        return can_be_imported(self.parts()) and self._saved_digest is not None

    @functools.cached_property
    def version(self) -> str:
        """A digest of all that shapes the results, and of nothing else."""
        return self._saved_digest or uuid.uuid4().hex

    @functools.cached_property
    def _saved_digest(self) -> str | None:
        """None for what cannot be saved, and so cannot be known again."""
        arrays: list[np.ndarray] = []
        try:
            content = state.encode(self.fitted, arrays)
        except MlspError:
            return None
        for saved in state.encoded_components(content):
            kind = FAMILIES[saved["family"]].lookup(saved["spec"]["name"])
            # The same network, wherever it is. Its digest is among what was learned.
            saved["spec"] |= dict.fromkeys(kind.parameters_for(Role.NETWORK))
        code = [file_digest(file) for file in self.plugin_files]
        described = json.dumps(content, sort_keys=True)
        return cache.digest(HEARING_VERSION, type(self).__name__, code, described, *arrays)

    def networks(self) -> list[Path]:
        users = (part for part in self.parts() if isinstance(part, NetworkUser))
        return list(dict.fromkeys(user.located().path for user in users))

    def shipment(self) -> Shipment:
        networks = [path for network in self.networks() for path in spellings(network)]
        finish = functools.partial(_with_networks, type(self), networks)
        return Shipment.of(self.fitted, self.parts(), self.plugin_files, finish)


def _with_networks(kind: type[Scorer], networks: list[Path], fitted: Any) -> Scorer:
    scorer, found = kind(fitted), [path for path in networks if path.exists()]
    for part in scorer.parts():
        if isinstance(part, Plugin | NetworkUser):
            part.attach(found)
    return scorer


class SpeciesScorer(Scorer):
    """Each species' best score in the stretches of a window."""

    fitted: Classifier

    def parts(self) -> list[Component]:
        return self.fitted.fitted_parts()

    def run(self, items: list[Item]) -> np.ndarray:
        return self.fitted.predict(items).to_numpy(np.float32)

    def gather(self, outputs: Any, stretches: list[Stretch], windows: int) -> np.ndarray:
        scores = np.zeros((windows, len(self.fitted.species_)), np.float32)
        for stretch, row in zip(stretches, outputs, strict=True):
            np.maximum(scores[stretch.window], row, out=scores[stretch.window])
        return scores

    def table(self, values: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> pd.DataFrame:
        return _by_window(self.scores(values, len(starts)), self.fitted.species_, starts, ends)

    def scores(self, values: np.ndarray, windows: int) -> np.ndarray:
        """From what ``gather`` gave to (windows, species)."""
        return values


class FeatureScorer(Scorer):
    """A window's features, such as its embedding. Those of a silent one are NaN."""

    fitted: Extractor

    def parts(self) -> list[Component]:
        return self.fitted.fitted_parts()

    def run(self, items: list[Item]) -> np.ndarray:
        return self.fitted.transform(items).matrix()

    def gather(self, outputs: Any, stretches: list[Stretch], windows: int) -> np.ndarray:
        features = np.full((windows, len(self._columns())), np.nan, np.float32)
        features[[stretch.window for stretch in stretches]] = outputs
        return features

    def table(self, values: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> pd.DataFrame:
        return _by_window(values, self._columns(), starts, ends)

    def _columns(self) -> list[str]:
        return [column for columns in self.fitted.columns_.values() for column in columns]


class SegmentScorer(Scorer):
    """The time and band of each segment, window by window."""

    fitted: Segmenter

    def parts(self) -> list[Component]:
        return [self.fitted]

    def run(self, items: list[Item]) -> list[np.ndarray]:
        return [self.fitted.extents(item.clip) for item in items if item.clip]

    def gather(self, outputs: Any, stretches: list[Stretch], windows: int) -> np.ndarray:
        shifts = (np.array([stretch.start, stretch.start, 0, 0]) for stretch in stretches)
        in_file = (extents + shift for extents, shift in zip(outputs, shifts, strict=True))
        return np.vstack([np.zeros((0, 4)), *in_file])

    def table(self, values: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values, columns=["start", "end", "low_hz", "high_hz"])


def _by_window(
    values: np.ndarray, columns: list[str], starts: np.ndarray, ends: np.ndarray
) -> pd.DataFrame:
    times = pd.DataFrame({"start": starts, "end": ends})
    return pd.concat([times, pd.DataFrame(values, columns=columns)], axis=1)
