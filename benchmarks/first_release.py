"""The recipes of 2013 and an ablation, against release 0.1.0 on the same machine and libraries.

Name recipes, or ablate, to run only those. It needs a clone with its history, and chardet.
"""

import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pandas as pd

from harness import Run, command, empty_cache, header, real, row, scratch

COMMIT = "3673a07"
ROOT = Path(__file__).resolve().parents[1]
WORK = (
    "baseline",
    "jm-jd",
    "team-default",
    "tap-huttunen",
    "windmills",
    "anil-thomas",
    "herbal-candy",
    "milakov",
    "beluga",
    "ablate",
)


def checked_out(folder: Path) -> Path:
    """The source of 0.1.0."""
    archive = subprocess.check_output(["git", "archive", COMMIT, "mlsp", "features"], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder


def few_clips(folder: Path) -> Path:
    """Enough of nips4b for each recipe to compile what it uses."""
    labels = pd.read_csv(real("nips4b/labels.csv")).dropna(subset="labels").query("labels != '?'")
    folder.mkdir()
    labels[["file", "labels"]].head(12).to_csv(folder / "labels.csv", index=False)
    (folder / "audio").symlink_to(real("nips4b/audio"))
    return folder


def run_in(source: Path, folder: Path, work: str, few: Path) -> Run:
    """From an empty cache, with numba's compiling done."""
    os.environ["PYTHONPATH"] = os.pathsep.join([str(source), str(source / "features")])
    empty_cache(folder)
    if work == "ablate":
        command("cv", real("mlsp2013"), "--folds", 2)
        return command("ablate", real("mlsp2013"), "--json")
    command("cv", few, "--recipe", work, "--folds", 2)
    empty_cache(folder)
    return command("cv", real("nips4b"), "--recipe", work, "--json")


def micro_auc(run: Run) -> float:
    """Of an ablation, that of all the sets."""
    result = json.loads(run.output)
    return result.get("comparisons", [result])[0]["micro_auc"]


if __name__ == "__main__":
    with scratch() as temporary:
        sources, clips = (checked_out(temporary / "old"), ROOT), few_clips(temporary / "few")
        os.chdir(temporary)  # Python would prefer a package in the working folder.
        header("Work", "0.1.0's seconds", "Seconds", "Share", "0.1.0's micro-AUC", "Micro-AUC")
        for name in sys.argv[1:] or WORK:
            old, new = (run_in(source, temporary, name, clips) for source in sources)
            times = f"{old.seconds:.0f}", f"{new.seconds:.0f}", f"{new.seconds / old.seconds:.2f}"
            row(f"`{name}`", *times, scores=[micro_auc(old), micro_auc(new)])
