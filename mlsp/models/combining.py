"""Models made of other models: blends, two stages, and a switch."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat

from mlsp._plumbing.choices import Space
from mlsp.models.base import LOG_FLOOR, Model
from mlsp.plugin.inputs import Inputs

Members = Annotated[tuple[Model, ...], Field(min_length=1)]


def blend_scores(scores: np.ndarray, shares: np.ndarray, space: Space) -> np.ndarray:
    """The weighted mean over the first axis, of the scores or of their logarithms."""
    if space == "linear":
        return np.average(scores, axis=0, weights=shares)
    logs = np.average(np.log(scores + LOG_FLOOR), axis=0, weights=shares)
    return np.clip(np.exp(logs) - LOG_FLOOR, 0, 1)


class Blend(Model):
    """A weighted mean of members, each of which may see its own features.

    Members whose features are all absent are left out.
    """

    name = "blend"

    members: Members
    weights: tuple[PositiveFloat, ...] | None = None
    space: Space = "linear"

    def validate(self) -> str | None:
        if self.weights is not None and len(self.weights) != len(self.members):
            return f"there are {len(self.members)} members and {len(self.weights)} weights"
        return None

    def learn(self, inputs: Inputs, labels: np.ndarray) -> None:
        usable = [member.can_learn_from(inputs) for member in self.members]
        self.shares_ = np.array(self.weights or [1.0] * len(self.members))[usable]
        self.members_ = [
            member.clone().fit(inputs, labels)
            for member, use in zip(self.members, usable, strict=True)
            if use
        ]

    def infer(self, inputs: Inputs) -> np.ndarray:
        scores = np.array([member.predict(inputs) for member in self.members_])
        return blend_scores(scores, self.shares_, self.space)


class TwoStage(Model):
    """P(any bird) × P(species given any). The second stage trains on recordings with a bird."""

    name = "two-stage"

    any_bird: Model
    species: Model

    def learn(self, inputs: Inputs, labels: np.ndarray) -> None:
        occupied = labels.sum(axis=1) > 0
        is_sure = occupied | inputs.complete_rows()
        sure = replace(inputs.take(is_sure), known=None)
        self.any_bird_ = self.any_bird.clone().fit(sure, occupied[is_sure, None])
        self.species_ = self.species.clone().fit(inputs.take(occupied), labels[occupied])

    def infer(self, inputs: Inputs) -> np.ndarray:
        scores: np.ndarray = self.any_bird_.predict(inputs) * self.species_.predict(inputs)
        return scores


class Switch(Model):
    """One model for recordings in which no segment was found, and another for the rest.

    Both train on every recording.
    """

    name = "switch"
    reads = "bags"

    no_segments: Model
    segments: Model

    def learn(self, inputs: Inputs, labels: np.ndarray) -> None:
        self.no_segments_ = self.no_segments.clone().fit(inputs, labels)
        self.segments_ = self.segments.clone().fit(inputs, labels)

    def infer(self, inputs: Inputs) -> np.ndarray:
        found = np.array([len(recording.instances()) > 0 for recording in inputs.recordings])
        scores = np.empty((len(inputs), len(self.prior_)))
        scores[found] = self.segments_.predict(inputs.take(found))
        scores[~found] = self.no_segments_.predict(inputs.take(~found))
        return scores
