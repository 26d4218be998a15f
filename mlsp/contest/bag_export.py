"""Writing a data set's bags in the contest's supplemental formats."""

import logging
from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import PathLike, atomic, check_new_folder, path_list
from mlsp._plumbing.parallel import workers
from mlsp.bags.descriptors import NAMES
from mlsp.bags.segmenter import Segmenter
from mlsp.bags.supervised import DEFAULT_SEGMENTER
from mlsp.data.dataset import Bag
from mlsp.data.feature_tables import write_tables
from mlsp.data.layouts.kaggle import write_contest
from mlsp.data.layouts.plain import write_plain
from mlsp.data.load import Data, load_dataset
from mlsp.data.supplemental import write_supplemental
from mlsp.evaluation.folds import training_set
from mlsp.evaluation.segmentation import choose_segmenter
from mlsp.recipes.files import RecipeLike, load_recipe
from mlsp.recipes.pipeline import fit_features
from mlsp.recipes.resolve import resolve_recipe

log = logging.getLogger("mlsp")


def make_bags(
    data: Data,
    output: PathLike | None = None,
    recipe: RecipeLike | None = None,
    *,
    segmenter: Segmenter | PathLike | None = None,
    plugins: Iterable[PathLike] = (),
    seed: int | None = None,
    jobs: int | None = None,
) -> pd.DataFrame:
    """Segment every recording, and describe each segment as the 2012 paper does.

    Parameters
    ----------
    data : path or Dataset
        A data folder in any layout.
    output : path, optional
        A new folder, which becomes a data folder of its own: labels, segment features, rectangles,
        and histograms whose codebook is fitted on the labelled recordings.
    recipe : str, path or Recipe, optional
        One whose segmenter and sample rate to use.
    segmenter : str or path, optional
        A segmenter's name, or a file that ``segment`` wrote. By default, the 2013 contest's forest.
    plugins : paths
        Python files of your own plugins, models, front ends, layouts or metrics.
    seed : int, optional
        For anything random. By default, the recipe's, or else 0.
    jobs : int, optional
        How many threads to use. By default, one for each core. The result is the same.

    Returns
    -------
    pandas.DataFrame
        A row for each segment: its recording's ``id``, its number, its box in frames (x) and rows
        (y) of the spectrogram, and 38 descriptors.

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> mlsp.make_bags(data, segmenter="median-clipping").shape[1]
    44
    """
    plugins = path_list(plugins)
    if output is not None:
        check_new_folder(output)
    dataset = load_dataset(data, plugins=plugins)
    if "audio" not in dataset.holds():
        raise MlspError(f"{dataset.path} has no audio to segment.")
    baseline = load_recipe("baseline")
    given = load_recipe(recipe, plugins=plugins) if recipe else baseline
    chosen = choose_segmenter(segmenter) if segmenter else given.segmenter or DEFAULT_SEGMENTER
    if recipe and (segmenter or not given.segmenter):
        log.warning("Only the recipe's sample rate is used: the segmenter is %s.", chosen.name)
    baseline = replace(baseline, segmenter=chosen, sample_rate=given.sample_rate)
    with workers(jobs):
        resolved = resolve_recipe(dataset, baseline, seed=seed)
        extractor, _ = fit_features(resolved, training_set(dataset, "none"))
        inputs = extractor.transform(dataset.items)
        bags = [Bag(recording.instances(), recording.boxes()) for recording in inputs.recordings]
    if output is not None:
        with atomic(output) as partial:
            if dataset.class_ids:
                numbers = [item.id for item in dataset.items]
                write_contest(dataset, partial)
            else:
                numbers = [str(number) for number in range(len(bags))]
                write_plain(dataset, partial, {"rec_id": numbers})
            write_tables(dataset, partial)
            write_supplemental(partial, numbers, bags, inputs.matrix())
    rows = [
        (recording.id, number, *box, *instance)
        for recording, bag in zip(inputs.recordings, bags, strict=True)
        for number, (box, instance) in enumerate(zip(recording.boxes(), bag.instances, strict=True))
    ]
    return pd.DataFrame(rows, columns=["id", "segment", "min_x", "max_x", "min_y", "max_y", *NAMES])
