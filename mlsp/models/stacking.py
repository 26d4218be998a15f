"""Stacking: one small classifier, shared by all species, on its members' held-out evidence."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat
from scipy.special import expit

from mlsp.models.base import Inputs, Model
from mlsp.models.logistic import logistic_scores, logistic_weights
from mlsp.parallel import parallel_map
from mlsp.scaling import Scaler
from mlsp.scoring.splits import can_hold_out

_STEPS, _POSITIVES_PER_STEP, _NEGATIVES_PER_STEP = 500, 128, 384
_LEAST_SUMMARY_SPREAD = 0.1


class Stack(Model):
    """Learns how far to trust each member, and gives calibrated probabilities.

    Rare species borrow strength, because the combiner sees every (recording, species) pair alike.
    ``each_set`` is a member to copy for every feature set that has no member of its own.

    The combiner is a network with ``hidden`` units. With none it is a logistic regression, whose
    penalty is 1 / ``c``. A ``species_scale`` above 0 gives each species an intercept.
    """

    name = "stack"

    members: tuple[Model, ...] = ()
    each_set: Model | None = None
    hidden: Annotated[int, Field(ge=0, le=1024)] = 16
    c: PositiveFloat = 1.0
    species_scale: NonNegativeFloat = 0.0

    def validate(self) -> str | None:
        return None if self.parts() else "it needs members or each_set"

    def idle_settings(self) -> str | None:
        is_idle = self.hidden and self.c != Stack.c
        return "c is the penalty of the combiner that hidden = 0 chooses" if is_idle else None

    def _fit(self, inputs: Inputs, labels: np.ndarray) -> None:
        members = [member.clone() for member in self.members]
        served = {member.features for member in members}
        if self.each_set:
            names = [n for n in inputs.sets if (n,) not in served and self.each_set.sees(n)]
            members += [self.each_set.clone(features=(name,)) for name in names]
        self.members_ = [member for member in members if member.can_learn_from(inputs)]
        self.counts_ = labels.sum(axis=0)
        known = inputs.known_cells(labels).ravel()
        present = labels.ravel()[known]
        self.trained_ = bool(self.members_) and not present.all()
        if not self.trained_:
            return
        evidence = self._fit_members(inputs, labels)
        rows = self._rows(evidence)
        rows = rows if inputs.known is None else rows[known]
        if not self.hidden:
            self.weights_ = [logistic_weights(rows, present, self.c)]
            return
        self.scaler_ = Scaler().fit(rows)
        # With few species a summary may hardly vary. Magnified, it would swamp all else later.
        kinds = sum(part.shape[2] for part in evidence)
        own, summaries = self.scaler_.scale_[:kinds], self.scaler_.scale_[kinds : 3 * kinds]
        np.maximum(summaries, _LEAST_SUMMARY_SPREAD * np.tile(own, 2), out=summaries)
        self.scaler_.scale_[-1] = 1  # Small differences between the counts must stay small.
        rows = self.scaler_.transform(rows)
        self.weights_ = _train_network(rows, present, self.hidden, inputs.seed)

    def _fit_members(self, inputs: Inputs, labels: np.ndarray) -> list[np.ndarray]:
        """Evidence to learn from, held out as strictly as the labels allow.

        Holding out a species' only group or recording leaves no trace of it. Were that usual, the
        combiner would learn that weak evidence means present.
        """
        if not can_hold_out(labels, inputs.units()):
            inputs = replace(inputs, groups=None)
        held_out = parallel_map(lambda member: member.fit_for_stack(inputs, labels), self.members_)
        if can_hold_out(labels, inputs.units()):
            return held_out
        return [member.evidence(inputs) for member in self.members_]

    def _predict(self, inputs: Inputs) -> np.ndarray:
        rows = self._rows([member.evidence(inputs) for member in self.members_])
        if self.hidden:
            scores = expit(_forward(self.scaler_.transform(rows), self.weights_)[1])
        else:
            scores = logistic_scores(rows, self.weights_[0])
        return np.reshape(scores, (len(inputs), -1))

    def _rows(self, evidence: list[np.ndarray]) -> np.ndarray:
        """Each pair's evidence, how it stands among the recording's species, and the species."""
        own = np.concatenate(evidence, axis=2)
        summaries = (np.max, np.std) if self.hidden else (np.mean,)
        parts = [own, *(summary(own, axis=1, keepdims=True) for summary in summaries)]
        if self.species_scale:
            parts.append(self.species_scale * np.eye(len(self.counts_))[None])
        if self.hidden:
            parts.append(np.log(self.counts_ + 30)[None, :, None])
        spread = [np.broadcast_to(part, (*own.shape[:2], part.shape[2])) for part in parts]
        return np.concatenate(spread, axis=2).reshape(own.shape[0] * own.shape[1], -1)


def _forward(rows: np.ndarray, weights: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Hidden activations and logits: one ReLU layer, beside a linear path."""
    inner, inner_bias, outer, linear, bias = weights
    hidden = np.maximum(rows @ inner + inner_bias, 0)
    return hidden, hidden @ outer + rows @ linear + bias


def _train_network(
    rows: np.ndarray, present: np.ndarray, units: int, seed: int
) -> list[np.ndarray]:
    """Adam on batches with a fixed share of positives, so its cost does not grow with the data."""
    random, width = np.random.default_rng(seed), rows.shape[1]
    positives, negatives = np.flatnonzero(present), np.flatnonzero(~present)
    truth = np.repeat([1.0, 0.0], [_POSITIVES_PER_STEP, _NEGATIVES_PER_STEP])
    decays = np.array([1, 0, 1, 1, 0]) * 3 / len(positives)
    weights = [
        random.normal(0, 0.5 / np.sqrt(width), (width, units)), np.zeros(units),
        random.normal(0, 0.1, units), np.zeros(width), np.zeros(1),
    ]  # fmt: skip
    moments = [(np.zeros_like(part), np.zeros_like(part)) for part in weights]
    for step in range(1, _STEPS + 1):
        drawn = (
            random.choice(positives, _POSITIVES_PER_STEP),
            random.choice(negatives, _NEGATIVES_PER_STEP),
        )
        batch = rows[np.concatenate(drawn)].astype(float)
        hidden, logits = _forward(batch, weights)
        errors = (expit(logits) - truth) / len(truth)
        back = np.outer(errors, weights[2]) * (hidden > 0)
        slopes = batch.T @ back, back.sum(axis=0), hidden.T @ errors, batch.T @ errors, errors.sum()
        for part, slope, decay, (mean, square) in zip(
            weights, slopes, decays, moments, strict=True
        ):
            gradient = slope + decay * part
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            part -= 0.02 * (1 - step / _STEPS) * mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
    # Undoes the oversampling of positives.
    weights[-1] += np.log(
        len(positives) / len(negatives) * _NEGATIVES_PER_STEP / _POSITIVES_PER_STEP
    )
    return weights
