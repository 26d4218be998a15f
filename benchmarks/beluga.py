"""The winner's recipe on the full-size demo, against its own templates through scikit-image."""

import numpy as np
from skimage.feature import match_template

import mlsp
from harness import command, scratch, timed
from mlsp._plumbing.parallel import workers
from mlsp.evaluation.folds import training_set
from mlsp.recipes.pipeline import fit_features
from mlsp.recipes.resolve import resolve_recipe

PAIRS = 600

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
            with workers(1):
                seconds = timed(
                    lambda pairs=pairs: [match_template(*pair).max() for pair in pairs]
                )[0]
            templates += len(plugin.tops_)
            total += seconds / PAIRS * len(plugin.tops_) * len(dataset.items)
    print(f"beluga: {run.seconds:.0f} s, {run.peak_mb} MB, {templates} templates.")
    print(f"scikit-image, matching alone: {total:,.0f} s. Ratio {total / run.seconds:.0f}.")
