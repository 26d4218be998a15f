"""Stacking: one small classifier, shared by all species, on its members' held-out evidence."""

from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat
from scipy.special import expit, logit

from mlsp._numeric.scaling import Scaler
from mlsp._plumbing.parallel import job_count, parallel_map, workers
from mlsp._plumbing.roles import FeatureSetName, FeatureSetNames
from mlsp.models import combiner
from mlsp.models.base import Model
from mlsp.models.kernel_ridge import KernelRidge
from mlsp.models.logistic import logistic_coefficients, logistic_scores
from mlsp.models.places import Places
from mlsp.plugin.inputs import Inputs, is_named
from mlsp.scoring.splits import can_hold_out, recurs

_LEAST_SUMMARY_SPREAD = 0.1
_ROWS_IN_MEMORY = 80_000  # Of all the members being fitted. A kernel ridge takes 50 kB a row.
_COUNT_OFFSET = 30  # Species with far fewer positives than this look alike to the combiner.
# The fixed rule's odds, from a ridge's estimate of a label. As ridges shrink, 0.35 is even.
_RULE_MIDDLE, _RULE_SLOPE = 0.35, 12


class Stack(Model):
    """Learns how far to trust each member, and gives calibrated probabilities.

    Rare species borrow strength, because the combiner sees every (recording, species) pair alike.
    ``each_set`` is a member to copy for every feature set that has no member of its own.

    The combiner is a network with ``hidden`` units. With none it is a logistic regression, whose
    penalty is 1 / ``c``. A ``species_scale`` above 0 gives each species an intercept.

    ``place`` names a set that tells where a recording was made. Where that is unlike all of
    training, a second combiner does without the ``local`` sets, and its probability p becomes
    p / (1 + ``caution`` p (1 - p)).

    A few positives cannot teach a combiner that no evidence means absent. So its odds are drawn
    towards a fixed rule on the first kernel ridge, which counts as ``rule_positives`` of them.
    """

    name = "stack"

    members: tuple[Model, ...] = ()
    each_set: Model | None = None
    hidden: Annotated[int, Field(ge=0, le=1024)] = 16
    c: PositiveFloat = 1.0
    species_scale: NonNegativeFloat = 0.0
    place: FeatureSetName = None
    local: FeatureSetNames = ()
    caution: NonNegativeFloat = 5.0
    rule_positives: NonNegativeFloat = 0.0

    def validate(self) -> str | None:
        return None if self.parts() else "it needs members or each_set"

    def clone(self, **changes: Any) -> Self:
        if self.place and changes.get("place", self.place) is None:
            changes["caution"] = Stack.caution  # Without a place it can do nothing.
        return super().clone(**changes)

    def idle_settings(self) -> str | None:
        if self.caution != Stack.caution and not self.place:
            return "caution is for new places, which need a set named as place"
        if self.rule_positives and not any(isinstance(part, KernelRidge) for part in self.parts()):
            return "rule_positives is for a kernel ridge, and no member is one"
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
        self.trained_ = bool(self.members_) and not labels[inputs.known_cells(labels)].all()
        if not self.trained_:
            return
        if not can_hold_out(labels, inputs.units()):
            inputs = replace(inputs, groups=None)
        evidence, is_telling = self._fit_members(inputs, labels)
        if not is_telling.all():
            inputs = replace(inputs, known=inputs.known_cells(labels) & is_telling)
        if self.rule_positives:
            positives = inputs.count(labels & is_telling).sum()
            self.rule_share_ = float(self.rule_positives / (self.rule_positives + positives))
        self.scaler_, self.coefficients_ = self._combiner(evidence, inputs, labels)
        if self.place:
            self._learn_new_places(evidence, inputs, labels)

    def _fit_members(
        self, inputs: Inputs, labels: np.ndarray
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Evidence, held out as strictly as the labels allow, and which pairs to learn from.

        Holding out a species' only group or recording leaves no trace of it. From such pairs, the
        combiner would learn that weak evidence means present.
        """
        with workers(min(job_count(), max(_ROWS_IN_MEMORY // len(labels), 1))):
            held_out = parallel_map(lambda each: each.fit_for_stack(inputs, labels), self.members_)
        if can_hold_out(labels, inputs.units()):
            return held_out, recurs(labels, inputs.units()) | ~labels
        return [member.evidence(inputs) for member in self.members_], np.ones(labels.shape, bool)

    def _learn_new_places(
        self, evidence: list[np.ndarray], inputs: Inputs, labels: np.ndarray
    ) -> None:
        """A second combiner, of the members that see no local set."""
        self.travellers_ = [
            number
            for number, member in enumerate(self.members_)
            if not any(is_named(name, self.local) and member.sees(name) for name in inputs.sets)
        ]
        backgrounds = inputs.only([self.place or ""]).matrix()
        self.places_: Places | None = None
        if self.travellers_ and backgrounds.size:
            self.places_ = Places().fit(backgrounds, inputs.units())
            travelling = [evidence[number] for number in self.travellers_]
            self.new_scaler_, self.new_coefficients_ = self._combiner(travelling, inputs, labels)

    def _combiner(
        self, evidence: list[np.ndarray], inputs: Inputs, labels: np.ndarray
    ) -> tuple[Scaler, list[np.ndarray]]:
        known = inputs.known_cells(labels).ravel()
        rows, present = self._rows(evidence), labels.ravel()[known]
        rows = rows if inputs.known is None else rows[known]
        pair_weight = None
        if inputs.sample_weight is not None:
            pair_weight = np.repeat(inputs.sample_weight, labels.shape[1])[known]
        if not self.hidden:
            return Scaler(), [logistic_coefficients(rows, present, pair_weight, C=self.c)]
        scaler = Scaler().fit(rows)
        # With few species a summary may hardly vary. Magnified, it would swamp all else later.
        kinds = sum(part.shape[2] for part in evidence)
        own, summaries = scaler.scale_[:kinds], scaler.scale_[kinds : 3 * kinds]
        np.maximum(summaries, _LEAST_SUMMARY_SPREAD * np.tile(own, 2), out=summaries)
        scaler.scale_[-1] = 1  # Small differences between the counts must stay small.
        rows = scaler.transform(rows)
        return scaler, combiner.train(rows, present, pair_weight, self.hidden, inputs.seed)

    def infer(self, inputs: Inputs) -> np.ndarray:
        evidence = [member.evidence(inputs) for member in self.members_]
        scaler = self.scaler_ if self.hidden else None
        scores = self._combined(evidence, scaler, self.coefficients_)
        scores = self._ruled(scores, self.members_, evidence)
        if not (self.place and self.places_):
            return scores
        travelling = [evidence[number] for number in self.travellers_]
        elsewhere = self._combined(travelling, self.new_scaler_, self.new_coefficients_)
        elsewhere = self._ruled(elsewhere, [self.members_[n] for n in self.travellers_], travelling)
        # New places have species that training never met, which pass for those that it did.
        elsewhere /= 1 + self.caution * elsewhere * (1 - elsewhere)
        familiarity = self.places_.familiarity(inputs.only([self.place]).matrix())[:, None]
        return np.asarray(scores**familiarity * elsewhere ** (1 - familiarity))

    def _ruled(
        self, scores: np.ndarray, members: list[Model], evidence: list[np.ndarray]
    ) -> np.ndarray:
        """The combiner's scores, drawn towards any fixed rule."""
        for member, own in zip(members, evidence, strict=True):
            if self.rule_positives and isinstance(member, KernelRidge):
                rule, share = _RULE_SLOPE * (member.as_labels(own) - _RULE_MIDDLE), self.rule_share_
                return np.asarray(expit(share * rule + (1 - share) * logit(scores)))
        return scores

    def _combined(
        self, evidence: list[np.ndarray], scaler: Scaler | None, coefficients: list[np.ndarray]
    ) -> np.ndarray:
        rows = self._rows(evidence)
        if self.hidden and scaler:
            scores = combiner.predict(scaler.transform(rows), coefficients)
        else:
            scores = logistic_scores(rows, coefficients[0])
        return np.reshape(scores, (len(evidence[0]), -1))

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
