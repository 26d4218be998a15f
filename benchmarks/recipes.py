"""Every recipe on nips4b and on the demo, and every segmenter on hja-masks, from an empty cache.

Name parts (nips4b, demo, segmenters) to run only those.
"""

import json
import sys
from pathlib import Path

import mlsp
from harness import command, empty_cache, header, real, row, scratch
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
SEGMENTERS = {
    "`forest-2012`, as shipped": SHIPPED_SETTINGS,
    "`forest-2012`, 50,000 pixels": {"name": "forest-2012", "max_examples": 50_000},
    "`forest-2013`, 30,000 pixels": {"name": "forest-2013", "max_examples": 30_000},
    **{f"`{name}`": name for name in ("median-clipping", "gradient", "sub-band", "canny")},
}


def on_nips4b(folder: Path) -> None:
    """The five fixed folds. Submitting afterwards shows that it works."""
    header("Recipe", "Seconds", "Peak MB", "Micro-AUC", "mAP")
    for recipe in RECIPES:
        empty_cache(folder)
        run = command("cv", real("nips4b"), "--recipe", recipe, "--json")
        scores = json.loads(run.output)
        command("submit", real("nips4b"), "--recipe", recipe, "-o", folder, "--no-cv")
        pair = scores["micro_auc"], scores["mean_average_precision"]
        row(f"`{recipe}`", f"{run.seconds:.0f}", run.peak_mb, scores=pair)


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
    parts = {"nips4b": on_nips4b, "demo": on_the_demo, "segmenters": segmenters}
    with scratch() as temporary:
        for part in sys.argv[1:] or parts:
            parts[part](temporary)
