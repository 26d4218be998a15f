"""The default recipe against BirdNET 2.4 on nips4b: accuracy, then speed.

Name parts (accuracy, speed, network) to run only those.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

import mlsp
import peers
from harness import Run, command, empty_cache, header, python, real, row, scratch
from mlsp._numeric.scaling import Scaler, squared_distances
from mlsp.bags.clustering import k_means
from mlsp.scoring.metrics.auc import micro_auc
from mlsp.scoring.metrics.average_precision import mean_average_precision
from mlsp.scoring.splits import held_out, make_folds

FRESH_SEEDS = (101, 102, 103)
BACKGROUNDS = 40


def splits(dataset: mlsp.Dataset) -> dict[str, list[mlsp.Dataset]]:
    """The fixed folds, new ones, and folds that keep clips with a like background together."""
    truth, index = dataset.labels.to_numpy(), dataset.labels.index
    floors = mlsp.feature_matrix(dataset, features="background").loc[index].to_numpy()
    floors = Scaler().fit(floors).transform(floors)
    floors /= np.linalg.norm(floors, axis=1, keepdims=True)
    groups = squared_distances(floors, k_means(floors, BACKGROUNDS, 0)).argmin(axis=1)

    def folded(seed: int, by: np.ndarray | None = None) -> mlsp.Dataset:
        folds = pd.Series(make_folds(truth, 5, groups=by, seed=seed), index)
        return replace(dataset, folds=folds, groups=None if by is None else pd.Series(by, index))

    return {
        "Fixed folds": [dataset],
        "New folds": [folded(seed) for seed in FRESH_SEEDS],
        "New backgrounds": [folded(seed, groups) for seed in FRESH_SEEDS],
    }


def accuracy() -> None:
    """Micro-AUC / mAP."""
    dataset = mlsp.load_dataset(real("nips4b"))
    truth, weights = dataset.labels.to_numpy(), peers.birdnet_weights()
    embeddings = peers.embed([item.clip.path for item in dataset.labelled], thorough=True)

    def peer(data: mlsp.Dataset) -> np.ndarray:
        scores = np.zeros(truth.shape)
        for held in held_out(data.folds.to_numpy()):
            scores[held] = peers.logistic(embeddings[~held], truth[~held], embeddings[held])
        return scores

    methods = {
        "BirdNET embeddings, logistic regression": peer,
        "`audio`, the default": lambda d: mlsp.cross_validate(d).predictions,
        "`audio` without `background`": lambda d: (
            mlsp.cross_validate(d, features="encoder,templates,texture").predictions
        ),
        "BirdNET embeddings alone, in mlsp's stack": lambda d: (
            mlsp.cross_validate(d, "audio", features="embedding", weights=weights).predictions
        ),
        "`--weights`": lambda d: mlsp.cross_validate(d, weights=weights).predictions,
    }
    variants = splits(dataset)
    header("Method", *variants)
    for name, method in methods.items():
        cells = []
        for folded in variants.values():
            found = [np.asarray(method(data)) for data in folded]
            auc, precision = (
                np.mean([m(truth, s) for s in found]) for m in (micro_auc, mean_average_precision)
            )
            cells.append(f"{auc:.4f} / {precision:.3f}")
        row(name, *cells)


def long_recording(path: Path, hours: int) -> Path:
    """The clips of nips4b end to end, again and again."""
    clips = [
        soundfile.read(file, dtype="int16")[0] for file in sorted(real("nips4b/audio").iterdir())
    ]
    hour = np.resize(np.concatenate(clips), 3600 * 44_100)
    with soundfile.SoundFile(path, "w", 44_100, 1) as file:
        for minute in np.split(hour, 60) * hours:
            file.write(minute)
    return path


def speed(folder: Path) -> None:
    """Whole commands, start-up included, against the peer in the same run."""
    header("Work", "Seconds", "Peak MB", "BirdNET's seconds", "Ratio")
    theirs = python(peers.__file__, real("nips4b"), folder / "peer.csv").seconds
    for options in (["--no-cv"], []):
        empty_cache(folder)
        run = command("submit", real("nips4b"), "-o", folder / "ours.csv", "--force", *options)
        work = " ".join(["mlsp submit", *options])
        times = f"{run.seconds:.1f}", run.peak_mb, f"{theirs:.1f}", f"{theirs / run.seconds:.1f}"
        row(f"`{work}`, empty cache", *times)
    model = folder / "model.mlsp"
    command("train", real("nips4b"), "-o", model)
    for hours, kind in ((1, "wav"), (1, "flac"), (1, "mp3"), (10, "wav")):
        audio = long_recording(folder / f"long.{kind}", hours)
        ways = {"`mlsp scan`": ("-m", "mlsp", "scan", model, audio, "-o", folder / "found.csv")}
        if (hours, kind) == (1, "wav"):
            ways["`mlsp.scan`"] = "-c", f"import mlsp; mlsp.scan('{model}', '{audio}')"
        for name, arguments in ways.items():
            run, theirs = between_timings(folder, arguments, 3 if hours == 1 else 1)
            cells = f"{run.seconds:.1f}", run.peak_mb, f"{hours * theirs:.1f}"
            ratio = f"{hours * theirs / run.seconds:.1f}"
            row(f"{name}, {hours} h of {kind.upper()}", *cells, ratio)


def between_timings(folder: Path, arguments: tuple[object, ...], times: int) -> tuple[Run, float]:
    """The median run of a new Python, and of the stock network's seconds an hour around each."""
    stock, runs = [peers.seconds_per_hour()], []
    for _ in range(times):
        empty_cache(folder)  # The window store is in it.
        runs.append(python(*arguments))
        stock.append(peers.seconds_per_hour())
    return sorted(runs)[times // 2], float(np.median(stock))


def network_speed(folder: Path) -> None:
    """Scans that run BirdNET, each between two timings of the stock file. Medians of three."""
    header("One hour of WAV", "Seconds", "Peak MB", "BirdNET's seconds", "Ratio")
    weights, audio = peers.birdnet_weights(), long_recording(folder / "long.wav", 1)
    models = {"`mlsp scan birdnet`": weights}
    for name, options in {
        "the embedding alone": ("--features", "embedding"),
        "`--weights`": (),
    }.items():
        model = models[f"A model of {name}"] = folder / f"{len(models)}.mlsp"
        command("train", real("nips4b"), "-o", model, "--weights", weights, *options)

    def scan(model: Path) -> tuple[object, ...]:
        given = () if model == weights else ("--weights", weights)
        return "-m", "mlsp", "scan", model, audio, "-o", folder / "found.csv", *given

    for name, model in models.items():
        run, theirs = between_timings(folder, scan(model), 3)
        row(name, f"{run.seconds:.1f}", run.peak_mb, f"{theirs:.1f}", f"{theirs / run.seconds:.2f}")
    again = python(*scan(models["A model of the embedding alone"]))
    cells = f"{again.seconds:.1f}", again.peak_mb, f"{theirs:.1f}", f"{theirs / again.seconds:.2f}"
    row("Another model, on audio that one has scanned", *cells)


if __name__ == "__main__":
    parts = {"accuracy": lambda _: accuracy(), "speed": speed, "network": network_speed}
    with scratch() as temporary:
        for part in sys.argv[1:] or parts:
            parts[part](temporary)
