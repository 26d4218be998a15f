"""BirdCLEF: each year's folder, the recipe's options, and time and memory at full size.

Name parts (years, options, size) to run only those.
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
from birdclef_synthetic import SPECIES, SyntheticFolders
from harness import Run, command, empty_cache, header, python, real, row, scratch
from mlsp._plumbing import cache
from mlsp.scoring.evaluation import Evaluation, paired_table

FULL_SIZE, SOUNDSCAPES = 28_000, 600
SHARE_DONE_WHEN_KILLED = 0.6
# Copies are held out together, which for these would leave nothing to train on.
TRAIN_AS_DISTINCT = """
import dataclasses, sys, mlsp
mlsp.train(dataclasses.replace(mlsp.load_dataset(sys.argv[1]), copy_of={}), sys.argv[2], folds=2)
"""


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


def size(folder: Path) -> None:
    """Training on distinct audio up to a tenth, then at full size on repeated audio."""
    folders, model = SyntheticFolders(folder / "size"), folder / "birds.mlsp"
    header("Work", "Hours of audio", "Seconds", "Peak MB")

    def report(work: str, hours: float, run: Run) -> float:
        row(work, f"{hours:.1f}", f"{run.seconds:.0f}", run.peak_mb)
        return run.seconds

    def timed(work: str, hours: float, *arguments: object) -> float:
        return report(work, hours, command(*arguments))

    def submit(data: Path) -> tuple[object, ...]:
        return "submit", data, "-o", folder, "--no-cv"

    hours_each = folders.seconds.mean() / 3600
    small, tenth = (
        folders.make(count, is_distinct=True) for count in (3 * SPECIES, FULL_SIZE // 10)
    )
    empty_cache(folder)
    seconds = timed(
        f"`submit --no-cv`, {3 * SPECIES} recordings", 3 * SPECIES * hours_each, *submit(small)
    )
    empty_cache(folder)
    killed = subprocess.Popen(
        [sys.executable, "-m", "mlsp", *map(str, submit(small))], stderr=subprocess.DEVNULL
    )
    time.sleep(SHARE_DONE_WHEN_KILLED * seconds)
    killed.kill()
    timed(
        f"The same, after a run killed at {SHARE_DONE_WHEN_KILLED:.0%}",
        3 * SPECIES * hours_each,
        *submit(small),
    )
    empty_cache(folder)
    timed(
        f"`submit --no-cv`, {FULL_SIZE // 10:,} recordings",
        FULL_SIZE // 10 * hours_each,
        *submit(tenth),
    )
    kept = sum(path.stat().st_size for path in cache.folder().iterdir())
    row("The cache after that, in MB", "", "", round(kept / 1e6))
    full = folders.make(FULL_SIZE, is_distinct=False)
    work = f"`train` with two folds, {FULL_SIZE:,} links to {SPECIES} files"
    report(work, FULL_SIZE * hours_each, python("-c", TRAIN_AS_DISTINCT, full, model))
    folders.add_soundscapes(full, SOUNDSCAPES)
    empty_cache(folder)
    timed(
        f"`submit --model`, {SOUNDSCAPES} soundscapes",
        SOUNDSCAPES / 60,
        *submit(full),
        "--model",
        model,
    )


if __name__ == "__main__":
    parts = {"years": years, "options": options, "size": size}
    with scratch() as temporary:
        for part in sys.argv[1:] or parts:
            parts[part](temporary)
