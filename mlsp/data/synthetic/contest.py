"""Writing a synthetic contest in the real Kaggle layout."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from mlsp._plumbing.files import write_text
from mlsp._plumbing.parallel import parallel_map
from mlsp.audio.clip import LEVEL_RMS, Clip
from mlsp.audio.decode import write_audio
from mlsp.audio.spectrogram import CONTEST_2013
from mlsp.data.dataset import Dataset, Item
from mlsp.data.layouts import kaggle
from mlsp.data.masks import BACKGROUND, BIRD, RAIN, write_painted
from mlsp.data.synthetic.sounds import RATE, Bird, rain, stream

SPECIES, SITES, SECONDS = 19, 13, 10
NOTICE = "SYNTHETIC.txt"
_EMPTY_SHARE, _RAINY_SHARE = 0.25, 0.15
_RECORDINGS_PER_EXAMPLE = 32


def notice(recordings: int, seed: int) -> str:
    """The text that marks a folder as synthetic."""
    return (
        f"Synthetic data from mlsp demo: {recordings} recordings, seed {seed}.\n"
        "No bird here is real, and scores on it say nothing about accuracy in the field.\n"
    )


def write_synthetic_contest(
    folder: Path, recordings: int, seed: int
) -> tuple[Dataset, pd.DataFrame]:
    """Write the contest's files. Returns its index, and the hidden recordings' labels."""
    random = np.random.default_rng(seed)
    birds = [Bird.invent(random) for _ in range(SPECIES)]
    commonness = random.uniform(0.4, 1.6, SPECIES)
    mixes = random.gamma(0.6, size=(SITES, SPECIES)) * commonness + 0.02
    slopes = random.uniform(0.5, 1.1, SITES)
    sites = np.sort(random.permutation(recordings) % SITES)
    truth = np.zeros((recordings, SPECIES), bool)
    for row in np.flatnonzero(random.permutation(recordings) >= _EMPTY_SHARE * recordings):
        chances = mixes[sites[row]] / mixes[sites[row]].sum()
        truth[row, random.choice(SPECIES, 1 + random.binomial(4, 0.25), False, chances)] = True
    training = random.permutation(recordings) < recordings // 2
    with_birds = random.permutation(np.flatnonzero(training & truth.any(axis=1)))
    painted = set(with_birds[: max(recordings // _RECORDINGS_PER_EXAMPLE, 3)])
    stems = [f"SYN{site + 1}_20000101_050000_{row:04}" for row, site in enumerate(sites)]

    def write_recording(row: int) -> None:
        own, samples = np.random.default_rng([seed, row]), SECONDS * RATE
        songs, noise = (
            np.zeros(samples),
            stream(samples, slopes[sites[row]] + own.normal(0, 0.1), own),
        )
        for species in np.flatnonzero(truth[row]):
            birds[species].add_song(songs, np.exp(own.uniform(np.log(0.7), np.log(8))), own)
        rainy = own.random() < (0.5 if row in painted else _RAINY_SHARE)
        drops = rain(samples, own) if rainy else np.zeros(samples)
        mix = songs + noise + drops
        mix *= own.uniform(0.2, 0.9) / np.abs(mix).max()
        write_audio(folder / kaggle.AUDIO / f"{stems[row]}.wav", mix, RATE, "PCM_16")
        if row in painted:
            picture = folder / kaggle.EXAMPLES / f"{stems[row]}.bmp"
            write_painted(picture, Clip.from_samples(mix, RATE), _paint(songs, drops, noise))

    parallel_map(write_recording, range(recordings), "Making recordings")
    ids = pd.Index([str(row) for row in range(recordings)], name="id")
    names = {f"SY{number:02}": f"Synthetic bird {number}" for number in range(1, SPECIES + 1)}
    labels = pd.DataFrame(truth, ids, list(names))
    index = Dataset(
        folder,
        "contest",
        [Item(key) for key in ids],
        labels[training],
        ids.to_frame(),
        names,
        class_ids=list(range(SPECIES)),
    )
    kaggle.write_contest(index, folder, stems)
    write_text(folder / NOTICE, notice(recordings, seed))
    return index, labels[~training]


def _paint(songs: np.ndarray, drops: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Where each source stands above the stream, with a broad brush."""

    def image(track: np.ndarray) -> np.ndarray:
        # The contest's pictures have one frame fewer than fits.
        return CONTEST_2013.of(Clip.from_samples(track, RATE))[:, :-1] * (track.std() / LEVEL_RMS)

    floor = 2 * np.median(image(noise), axis=1, keepdims=True)
    is_bird = cv2.dilate((image(songs) > floor).astype(np.uint8), np.ones((5, 5), np.uint8))
    return np.where(is_bird, BIRD, np.where(image(drops) > floor, RAIN, BACKGROUND))
