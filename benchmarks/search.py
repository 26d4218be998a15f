"""Search from five examples: its accuracy on real audio, and its speed on 1,000 stored hours.

Give --weights NETWORK to measure a pretrained network's accuracy beside the encoder's.
"""

import argparse
import os
import struct
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

import mlsp
from harness import command, header, real, row, scratch, timed
from mlsp._plumbing.cache import window_folder
from mlsp.inference.descriptions import Describer, SoundScorer
from mlsp.inference.finding import find_files
from mlsp.inference.mapping import Workers
from mlsp.inference.plan import AudioFile, Listening
from mlsp.inference.store import WINDOW_RECORD, Stored, WindowStore
from mlsp.survey.collection import collect

SPECIES = ["westan", "gockin", "mouchi", "cangoo", "rewbla"]
DRAWS, EXAMPLES, VERDICTS, HOURS, RATE = 20, 5, 15, 1_000, 22_050
LISTENING = Listening.of(5, 5, None, None)


def ranked(
    windows: pd.DataFrame, marked: pd.DataFrame, table: Path, weights: str | None
) -> pd.Series:
    """Each labelled window's score, from a search of its recording."""
    marked.assign(species="sought").drop(columns="labels").to_csv(table, index=False)
    found = mlsp.search(table, windows["file"].iloc[0], top=0, window=5, weights=weights).matches
    return windows["start"].map(found.set_index("start")["score"]).fillna(0)


def precisions(species: str, count: int, table: Path, weights: str | None) -> np.ndarray:
    """Average precision on the rest of the recording; then on what is left after the first few are
    reviewed, without and with their verdicts."""
    labels = pd.read_csv(real("soundscapes") / "labels.csv").fillna("")
    labels["file"] = [str(real("soundscapes") / name) for name in labels["file"]]
    labels["Valid"] = np.where(labels["labels"].str.contains(species), "yes", "no")
    windows = labels[labels["file"] == labels["file"][labels["Valid"] == "yes"].mode()[0]]
    is_right, random, results = windows["Valid"] == "yes", np.random.default_rng(0), []

    def precision(scores: pd.Series, seen: pd.Index) -> float:
        rest = is_right.drop(seen)
        return float(average_precision_score(rest, scores.drop(seen))) if rest.any() else np.nan

    for _ in range(DRAWS):
        examples = windows[is_right].sample(count, random_state=random).index
        first = ranked(windows, windows.loc[examples], table, weights)
        reviewed = examples.append(first.drop(examples).nlargest(VERDICTS).index)
        second = ranked(windows, windows.loc[reviewed], table, weights)
        results.append(
            [precision(first, examples), precision(first, reviewed), precision(second, reviewed)]
        )
    return np.asarray(np.nanmean(results, axis=0))


def empty_wav(path: Path, seconds: int) -> None:
    """It takes no room on disk, and a search of the store never decodes it."""
    size = 2 * RATE * seconds
    fields = (b"RIFF", 36 + size, b"WAVEfmt ", 16, 1, 1, RATE, 2 * RATE, 2, 16, b"data", size)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(struct.pack("<4sI8sIHHIIHH4sI", *fields))
    os.truncate(path, 44 + size)


def store_a_season(season: Path, seconds: int, heard: np.ndarray) -> None:
    """Describing so much would take hours, so each piece gets a run of real windows' sounds."""
    store, random = (
        WindowStore(window_folder(), SoundScorer(Describer()).version),
        np.random.default_rng(0),
    )
    edges = np.searchsorted(heard["window"], np.arange(heard["window"].max() + 1))
    for number in range(HOURS * 3600 // seconds):
        time = pd.Timestamp("2024-04-01") + pd.Timedelta(seconds=number // 10 * 4 * seconds)
        path = season / f"site-{number % 10}" / f"{time:%Y%m%d_%H%M%S}.wav"
        empty_wav(path, seconds)
        for piece in AudioFile.open(path, LISTENING).pieces():
            count = piece.last - piece.first
            first = int(random.integers(len(edges) - count))
            records = heard[edges[first] : edges[first + count]].copy()
            records["window"] -= first
            values = records.view(np.uint8).reshape(-1, records.itemsize)
            store.add(piece, piece.sure_name(), Stored(np.zeros(count, WINDOW_RECORD), values))
    store.commit()


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def speed(seconds: int) -> None:
    with scratch() as folder:
        found = find_files(real("soundscapes"))
        sounds = collect(
            found, Describer(), LISTENING, store=folder / "a", output=None, where=Workers()
        )
        heard = sounds.records(np.arange(sounds.first_sounds[-1]))
        heard["window"] = sounds.sound_windows()
        season, output = folder / "season", folder / "found.csv"
        store_a_season(season, seconds, heard)
        examples = sorted(real("nips4b").glob("audio/*.flac"))[:EXAMPLES]
        mlsp.search(examples, season, output)  # Copies the store into its index.
        in_python, _ = timed(lambda: mlsp.search(examples, season, output), 3)
        more = [part for path in examples[1:] for part in ("--example", path)]
        whole, least = (
            min(command("search", examples[0], audio, "-o", output, *more) for _ in range(3))
            for audio in (season, next(season.rglob("*.wav")))
        )
        row(
            f"{HOURS * 3600 // seconds:,} of {seconds // 60} min",
            *(f"{each:.1f}" for each in (in_python, whole.seconds, least.seconds)),
            whole.peak_mb,
            f"{megabytes(window_folder()) / HOURS:.2f}",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights")
    with scratch() as folder:
        header(
            "Compared by", "Examples", *SPECIES, "mAP", "The rest, without verdicts", "With them"
        )
        for weights in dict.fromkeys([None, parser.parse_args().weights]):
            for count in (EXAMPLES, 1):
                each = np.array([precisions(s, count, folder / "a.csv", weights) for s in SPECIES])
                name = Path(weights).name if weights else "The encoder"
                row(name, count, scores=[*each[:, 0], *each.mean(axis=0)])
    header(
        "Files", "mlsp.search, s", "Command, s", "Command on one file, s", "Peak MB", "MB an hour"
    )
    for seconds in (3600, 60):
        speed(seconds)


if __name__ == "__main__":
    main()
