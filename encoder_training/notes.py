"""A note is a row of traits. Species, songs and repeats differ by adding noise to it.

Sizes are logarithms, so that noise multiplies them. A trait marked "if above 0" is off otherwise.
"""

from math import log
from typing import NamedTuple

import numpy as np


class Trait(NamedTuple):
    """A songbird's usual value, and its spread among species and among one species' notes."""

    usual: float
    among_species: float
    among_notes: float


TRAITS = {
    "pitch": Trait(log(4000), 0.33, 0.2),
    "seconds": Trait(log(0.08), 0.5, 0.6),
    "decibels": Trait(0, 0, 3.5),
    "gap_seconds": Trait(log(0.02), 0.6, 0.7),  # To the next note of its syllable.
    "overlap": Trait(-1.5, 0.8, 0.8),  # If above 0, the next note is a second voice.
    # The contour is a sum of cosines over warped time, with a hook at each end and a jump.
    "sweep": Trait(log(0.16), 0.45, 0.55),
    "slope": Trait(0.25, 0.7, 0.9),
    "arch": Trait(-0.2, 0.45, 0.6),
    "wave": Trait(0, 0.2, 0.35),
    "double_arch": Trait(0, 0.12, 0.22),
    "double_wave": Trait(0, 0.08, 0.14),
    "warp": Trait(0, 0.25, 0.35),
    "first_hook": Trait(0, 0.6, 0.8),
    "last_hook": Trait(0, 0.6, 0.8),
    "jump": Trait(0, 0.5, 0.8),
    "jump_at": Trait(0, 0.5, 0.8),
    # The envelope.
    "lateness": Trait(-0.1, 0.4, 0.4),
    "roundness": Trait(log(0.95), 0.4, 0.4),
    "ripple": Trait(0, 0.35, 0.45),
    "fine_ripple": Trait(0, 0.25, 0.35),
    "vibrato": Trait(-0.55, 0.75, 0.9),  # If above 0.
    "vibrato_hz": Trait(log(55), 0.5, 0.4),
    "vibrato_lean": Trait(0, 0.6, 0.4),
    "roughness": Trait(log(0.008), 0.7, 0.5),  # An uneven flutter of the pitch.
    "pulsing": Trait(-0.8, 0.8, 0.8),  # If above 0.
    "pulse_hz": Trait(log(50), 0.6, 0.3),
    # Timbre. Where stack is above 0, the pitch is that of a formant over a lower fundamental.
    "overtone_decibels": Trait(-27, 8, 5),
    "stack": Trait(-1.3, 0.8, 0.7),
    "formant_width": Trait(log(0.3), 0.35, 0.15),
    "second_formant": Trait(0.6, 0.45, 0.12),
    "second_formant_decibels": Trait(-12, 7, 3),
    "unevenness": Trait(0, 1.2, 0.3),
    "noisiness": Trait(-0.8, 0.7, 0.6),  # If above 0.
    "noise_width": Trait(log(0.045), 0.55, 0.3),
}
NOTE = np.dtype([(name, np.float64) for name in TRAITS])
_, _AMONG_SPECIES, _AMONG_NOTES = np.array(list(TRAITS.values())).T


def typical_note(changes: dict[str, float], random: np.random.Generator) -> np.ndarray:
    """A new species' middle, as an array of one note. ``changes`` replace some usual values."""
    usual = np.array([changes.get(name, trait.usual) for name, trait in TRAITS.items()])
    return np.asarray(random.normal(usual, _AMONG_SPECIES))[None]


def varied(notes: np.ndarray, amount: float, random: np.random.Generator) -> np.ndarray:
    """Other notes like these. At an ``amount`` of 1 they differ as a species' notes do."""
    return np.asarray(notes + random.standard_normal(notes.shape) * (amount * _AMONG_NOTES))


def by_name(notes: np.ndarray) -> np.ndarray:
    """A view of notes (notes, traits) whose fields are the traits."""
    return notes.view(NOTE)[:, 0]
