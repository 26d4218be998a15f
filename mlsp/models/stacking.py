"""Stacking: one small classifier, shared by all species, on its members' held-out evidence."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from mlsp._numeric.scaling import Scaler
from mlsp._plumbing.parallel import parallel_map
from mlsp.models import combiner
from mlsp.models.base import Model
from mlsp.models.logistic import logistic_coefficients, logistic_scores
from mlsp.plugin.inputs import Inputs
from mlsp.scoring.splits import can_hold_out

_LEAST_SUMMARY_SPREAD = 0.1
_COUNT_OFFSET = 30  # Species with far fewer positives than this look alike to the combiner.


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

    def learn(self, inputs: Inputs, labels: np.ndarray) -> None:
        members = [member.clone() for member in self.members]
        served = {member.features for member in members}
        if self.each_set:
            names = [n for n in inputs.sets if (n,) not in served and self.each_set.sees(n)]
            members += [self.each_set.clone(features=(name,)) for name in names]
        self.members_ = [member for member in members if member.can_learn_from(inputs)]
        self.counts_ = inputs.count(labels)
        known = inputs.known_cells(labels).ravel()
        present = labels.ravel()[known]
        self.trained_ = bool(self.members_) and not present.all()
        if not self.trained_:
            return
        evidence = self._fit_members(inputs, labels)
        rows = self._rows(evidence)
        rows = rows if inputs.known is None else rows[known]
        pair_weight = None
        if inputs.sample_weight is not None:
            pair_weight = np.repeat(inputs.sample_weight, labels.shape[1])[known]
        if not self.hidden:
            self.coefficients_ = [logistic_coefficients(rows, present, pair_weight, C=self.c)]
            return
        self.scaler_ = Scaler().fit(rows)
        # With few species a summary may hardly vary. Magnified, it would swamp all else later.
        kinds = sum(part.shape[2] for part in evidence)
        own, summaries = self.scaler_.scale_[:kinds], self.scaler_.scale_[kinds : 3 * kinds]
        np.maximum(summaries, _LEAST_SUMMARY_SPREAD * np.tile(own, 2), out=summaries)
        self.scaler_.scale_[-1] = 1  # Small differences between the counts must stay small.
        rows = self.scaler_.transform(rows)
        self.coefficients_ = combiner.train(rows, present, pair_weight, self.hidden, inputs.seed)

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

    def infer(self, inputs: Inputs) -> np.ndarray:
        rows = self._rows([member.evidence(inputs) for member in self.members_])
        if self.hidden:
            scores = combiner.predict(self.scaler_.transform(rows), self.coefficients_)
        else:
            scores = logistic_scores(rows, self.coefficients_[0])
        return np.reshape(scores, (len(inputs), -1))

    def _rows(self, evidence: list[np.ndarray]) -> np.ndarray:
        """Each pair's evidence, how it stands among the recording's species, and the species."""
        own = np.concatenate(evidence, axis=2)
        summaries = (np.max, np.std) if self.hidden else (np.mean,)
        parts = [own, *(summary(own, axis=1, keepdims=True) for summary in summaries)]
        if self.species_scale:
            parts.append(self.species_scale * np.eye(len(self.counts_))[None])
        if self.hidden:
            parts.append(np.log(self.counts_ + _COUNT_OFFSET)[None, :, None])
        spread = [np.broadcast_to(part, (*own.shape[:2], part.shape[2])) for part in parts]
        return np.concatenate(spread, axis=2).reshape(own.shape[0] * own.shape[1], -1)
