"""Invented species, the songs that each has, and single renditions of them.

A syllable is a few notes, a phrase repeats a syllable, and a song is some phrases and a pause.
"""

from math import exp, log
from typing import NamedTuple

import numpy as np

from encoder_training.notes import by_name, typical_note, varied

_MOST_NOTES = 400
_PITCH_SPREAD, _TEMPO_SPREAD = 0.05, 0.11  # Among renditions.


class Kind(NamedTuple):
    """A way to sound. Each number is the middle of a wide spread among its species."""

    share: float
    phrases: float
    notes_per_syllable: float
    repeats: float
    gap_seconds: float
    pause_seconds: float
    changes: dict[str, float]


_LOW_AND_PLAIN = {"pitch": log(650), "seconds": log(0.22), "sweep": log(0.04), "vibrato": -1.6}
_NASAL = {"pitch": log(2600), "seconds": log(0.16), "stack": 1.0, "arch": -0.7, "noisiness": -0.4}
_HARSH = {"pitch": log(2400), "seconds": log(0.2), "stack": 0.9, "noisiness": 1, "pulsing": 0.1}
_CLICK = {"seconds": log(0.01), "noisiness": 1.2, "noise_width": log(0.14), "lateness": -0.7}
_STRIDULATION = {"sweep": log(0.008), "seconds": log(0.03), "vibrato": -3, "stack": -4}
_RASP = {"pitch": log(11_000), "noisiness": 2.5, "noise_width": log(0.09), "pulsing": 0}
_CROAK = {"pitch": log(1500), "pulsing": 1.2, "stack": 0.3, "sweep": log(0.04), "noisiness": 0}

KINDS = {
    "song": Kind(0.26, 3.4, 1.8, 2.8, 0.045, 1.5, {}),
    "warble": Kind(0.13, 11, 1.7, 0.8, 0.035, 0.8, {"pitch": log(3700)}),
    "trill": Kind(0.08, 1.3, 1.4, 13, 0.03, 1.5, {"pitch": log(4700), "seconds": log(0.04)}),
    "couplets": Kind(0.06, 1, 2.4, 5, 0.1, 1.2, {"gap_seconds": log(0.05), "sweep": log(0.07)}),
    "whistle": Kind(
        0.06, 1.8, 1.3, 1.3, 0.12, 1.0, {"pitch": log(3000), "seconds": log(0.3), "sweep": -2.6}
    ),
    "call": Kind(0.11, 1, 1.2, 1.2, 0.16, 0.7, {"pitch": log(5000), "stack": -0.7}),
    "nasal": Kind(0.08, 1.2, 1.2, 2.5, 0.13, 0.8, _NASAL),
    "harsh": Kind(0.06, 1.1, 1.1, 2.5, 0.15, 0.8, _HARSH),
    "tick": Kind(0.04, 1, 1.1, 3, 0.12, 0.5, _CLICK | {"pitch": log(5000)}),
    "hoot": Kind(0.045, 1.8, 1.4, 1.8, 0.15, 1.0, _LOW_AND_PLAIN),
    "drum": Kind(0.01, 1, 1, 18, 0.045, 2.0, _CLICK | {"pitch": log(1000), "noise_width": -1.2}),
    "cricket": Kind(0.02, 1, 1, 9, 0.015, 0.2, _STRIDULATION | {"pitch": log(4800)}),
    "bush-cricket": Kind(0.025, 1.2, 1.3, 7, 0.035, 0.3, _STRIDULATION | _RASP),
    "frog": Kind(0.02, 1, 1.1, 4, 0.12, 0.6, _CROAK),
}


class Species(NamedTuple):
    """``motifs`` are notes that all its songs draw on, the more loosely for its ``versatility``."""

    motifs: np.ndarray
    versatility: float
    unsteadiness: float
    phrases: float
    notes_per_syllable: float
    repeats: float
    gap_seconds: float
    pause_seconds: float
    trends: np.ndarray


class Phrase(NamedTuple):
    """``trends`` are the changes in pitch, decibels and gap from its first repeat to its last."""

    syllable: np.ndarray
    repeats: float
    gap_seconds: float
    trends: np.ndarray


class Song(NamedTuple):
    """What one bird sings again and again."""

    species: Species
    phrases: list[Phrase]


class Rendition(NamedTuple):
    """Notes, and the second at which each starts."""

    notes: np.ndarray
    starts: np.ndarray


_TREND_SPREADS = np.array([0.07, 4.0, 0.25])


