"""Every command on a small and a large synthetic contest, from an empty cache.

Name commands to run only those. leaderboard needs submit, and scan needs train.
"""

import os
import sys
from pathlib import Path

import mlsp
from harness import command, empty_cache, header, python, row, scratch
from mlsp.data.submission import read_answers

SIZES = (700, 7_000)


def all_labelled(folder: Path, recordings: int) -> Path:
    """A demo contest in the plain layout, with its answers put back."""
    dataset = mlsp.load_dataset(mlsp.make_demo_data(folder, recordings=recordings))
    answers = read_answers(folder / "answers.csv").scores
    labels = dataset.labels.reindex([item.id for item in dataset.items])
    labels.loc[answers.index] = answers.to_numpy(bool)
    labels.index = [item.clip.path.relative_to(folder) for item in dataset.items]
    labels.astype(int).to_csv(folder / "labels.csv", index_label="file")
    return folder


def commands(folder: Path) -> dict[str, str]:
    """The command line, and the same work from Python."""
    data, entries, answers, model = (
        folder / name for name in ("data", "entries", "answers.csv", "model")
    )
    return {
        f"check {folder}": f"check('{folder}')",
        f"submit {data} -o {entries} --no-cv": f"submit('{data}')",
        f"leaderboard {entries} --answers {answers}": f"leaderboard('{entries}', '{answers}')",
        f"cv {folder}": f"cross_validate('{folder}').scores",
        f"ablate {data} --repeats 1": f"ablate('{data}', repeats=1)",
        f"train {folder} -o {model}": f"train('{folder}')",
        f"scan {model} {data} -o {folder}/found.csv": f"scan('{model}', '{data}')",
        f"split {folder} -o {folder}-class": f"split('{folder}', '{folder}-again')",
        f"bags {data} --segmenter canny -o {data}-bags": f"make_bags('{data}', segmenter='canny')",
    }


if __name__ == "__main__":
    with scratch() as temporary:
        folders = [all_labelled(temporary / str(size), size) for size in SIZES]
        for folder in folders:
            (folder / "entries").mkdir()
        header("Command", *(f"{size:,} clips" for size in SIZES), f"From Python, {SIZES[0]} clips")
        for (small, call), large in zip(
            commands(folders[0]).items(), commands(folders[1]), strict=True
        ):
            if sys.argv[1:] and small.split()[0] not in sys.argv:
                continue
            runs = []
            for line in (small, large):
                empty_cache(temporary)
                runs.append(command(*line.split()))
            empty_cache(temporary)
            runs.append(python("-c", f"import mlsp; mlsp.{call}"))
            cells = [f"{run.seconds:.1f} s, {run.peak_mb} MB" for run in runs]
            row(f"`{small.split()[0]}`", *cells)
        empty_cache(temporary)
        os.environ["NUMBA_CACHE_DIR"] = str(temporary / "compiled")
        first = command("submit", folders[0] / "data", "-o", temporary, "--no-cv")
        print(f"\nThe first submit after installing, which compiles: {first.seconds:.1f} s.")
        print(f"mlsp --help: {command('--help').seconds:.2f} s.")
