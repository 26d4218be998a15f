"""The winner's recipe on the full-size demo, against its own templates through OpenCV."""

import cv2
import numpy as np

import mlsp
from harness import command, scratch, timed
from mlsp._plumbing.parallel import job_count, parallel_map, workers
from mlsp.evaluation.folds import training_set
from mlsp.recipes.pipeline import fit_features
from mlsp.recipes.resolve import resolve_recipe

PAIRS = 3_000


def match_all(pairs: list[tuple[np.ndarray, np.ndarray]]) -> None:
    """On every core, as mlsp does."""
    with workers():
        parallel_map(
            lambda share: [cv2.matchTemplate(*pair, cv2.TM_CCOEFF_NORMED).max() for pair in share],
            [pairs[first :: job_count()] for first in range(job_count())],
        )


if __name__ == "__main__":
    with scratch() as folder:
        data = mlsp.make_demo_data(folder / "demo", recordings=645)
        run = command("submit", data, "--recipe", "beluga", "-o", folder / "beluga.csv", "--no-cv")
        dataset, random = mlsp.load_dataset(data), np.random.default_rng(0)
        recipe = resolve_recipe(dataset, "beluga", features="linear-templates,log-templates")
        with workers():
            extractor, inputs = fit_features(recipe, training_set(dataset))
        recordings = inputs.recordings
        total, templates = 0.0, 0
        for plugin in extractor.plugins_.values():
            pairs = []
            for column in random.integers(len(plugin.tops_), size=PAIRS):
                patch, top = plugin.column_picture(column), plugin.tops_[column]
                image = plugin.cached_image(recordings[random.integers(len(recordings))].audio)
                pairs.append(
                    (image[max(top - plugin.shift, 0) : top + len(patch) + plugin.shift], patch)
                )
            seconds = timed(lambda pairs=pairs: match_all(pairs), 2)[0]
            templates += len(plugin.tops_)
            total += seconds / PAIRS * len(plugin.tops_) * len(dataset.items)
    print(f"beluga: {run.seconds:.0f} s, {run.peak_mb} MB, {templates} templates.")
    print(f"OpenCV, matching alone: {total:,.0f} s. Ratio {total / run.seconds:.1f}.")