def new_species(random: np.random.Generator) -> Species:
    """One of any kind."""
    kinds = list(KINDS.values())
    kind = kinds[random.choice(len(kinds), p=[kind.share for kind in kinds])]
    phrases = kind.phrases * random.lognormal(0, 0.4)
    notes_per_syllable = 1 + (kind.notes_per_syllable - 1) * random.lognormal(0, 0.6)
    count = max(round(phrases * notes_per_syllable * random.uniform(0.6, 1.3)), 1)
    middle = typical_note(kind.changes, random)
    return Species(
        motifs=varied(middle.repeat(count, axis=0), random.uniform(0.5, 1.2), random),
        versatility=random.uniform(0.15, 0.65),
        unsteadiness=random.lognormal(log(0.08), 0.7),
        phrases=phrases,
        notes_per_syllable=notes_per_syllable,
        repeats=kind.repeats * random.lognormal(0, 0.55),
        gap_seconds=kind.gap_seconds * random.lognormal(0, 0.55),
        pause_seconds=kind.pause_seconds * random.lognormal(0, 0.5),
        trends=random.normal(0, _TREND_SPREADS) * random.random(),
    )


def new_song(species: Species, random: np.random.Generator) -> Song:
    """Another bird's song, or another in the same bird's repertoire."""
    loose, motifs = species.versatility, species.motifs
    phrases, first = [], 0
    for _ in range(max(round(species.phrases * random.lognormal(0, loose / 2)), 1)):
        size = max(round(species.notes_per_syllable * random.lognormal(0, loose)), 1)
        if random.random() < loose:
            first = int(random.integers(len(motifs)))
        syllable = varied(motifs[(first + np.arange(size)) % len(motifs)], loose, random)
        first += size
        phrases.append(
            Phrase(
                syllable,
                species.repeats * random.lognormal(0, 0.25 + loose),
                species.gap_seconds * random.lognormal(0, loose),
                species.trends + loose * random.normal(0, _TREND_SPREADS),
            )
        )
    return Song(species, phrases)


def sing(song: Song, seconds: float, random: np.random.Generator) -> Rendition:
    """A stretch of one rendition, in which some note starts between 0 and ``seconds``."""
    notes, gaps = _once(song, random)
    gaps[-1] += song.species.pause_seconds * random.lognormal(0, 0.4)
    rounds = int(np.ceil(2 * seconds / (np.exp(by_name(notes)["seconds"]) + gaps).sum())) + 1
    rounds = max(min(rounds, _MOST_NOTES // len(notes)), 1)
    unsteadiness = song.species.unsteadiness
    notes = by_name(varied(np.tile(notes, (rounds, 1)), unsteadiness, random))
    gaps = np.tile(gaps, rounds) * random.lognormal(0, unsteadiness, len(notes))
    stretch = random.normal(0, _TEMPO_SPREAD)
    notes["seconds"] = np.clip(notes["seconds"] + stretch, log(0.004), log(2.0))
    notes["pitch"] += random.normal(0, _PITCH_SPREAD)
    lengths = np.exp(notes["seconds"])
    steps = np.where(notes["overlap"] > 0, 0.15 * lengths, lengths) + gaps * exp(stretch)
    starts = np.cumsum(steps) - steps
    anchor = random.integers(len(notes) // 4, 3 * len(notes) // 4 + 1)
    starts += random.uniform(0.1, 0.9) * seconds - starts[anchor] - lengths[anchor] / 2
    is_inside = (starts < seconds) & (starts + lengths > 0)
    return Rendition(notes[is_inside], starts[is_inside])


def _once(song: Song, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The song's notes, and the gap after each."""
    all_notes, all_gaps = [], []
    for phrase in song.phrases:
        repeats = min(max(round(phrase.repeats * random.lognormal(0, 0.3)), 1), 60)
        syllable = varied(phrase.syllable, 0.14, random)
        by_name(syllable)["overlap"][-1] = -9
        gaps = np.exp(by_name(syllable)["gap_seconds"])
        gaps[-1] = phrase.gap_seconds * random.lognormal(0, 0.12)
        notes = np.tile(syllable, (repeats, 1))
        progress = (np.arange(len(notes)) // len(syllable) - (repeats - 1) / 2) / repeats
        by_name(notes)["pitch"] += phrase.trends[0] * progress
        by_name(notes)["decibels"] += phrase.trends[1] * progress
        all_notes.append(notes)
        all_gaps.append(np.tile(gaps, repeats) * np.exp(phrase.trends[2] * progress))
    return np.concatenate(all_notes), np.concatenate(all_gaps)
