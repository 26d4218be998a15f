"""Every recipe on nips4b and on the demo, and every segmenter on hja-masks, from an empty cache.

Name parts (nips4b, ablate, demo, segmenters), or recipes, to run only those.
"""

import json
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import pandas as pd

import mlsp
from first_release import first_release
from harness import Run, command, empty_cache, header, real, row, scratch
from mlsp._plumbing.parallel import workers
from mlsp.bags.segmenter import Segmenter
from mlsp.bags.supervised import SHIPPED_SETTINGS
from mlsp.data.masks import read_mask_folder
from mlsp.evaluation.segmentation import evaluate_segmenter

RECIPES = (
    "audio",
    "trees",
    "beluga",
    "herbal-candy",
    "anil-thomas",
    "milakov",
    "windmills",
    "tap-huttunen",
    "team-default",
    "jm-jd",
    "baseline",
    "miml-svm",
    "miml-rbf",
    "miml-knn",
    "bags",
)
OF_2013 = RECIPES[RECIPES.index("beluga") : RECIPES.index("baseline") + 1]
SEGMENTERS = {
    "`forest-2012`, as shipped": SHIPPED_SETTINGS,
    "`forest-2012`, 50,000 pixels": {"name": "forest-2012", "max_examples": 50_000},
    "`forest-2013`, 30,000 pixels": {"name": "forest-2013", "max_examples": 30_000},
    **{f"`{name}`": name for name in ("median-clipping", "gradient", "sub-band", "canny")},
}


def cross_validated(folder: Path, recipe: str) -> Run:
    """On the five fixed folds, after a run on a dozen clips in which numba compiles."""
    if not (few := folder / "few").exists():
        few.mkdir()
        labels = pd.read_csv(real("nips4b/labels.csv")).dropna(subset="fold")
        labels[["file", "labels"]].head(12).to_csv(few / "labels.csv", index=False)
        (few / "audio").symlink_to(real("nips4b/audio"))
    command("cv", few, "--recipe", recipe, "--folds", 2)
    empty_cache(folder)
    return command("cv", real("nips4b"), "--recipe", recipe, "--json")


def on_nips4b(folder: Path, recipes: Sequence[str] = RECIPES) -> None:
    """The recipes of 2013 are each run by 0.1.0 too."""
    then = "0.1.0's seconds", "Share of those", "Its micro-AUC"
    header("Recipe", "Seconds", "Peak MB", "Micro-AUC", "mAP", *then)
    for recipe in recipes:
        run, before = cross_validated(folder, recipe), ["", "", ""]
        if recipe in OF_2013:
            with first_release(folder):
                old = cross_validated(folder, recipe)
            share, auc = run.seconds / old.seconds, json.loads(old.output)["micro_auc"]
            before = [f"{old.seconds:.0f}", f"{share:.2f}", f"{auc:.4f}"]
        scores = json.loads(run.output)
        pair = (f"{scores[name]:.4f}" for name in ("micro_auc", "mean_average_precision"))
        row(f"`{recipe}`", f"{run.seconds:.0f}", run.peak_mb, *pair, *before)


def ablation(folder: Path) -> None:
    """Of mlsp2013, on every core and on one."""
    header("Release", "Seconds", "With --jobs 1", "Micro-AUC")
    for name, release in (("This", nullcontext()), ("0.1.0", first_release(folder))):
        with release:
            command("cv", real("mlsp2013"), "--folds", 2)
            runs = [command("ablate", real("mlsp2013"), "--json", "--jobs", n) for n in (-1, 1)]
        auc = json.loads(runs[0].output)["comparisons"][0]["micro_auc"]
        row(name, *(f"{run.seconds:.0f}" for run in runs), scores=[auc])


def on_the_demo(folder: Path) -> None:
    """Plumbing only, so the scores are not printed and the cache is shared."""
    data = mlsp.make_demo_data(folder / "demo", recordings=32)
    for recipe in RECIPES:
        command("cv", data, "--recipe", recipe, "--folds", 2)
        command("submit", data, "--recipe", recipe, "-o", folder / f"{recipe}.csv")
        mlsp.score(folder / f"{recipe}.csv", folder / "demo/answers.csv")
    print(f"\nAll {len(RECIPES)} recipes ran in cv and submit on the demo.")


def segmenters(folder: Path) -> None:
    """Three folds by recording."""
    header("Segmenter", "Pixel AUC", "Average precision", "Precision", "Recall", "F1")
    painted = read_mask_folder(real("hja-masks"))
    for name, spec in SEGMENTERS.items():
        with workers():
            scores = evaluate_segmenter(Segmenter.build(spec), painted, folds=3, seed=0)
        row(name, scores=list(scores.values()))


if __name__ == "__main__":
    parts = {"nips4b": on_nips4b, "ablate": ablation, "demo": on_the_demo, "segmenters": segmenters}
    with scratch() as temporary:
        if named := [name for name in sys.argv[1:] if name not in parts]:
            on_nips4b(temporary, named)
        for part in (name for name in sys.argv[1:] or parts if name in parts):
            parts[part](temporary)
