"""Table II of Briggs et al. 2012, rebuilt from hja-bags."""

from dataclasses import replace

import numpy as np

import mlsp
from harness import header, real, row, scratch
from mlsp._plumbing.parallel import workers
from mlsp.evaluation.folds import assign_folds, training_set
from mlsp.evaluation.out_of_fold import grid_scores
from mlsp.scoring.metrics.hamming import HammingLoss

COLUMNS = ("hamming_loss", "rank_loss", "one_error", "coverage", "micro_auc")
POWERS = [0.01, 0.1, 1, 10]
GRIDS = {
    "miml-svm": {"model.c": POWERS, "model.gamma": POWERS, "model.ratio": [0.2, 0.4, 0.6, 0.8]},
    "miml-knn": {"model.k": [5, 10, 20, 30], "model.citers": [5, 10, 20, 30]},
    "miml-rbf": {"model.ratio": POWERS, "model.mu": POWERS},
}
PAPER = {
    "miml-svm": (0.054, 0.033, 0.067, 1.844, 0.966),
    "miml-knn": (0.039, 0.019, 0.036, 1.589, 0.962),
    "miml-rbf": (0.049, 0.022, 0.034, 1.632, 0.978),
    "non-informative": (0.165, 0.5, 0.8351, 8.068, 0.5),
    "frequency-order": ("none", 0.318, 0.698, 5.901, "none"),
    "instance-forest": (0.125, 0.050, 0.084, 2.201, 0.949),
    "instance-forest, filtered": (0.049, 0.023, 0.022, 1.708, 0.974),
}
SEEDS = range(5)


def nested(dataset: mlsp.Dataset, recipe: mlsp.Recipe) -> np.ndarray:
    """Cross-validation in which any grid is searched inside the training folds."""
    results = [mlsp.cross_validate(dataset, recipe, seed=seed).scores for seed in SEEDS]
    return np.mean([[scores[name] for name in COLUMNS] for scores in results], axis=0)


def best_grid_point(dataset: mlsp.Dataset, recipe: mlsp.Recipe) -> np.ndarray:
    """The paper's protocol: the point of least Hamming loss, on the folds that chose it."""
    training, truth, results = training_set(dataset), dataset.labels.to_numpy(), []
    for seed in SEEDS:
        candidates = [candidate for _, candidate in replace(recipe, seed=seed).candidates()]
        scores = grid_scores(candidates, training, assign_folds(dataset, training, 5, "none", seed))
        best = min(scores, key=lambda found: HammingLoss().of(truth, found))
        results.append([mlsp.Metric.build(name).of(truth, best) for name in COLUMNS])
    return np.mean(results, axis=0)


if __name__ == "__main__":
    bags = mlsp.load_dataset(real("hja-bags"))
    header("Recipe", "Protocol", "Hamming", "Rank loss", "One-error", "Coverage", "Micro-AUC")
    with scratch(), workers():
        for label, figures in PAPER.items():
            chosen = mlsp.load_recipe(label.split(",")[0])
            chosen = chosen.at({"model.filtered": True}) if "filtered" in label else chosen
            row(label, "published", *figures)
            if label in GRIDS:
                whole = replace(chosen, grid=GRIDS[label])
                row("", "best of the paper's grid", scores=best_grid_point(bags, whole))
                row("", "nested, the paper's grid", scores=nested(bags, whole))
            row("", "`mlsp cv`", scores=nested(bags, chosen))
        for label in ("baseline", "bags"):
            row(label, "`mlsp cv`", scores=nested(bags, mlsp.load_recipe(label)))
