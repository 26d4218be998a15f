"""Every recipe on nips4b and on the demo, and every segmenter on hja-masks, from an empty cache.

Name parts (nips4b, demo, segmenters) to run only those.
"""

import json
import sys
from pathlib import Path

import mlsp
from harness import command, empty_cache, header, real, row, scratch

RECIPES = (
    "audio", "beluga", "herbal-candy", "anil-thomas", "milakov", "windmills", "tap-huttunen",
    "team-default", "jm-jd", "baseline", "miml-svm", "miml-rbf", "miml-knn", "bags",
)  # fmt: skip
SEGMENTERS = (
    None,
    "forest-2012",
    "forest-2013",
    "median-clipping",
    "gradient",
    "sub-band",
    "canny",
)


def on_nips4b(folder: Path) -> None:
    """The five fixed folds. Submitting afterwards shows that it works."""
    header("Recipe", "Seconds", "Peak MB", "Micro-AUC", "mAP")
    for recipe in RECIPES:
        empty_cache(folder)
        run = command("cv", real("nips4b"), "--recipe", recipe, "--json")
        scores = json.loads(run.output)
        command("submit", real("nips4b"), "--recipe", recipe, "-o", folder)
        pair = scores["micro_auc"], scores["mean_average_precision"]
        row(f"`{recipe}`", f"{run.seconds:.0f}", run.peak_mb, scores=pair)


def on_the_demo(folder: Path) -> None:
    """Plumbing only, so the scores are not printed and the cache is shared."""
    data = mlsp.make_demo_data(folder / "demo", recordings=64)
    for recipe in RECIPES:
        command("cv", data, "--recipe", recipe, "--folds", 2)
        command("submit", data, "--recipe", recipe, "-o", folder / f"{recipe}.csv")
        mlsp.score(folder / f"{recipe}.csv", folder / "demo/answers.csv")
    print(f"\nAll {len(RECIPES)} recipes ran in cv and submit on the demo.")


def segmenters(folder: Path) -> None:
    """Three folds by recording."""
    header("Segmenter", "Pixel AUC", "Average precision", "Precision", "Recall", "F1")
    for name in SEGMENTERS:
        scores = mlsp.segment(real("hja-masks"), segmenter=name).scores
        row(f"`{name}`" if name else "The shipped settings", scores=list(scores.values()))


if __name__ == "__main__":
    parts = {"nips4b": on_nips4b, "demo": on_the_demo, "segmenters": segmenters}
    with scratch() as temporary:
        for part in sys.argv[1:] or parts:
            parts[part](temporary)
