"""What every component that runs a pretrained network has."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

from mlsp._plumbing.component import Component
from mlsp._plumbing.errors import MlspError, warn_once
from mlsp._plumbing.files import PathLike, file_digest
from mlsp._plumbing.roles import NetworkFile
from mlsp.networks.classes import Classes, read_classes
from mlsp.networks.description import Description
from mlsp.networks.fetching import kept
from mlsp.networks.known import by_name
from mlsp.networks.locating import Located, locate
from mlsp.networks.network import Network, open_network
from mlsp.networks.runtimes import open_graph

# For a file that nothing describes. The peak is what Perch was trained on.
_GUESSED_RATE, _GUESSED_SECONDS, _GUESSED_PEAK = 48_000, 3.0, 0.25


class NetworkUser(Component):
    """``weights`` is a network's name, file, folder or description.

    A saved recipe spells out the ``description``, which holds for the file with this ``sha256``.
    """

    weights: NetworkFile = None
    description: Description | None = None
    sha256: str | None = None

    def located(self) -> Located:
        if not self.weights:
            raise MlspError(
                f"The features {self.name!r} need a network. Name one, as in --weights birdnet."
            )
        if "located" not in self._derived:
            is_gone = not (by_name(self.weights) or os.path.exists(self.weights))
            copy = kept(self.sha256) if is_gone and self.sha256 else None
            if is_gone and self.sha256 and not copy:
                raise MlspError(f"The network {self.weights} is not there. Name it with --weights.")
            self._derived["located"] = locate(copy or self.weights)
        found: Located = self._derived["located"]
        return found

    def network(self) -> Network:
        return open_network(self.located().path, self._description())

    def network_classes(self) -> Classes | None:
        """None unless the network comes with a list of them, and its scores are described."""
        names, has_scores = self.located().names, self._description().scores is not None
        return read_classes(names, self.network().classes) if names and has_scores else None

    def is_as_saved(self) -> bool:
        """Whether the network is the one that the other parameters were spelt out for."""
        return self.sha256 in (None, file_digest(self.located().path))

    def with_weights(self, weights: PathLike) -> Self:
        """A copy for this network. A description that may be of another is dropped."""
        is_doubtful = self.weights and not self.sha256
        return self.clone(weights=weights, description=None if is_doubtful else self.description)

    def settled(self, **changes: Any) -> Self:
        """A copy that names the very file, or its exact name, and leaves nothing to look up."""
        known, path = by_name(self.weights or ""), self.located().path
        if not self.is_as_saved():
            warn_once(f"The recipe was saved with another network than {self.located().title}.")
        return self.clone(
            weights=known.name if known else str(path),
            description=self._description(),
            sha256=file_digest(path),
            **changes,
        )

    def stated(self) -> dict[str, Any]:
        """Any settings of the description that this component's own parameters give."""
        return {}

    def remember_network(self) -> None:
        """For ``attach``."""
        self.weights_sha256_ = file_digest(self.located().path)

    def attach(self, files: Sequence[Path]) -> None:
        """After loading, find the network among these, or if there are none, where it was kept."""
        matching = (file for file in files if file_digest(file) == self.weights_sha256_)
        if (path := next(matching, None) if files else kept(self.weights_sha256_)) is None:
            raise MlspError(
                f"The model was trained with the weights {Path(self.weights or '').name} (SHA-256 "
                f"{self.weights_sha256_[:12]}...). Name that same file with --weights."
            )
        self.weights = str(path)
        self._derived["located"] = Located(path) if self.description else locate(path)

    def files(self) -> list[Path]:
        """A network that goes by its name is no file of the user's."""
        if not self.weights or by_name(self.weights):
            return []
        path = Path(self.weights)
        return [self.located().path if path.is_dir() else path]

    def with_files(self, change: Callable[[str], str]) -> Self:
        return self.clone() if by_name(self.weights or "") else super().with_files(change)

    def _description(self) -> Description:
        if "description" not in self._derived:
            stated = {key: value for key, value in self.stated().items() if value is not None}
            self._derived["description"] = (
                self.description.clone(**stated)
                if self.description and self.is_as_saved()
                else described(self.located(), stated)
            )
        found: Description = self._derived["description"]
        return found


def described(located: Located, stated: dict[str, Any]) -> Description:
    """A file's description, with these settings. Whatever has to be guessed is announced."""
    path, given = located.path, located.description
    if given and located.known and not located.description_file:
        if stated.get("sample_rate", given.sample_rate) != given.sample_rate:
            warn_once(f"{located.title} was made for {given.sample_rate} Hz, and is fed another.")
        return given.clone(**stated)
    graph, guesses = open_graph(path), []
    if given is None:
        given = Description(sample_rate=_GUESSED_RATE, peak=_GUESSED_PEAK)
        if "sample_rate" not in stated:
            guesses.append(f"a sample rate of {_GUESSED_RATE} Hz")
    elif (
        graph.samples
        and given.seconds
        and abs(given.seconds * given.sample_rate - graph.samples) > 1
    ):
        raise MlspError(
            f"{located.description_file}: {given.seconds:g} s at {given.sample_rate} Hz are not "
            f"the {graph.samples} samples that {path.name} takes."
        )
    description = given.clone(**stated)
    if not (graph.samples or description.seconds):
        description = description.clone(seconds=_GUESSED_SECONDS)
        guesses.append(f"windows of {_GUESSED_SECONDS:g} s")
    if description.embedding is None:
        description = description.clone(embedding=(number := graph.likely_embedding()))
        if "scores" not in stated:  # A scan of the network's own classes reads no embedding.
            guesses.append(f"the tensor {graph.tensors[number][-40:]!r} as its embedding")
    if guesses:
        warn_once(
            f"Nothing says how to run {path}, so mlsp guesses {' and '.join(guesses)}. If that is "
            f"wrong, so are the results. Describe it in {path.with_suffix('.toml').name}, as "
            "docs/networks.md shows."
        )
    return description
