"""Scoring windows, and in the same pass, finding which sound in each is which species."""

from __future__ import annotations

import io
from typing import Any, NamedTuple

import numpy as np

from mlsp.audio.encoder import LATEST_VERSION, load_encoder
from mlsp.audio.sounds import find_sounds
from mlsp.data.dataset import Item
from mlsp.inference.scorers import SpeciesScorer, Stretch
from mlsp.models.calls import CallLabeller
from mlsp.recipes.pipeline import Pipeline

NO_SOUND = NO_SPECIES = -1
SOUND = np.dtype([("window", "<i4"), ("box", "<f8", 4), ("species", "<i4"), ("score", "<f4")])
_LEAST_SHARE_OF_BEST = 0.3


class WindowCalls(NamedTuple):
    """What is stored of a piece, beside its ``scores``.

    Each of the ``sounds`` has its likeliest species, if any. ``best`` is (windows, species): the
    number of the sound that is most like each. With one column, that holds for all species.
    """

    scores: np.ndarray
    sounds: np.ndarray
    best: np.ndarray

    def packed(self) -> np.ndarray:
        content = io.BytesIO()
        for array in self:
            np.save(content, array, allow_pickle=False)
        return np.frombuffer(content.getvalue(), np.uint8)[:, None]

    @classmethod
    def unpacked(cls, values: np.ndarray) -> WindowCalls:
        content = io.BytesIO(values.tobytes())
        return cls(*(np.load(content) for _ in cls._fields))


class _Heard(NamedTuple):
    """One stretch. ``likeness`` is (sounds, species), or has one column for all.

    ``background`` is each sound's likeness to no species.
    """

    scores: np.ndarray
    boxes: np.ndarray
    likeness: np.ndarray
    background: np.ndarray


class EventScorer(SpeciesScorer):
    """A species' best call has its window's score, so both kinds of scan find the same species."""

    @property
    def labeller(self) -> CallLabeller | None:
        """Without one, as for a pretrained network, the most prominent sounds are taken."""
        return self.fitted.calls_ if isinstance(self.fitted, Pipeline) else None

    def run(self, items: list[Item]) -> Any:
        found = [self._sounds(item) for item in items]
        scores = super().run(items)
        return [_Heard(own, *sounds) for own, sounds in zip(scores, found, strict=True)]

    def gather(self, outputs: Any, stretches: list[Stretch], windows: int) -> np.ndarray:
        columns = len(self.fitted.species_) if self.labeller else 1
        best, leading = (
            np.full((windows, columns), NO_SOUND, "<i4"),
            np.full((windows, columns), -1.0),
        )
        parts = [np.zeros(0, SOUND)]
        for heard, stretch in zip(outputs, stretches, strict=True):
            if len(heard.boxes):
                scores = heard.scores if self.labeller else heard.scores.max(keepdims=True)
                leads = scores > leading[stretch.window]
                numbers = sum(map(len, parts)) + heard.likeness.argmax(axis=0)
                best[stretch.window, leads] = numbers[leads]
                leading[stretch.window, leads] = scores[leads]
                parts.append(_labelled(heard, stretch))
        by_window = super().gather([heard.scores for heard in outputs], stretches, windows)
        return WindowCalls(by_window, np.concatenate(parts), best).packed()

    def scores(self, values: np.ndarray, windows: int) -> np.ndarray:
        return super().scores(WindowCalls.unpacked(values).scores, windows)

    def _sounds(self, item: Item) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        labeller, clip = self.labeller, item.audio.at_usual_rate()
        extractor = self.fitted.extractor_ if isinstance(self.fitted, Pipeline) else None
        encoder = load_encoder(labeller.encoder_version if labeller else LATEST_VERSION)
        sounds = find_sounds(clip.at(extractor.sample_rate_) if extractor else clip, encoder)
        if extractor:  # While the clip's images and the encoder's steps are at hand.
            extractor.prepare(item)
        if labeller is None:
            return sounds.boxes, sounds.prominence[:, None], np.zeros(len(sounds.boxes))
        estimates = labeller.estimates(sounds.boxes, sounds.features)
        return sounds.boxes, estimates[:, :-1], estimates[:, -1]


def _labelled(heard: _Heard, stretch: Stretch) -> np.ndarray:
    """A sound goes to the species that it is most like, among those likely to be there.

    It scores as the window does, times its share of that species' best likeness.
    """
    likeness = np.broadcast_to(np.maximum(heard.likeness, 0), (len(heard.boxes), len(heard.scores)))
    species = (likeness * heard.scores).argmax(axis=1)
    own = likeness[np.arange(len(species)), species]
    share = own / (likeness.max(axis=0)[species] + 1e-9)
    is_given = (share >= _LEAST_SHARE_OF_BEST) & (own > heard.background)
    sounds = np.zeros(len(species), SOUND)
    sounds["window"] = stretch.window
    sounds["box"] = heard.boxes + np.array([stretch.start, stretch.start, 0, 0])
    sounds["species"] = np.where(is_given, species, NO_SPECIES)
    sounds["score"] = share * heard.scores[species]
    return sounds
