"""A batch of scenes, and which of them should sound alike."""

from typing import NamedTuple

import numpy as np

from encoder_training.scenes import FRAMES, Stage
from encoder_training.songs import new_song, new_species

SPECIES, SONGS_EACH, RENDITIONS_EACH, EMPTY_SCENES = 46, 2, 2, 8
_CHANCE_OF_OTHERS = (0.55, 0.3, 0.15)  # That a scene has no other voice, one or two.
_BARELY_PLAIN = 5.0


class Batch(NamedTuple):
    """``songs`` and ``species`` are each scene's shares, with a last column for "nothing"."""

    levels: np.ndarray
    is_animal: np.ndarray
    songs: np.ndarray
    species: np.ndarray
    shares_a_voice: np.ndarray


def new_batch(stage: Stage) -> Batch:
    """All its species are new, so there is nothing to learn by heart."""
    random = stage.random
    species = [new_species(random) for _ in range(SPECIES)]
    songs = [new_song(each, random) for each in species for _ in range(SONGS_EACH)]
    voices = [stage.voice(song) for song in songs for _ in range(RENDITIONS_EACH)]
    plainness = np.zeros((len(voices) + EMPTY_SCENES, len(voices)), np.float32)
    scenes = []
    for number, voice in enumerate(voices):
        count = random.choice(len(_CHANCE_OF_OTHERS), p=_CHANCE_OF_OTHERS)
        others = random.integers(len(voices), size=count)
        moved = [np.roll(voices[other], random.integers(FRAMES), axis=0) for other in others]
        scenes.append(stage.scene([voice, *moved]))
        plainness[number, [number, *others]] = scenes[-1].plainness
    scenes += [stage.scene([]) for _ in range(EMPTY_SCENES)]
    return Batch(
        np.stack([scene.level for scene in scenes]),
        np.stack([scene.is_animal for scene in scenes]),
        _shares(plainness, len(songs)),
        _shares(plainness, len(species)),
        plainness @ plainness.T > 0,
    )


def _shares(plainness: np.ndarray, owners: int) -> np.ndarray:
    """From each voice's plainness in each scene. A voice too faint to hear counts as nothing."""
    nothing = 1 / (1 + (plainness.sum(axis=1, keepdims=True) / _BARELY_PLAIN) ** 2)
    sizes = np.sqrt(plainness.reshape(len(plainness), owners, -1).sum(axis=2))
    return np.hstack([(1 - nothing) * sizes / (sizes.sum(axis=1, keepdims=True) + 1e-9), nothing])
