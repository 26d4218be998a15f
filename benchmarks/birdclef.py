"""BirdCLEF: each year's folder, the recipe's options, and time and memory at full size.

Name parts (years, options, growth, full) to run only those.
"""

import json
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd

import mlsp
from birdclef_real import RealFolders
from birdclef_synthetic import SyntheticFolders
from harness import command, empty_cache, header, real, row, scratch
from mlsp.scoring.evaluation import Evaluation, paired_table

SMALL_SIZE, FULL_SIZE, SOUNDSCAPES = 600, 28_000, 600
SHARE_DONE_WHEN_KILLED = 0.6


def years(folder: Path) -> None:
    """One command for each, which also cross-validates."""
    folders = RealFolders(folder / "years")
    header("Year", "Rows", "Metric", "Cross-validated", "On the test")
    for year in range(2021, 2027):
        data, answers = folders.of_year(year)
        entry = json.loads(command("submit", data, "-o", folder, "--json").output)
        scores = mlsp.score(entry["file"], answers).scores
        metric = entry["metric"]
        row(year, entry["rows"], f"`{metric}`", scores=(entry[metric], scores[metric]))


def options(folder: Path) -> None:
    """Pseudo-labels where the test is of a new place, and smoothing in unbroken recordings."""
    header("Option", "Macro-AUC without", "With", "95% paired interval of the change")
    spec = mlsp.load_recipe("soundscapes").spec()

    def recipes(option: str) -> list[mlsp.Recipe]:
        return [mlsp.Recipe.from_spec(spec | {option: is_on}) for is_on in (False, True)]

    def compare(option: str, results: list) -> None:
        table = paired_table(results)
        change = f"{table['change_low'][1]:+.3f} to {table['change_high'][1]:+.3f}"
        row(f"`{option}`", *(f"{score:.3f}" for score in table["score"]), change)

    data, answers = RealFolders(folder / "options").of_year(2025)
    truth, metric = pd.read_csv(answers, index_col=0).astype(bool), mlsp.Metric.build("macro_auc")
    guesses = [mlsp.submit(data, recipe=recipe).predictions for recipe in recipes("pseudo_labels")]
    in_order = (scores.loc[truth.index, truth.columns] for scores in guesses)
    compare(
        "pseudo_labels", [Evaluation(truth, scores, None, metric=metric) for scores in in_order]
    )

    dataset = mlsp.load_dataset(real("soundscapes"))
    minutes = pd.Series({item.id: int(item.clip.start // 60) for item in dataset.labelled})
    dataset = replace(dataset, folds=(minutes % 5).astype(str), groups=minutes)
    validations = [
        mlsp.cross_validate(dataset, each, metric=metric) for each in recipes("smoothing")
    ]
    compare("smoothing", validations)


def timed(work: str, hours: float, *arguments: object) -> float:
    run = command(*arguments)
    row(work, f"{hours:.1f}", f"{run.seconds:.0f}", run.peak_mb)
    return run.seconds


def growth(folder: Path) -> None:
    """Training on up to a tenth of the full size, and after a kill."""
    folders = SyntheticFolders(folder / "growth")
    header("Work", "Hours of audio", "Seconds", "Peak MB")
    for count in (SMALL_SIZE, FULL_SIZE // 10):
        arguments = [
            "submit",
            str(folders.make(count)),
            "-o",
            str(folder),
            "--no-cv",
        ]
        empty_cache(folder)
        seconds = timed(f"`submit --no-cv`, {count:,} recordings", folders.hours(count), *arguments)
        if count == SMALL_SIZE:
            empty_cache(folder)
            with subprocess.Popen(
                [sys.executable, "-m", "mlsp", *arguments], stderr=subprocess.DEVNULL
            ) as run:
                time.sleep(SHARE_DONE_WHEN_KILLED * seconds)
                run.kill()
            work = f"The same, after a run killed at {SHARE_DONE_WHEN_KILLED:.0%}"
            timed(work, folders.hours(count), *arguments)


def full(folder: Path) -> None:
    """The full size, which takes an hour and 12 GB of disk, and then a scoring notebook's work."""
    folders, model = SyntheticFolders(folder / "full"), folder / "birds.mlsp"
    header("Work", "Hours of audio", "Seconds", "Peak MB")
    small = folders.make(SMALL_SIZE)
    empty_cache(folder)
    work = f"`train --folds 2`, {SMALL_SIZE} recordings"
    timed(work, folders.hours(SMALL_SIZE), "train", small, "-o", model, "--folds", 2)
    data = folders.make(FULL_SIZE)
    empty_cache(folder)
    for work in (f"`submit --no-cv`, {FULL_SIZE:,} recordings", "The same again, from the cache"):
        timed(work, folders.hours(FULL_SIZE), "submit", data, "-o", folder, "--no-cv")
    folders.add_soundscapes(data, SOUNDSCAPES)
    empty_cache(folder)
    work = f"`submit --model`, {SOUNDSCAPES} soundscapes"
    timed(work, SOUNDSCAPES / 60, "submit", data, "-o", folder, "--model", model)


if __name__ == "__main__":
    parts = {"years": years, "options": options, "growth": growth, "full": full}
    with scratch() as temporary:
        for part in sys.argv[1:] or parts:
            parts[part](temporary)
