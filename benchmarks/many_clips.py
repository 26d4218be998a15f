"""``mlsp train`` on 48,000 clips, and on a tenth of them. It needs 20 GB of disk, and an hour.

Give other numbers of clips to run those.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

import mlsp
from harness import command, empty_cache, header, real, row, scratch

SIZES = (4_800, 48_000, 4_800)  # The machine's speed may change during the long one.
SECONDS, RATE = 3, 44_100


def mixtures(folder: Path, count: int) -> pd.DataFrame:
    """Each clip mixes excerpts of two of nips4b's, so that no two share anything in the cache."""
    dataset, random = mlsp.load_dataset(real("nips4b")), np.random.default_rng(0)
    sources = [item.clip.raw() for item in dataset.labelled]
    truth = dataset.labels.loc[[item.id for item in dataset.labelled]].to_numpy()
    pairs = random.integers(len(sources), size=(count, 2))
    files = [f"{number}.wav" for number in range(count)]
    for file, pair in zip(files, pairs, strict=True):
        turned = (np.roll(sources[each], random.integers(5 * RATE)) for each in pair)
        excerpts = [np.resize(samples, SECONDS * RATE) for samples in turned]
        soundfile.write(folder / file, np.average(excerpts, 0, random.uniform(0.2, 1, 2)), RATE)
    return pd.DataFrame(truth[pairs].any(axis=1).astype(int), files, dataset.species)


if __name__ == "__main__":
    sizes = list(map(int, sys.argv[1:])) or SIZES
    with scratch() as temporary:
        labels = mixtures(temporary, max(sizes))
        header("Clips", "Seconds", "Milliseconds a clip", "Peak MB")
        for size in sizes:
            labels.head(size).to_csv(temporary / "labels.csv", index_label="file")
            empty_cache(temporary)
            run = command("train", temporary, "-o", temporary / "birds.mlsp")
            row(f"{size:,}", f"{run.seconds:.0f}", f"{1000 * run.seconds / size:.0f}", run.peak_mb)
