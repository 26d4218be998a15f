"""Writing a data set's bags in the contest's supplemental formats."""

import logging
from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from mlsp.bags.descriptors import NAMES
from mlsp.bags.segmenter import Segmenter
from mlsp.contest.folds import training_set
from mlsp.contest.segmentation import choose_segmenter
from mlsp.data.dataset import Bag
from mlsp.data.feature_tables import write_tables
from mlsp.data.kaggle import write_contest
from mlsp.data.load import Data, load_dataset
from mlsp.data.plain import write_plain
from mlsp.data.supplemental import write_supplemental
from mlsp.errors import MlspError
from mlsp.files import PathLike, atomic, check_new_folder
from mlsp.parallel import workers
from mlsp.recipes.extractor import Extractor
from mlsp.recipes.resolve import DEFAULT_SEGMENTER, resolve_recipe
from mlsp.recipes.store import RecipeLike, load_recipe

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
    """Segment every recording, and return each segment's box and 38 descriptors.

    ``output`` becomes a data folder of its own: labels, segment features, rectangles, and
    histograms whose codebook is fitted on the labelled recordings.
    """
    if output is not None:
        check_new_folder(output)
    dataset = load_dataset(data)
    if "audio" not in dataset.holds():
        raise MlspError(f"{dataset.path} has no audio to segment.")
    baseline = load_recipe("baseline")
    given = load_recipe(recipe, plugins=plugins) if recipe else baseline
    chosen = choose_segmenter(segmenter) if segmenter else given.segmenter or DEFAULT_SEGMENTER
    if recipe and (segmenter or not given.segmenter):
        log.warning("Only the recipe's sample rate is used: the segmenter is %s.", chosen.name)
    baseline = replace(baseline, segmenter=chosen, sample_rate=given.sample_rate)
    extractor = Extractor()
    with workers(jobs):
        extractor.fit(resolve_recipe(dataset, baseline, seed=seed), *training_set(dataset, "none"))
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
