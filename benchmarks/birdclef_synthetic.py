"""A BirdCLEF folder of full size, from synthetic audio. It is for time and memory only."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import norm

from birdclef_real import RATE, write_ogg
from mlsp._plumbing.parallel import parallel_map

SPECIES = 200
_MEDIAN_SECONDS, _SPREAD = 22, 1.0  # Lengths are log-normal, with a mean of 36 s.
_SHARE_WITH_SECONDARY = 0.1


def _song(species: int, seconds: float, seed: int) -> np.ndarray:
    """Noise, with a species' phrase of chirps about every three seconds."""
    own, random = np.random.default_rng(species), np.random.default_rng([species, seed])
    notes = []
    for _ in range(own.integers(2, 8)):
        hz = np.geomspace(*own.uniform(1500, 8000, 2), int(own.uniform(0.04, 0.2) * RATE))
        notes += [np.sin(2 * np.pi * np.cumsum(hz) / RATE) * np.hanning(len(hz)), np.zeros(1000)]
    samples, phrase = random.normal(0, 0.01, int(seconds * RATE)), np.concatenate(notes)
    for start in random.integers(len(samples), size=int(seconds / 3) + 1):
        part = samples[start : start + len(phrase)]
        part += random.uniform(0.02, 0.2) * phrase[: len(part)]
    return samples


class SyntheticFolders:
    """Encoding 280 hours would take longer than training, so each species has one sound file."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        quantiles = np.random.default_rng(0).permutation(np.arange(0.5, SPECIES)) / SPECIES
        self.seconds = _MEDIAN_SECONDS * np.exp(_SPREAD * norm.ppf(quantiles))
        parallel_map(
            lambda at: write_ogg(self._sound(at), _song(at, self.seconds[at], 0)), range(SPECIES)
        )
        minute = np.concatenate([_song(species, 5, 1) for species in range(12)])
        write_ogg(self._sound("minute"), minute)

    def _sound(self, name: object) -> Path:
        return self.folder / f"sounds/{name}.ogg"

    def hours(self, recordings: int) -> float:
        return float(recordings * self.seconds.mean() / 3600)

    def make(self, recordings: int) -> Path:
        folder, random = self.folder / f"{recordings}", np.random.default_rng(0)
        codes, rows = [f"bird{number}" for number in range(SPECIES)], []
        for number in range(recordings):
            species, file = number % SPECIES, f"bird{number % SPECIES}/XC{number}.ogg"
            _place(folder / "train_audio" / file, self._sound(species), number)
            behind = [str(random.choice(codes))] * (random.random() < _SHARE_WITH_SECONDARY)
            position = random.uniform(-30, 30), random.uniform(-110, -40)
            author = f"recordist {int(random.pareto(0.6) * 20) % (recordings // 15)}"
            rows.append((codes[species], str(behind), *position, author, random.integers(6), file))
        columns = "primary_label secondary_labels latitude longitude author rating filename"
        pd.DataFrame(rows, columns=columns.split()).to_csv(folder / "train.csv", index=False)
        sample = pd.DataFrame(0.0, [f"soundscape_0_{end}" for end in (5, 10, 15)], codes)
        sample.to_csv(folder / "sample_submission.csv", index_label="row_id")
        self.add_soundscapes(folder, 1)
        return folder

    def add_soundscapes(self, folder: Path, count: int) -> None:
        for number in range(count):
            path = folder / f"test_soundscapes/soundscape_{number}.ogg"
            _place(path, self._sound("minute"), number)


def _place(path: Path, sound: Path, number: int) -> None:
    """Each copy ends in bytes of its own, so the cache shares no work between them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(sound.read_bytes() + f"{number:8}".encode())
