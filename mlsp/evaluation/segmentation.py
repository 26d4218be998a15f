"""Training a segmenter, and measuring it against painted masks."""

import logging
import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from mlsp._plumbing.display import Shown
from mlsp._plumbing.errors import MlspError, counted
from mlsp._plumbing.files import PathLike
from mlsp._plumbing.parallel import parallel_map, workers
from mlsp.audio.clip import Clip
from mlsp.audio.decode import AUDIO_SUFFIXES
from mlsp.bags.segmenter import Segmenter
from mlsp.bags.supervised import SHIPPED_SETTINGS, PixelForest, SavedSegmenter
from mlsp.data.dataset import Dataset, Item
from mlsp.data.load import Data, has_label_file, load_dataset
from mlsp.data.masks import BIRD, read_mask, read_mask_folder
from mlsp.data.outputs import SEGMENTER, check_outputs
from mlsp.plugin.training import Training
from mlsp.recipes.files import RecipeLike, load_recipe
from mlsp.scoring.metrics.auc import micro_auc
from mlsp.scoring.metrics.average_precision import average_precision
from mlsp.scoring.splits import held_out

log = logging.getLogger("mlsp")

FOLDS = 3


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation(Shown):
    """The fitted segmenter, every segment in seconds and Hz, and ``scores`` against any masks."""

    segmenter: Segmenter
    items: list[Item]
    segments: pd.DataFrame
    scores: dict[str, float]

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        headline = (
            f"{counted(len(self.segments), 'segment')} in {counted(len(self.items), 'recording')}."
        )
        return headline, [pd.DataFrame([self.scores] if self.scores else []), self.segments]


def choose_segmenter(choice: Segmenter | PathLike) -> Segmenter:
    """A segmenter by name, or from the file that it was saved in."""
    if isinstance(choice, Segmenter):
        return choice
    if str(choice) not in Segmenter.registry and os.path.exists(choice):
        return SavedSegmenter(file=str(choice))
    return Segmenter.build(str(choice))


def segment(
    data: Data,
    output: PathLike | None = None,
    recipe: RecipeLike | None = None,
    *,
    segmenter: Segmenter | PathLike | None = None,
    folds: int = FOLDS,
    force: bool = False,
    seed: int = 0,
    jobs: int | None = None,
) -> Segmentation:
    """Find the sounds in recordings. A supervised segmenter is first trained on any painted masks.

    Parameters
    ----------
    data : path or Dataset
        An audio file, a folder of audio and masks, or a data folder.
    output : path, optional
        Where to save the segmenter.
    recipe : str, path or Recipe, optional
        One whose segmenter and sample rate to use.
    segmenter : str or path, optional
        A segmenter's name, or a file that this function wrote. By default, the 2012 paper's forest.
    folds : int
        How many parts to hold out, by recording, to score it against the masks. 0 skips that.
    force : bool
        Replace a file that mlsp did not write. Audio and labels are never replaced.
    seed : int
        For anything random.
    jobs : int, optional
        How many threads to use. By default, one for each core. The result is the same.

    Returns
    -------
    Segmentation
        ``segments`` has each one's recording ``id``, ``start`` and ``end`` in seconds, ``low_hz``
        and ``high_hz``. ``scores`` are per pixel, and ``segmenter`` is the fitted one.

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> list(mlsp.segment(data, segmenter="median-clipping", folds=0).segments)
    ['id', 'start', 'end', 'low_hz', 'high_hz']
    """
    if folds < 0 or folds == 1 or seed < 0:
        raise MlspError("folds must be 0, or 2 or more, and the seed 0 or more.")
    items, files = _recordings(data)
    given = load_recipe(recipe) if recipe else None
    chosen = choose_segmenter(segmenter or (given and given.segmenter) or SHIPPED_SETTINGS)
    inputs = [*files, *chosen.files(), given.path if given else None]
    check_outputs({SEGMENTER: output}, inputs, force=force)
    if given:
        items = [
            replace(item, clip=item.clip and item.clip.at(given.sample_rate)) for item in items
        ]
    painted = [item for item in items if item.mask]
    if given and segmenter:
        log.warning("The recipe's segmenter is not used, as another is named.")
    elif given and not given.segmenter:
        log.warning("The recipe %s has no [segmenter], so the default is used.", given.name)
    if folds not in (0, FOLDS) and not painted:
        log.warning("folds does nothing, as there are no masks to score against.")
    with workers(jobs):
        scores = evaluate_segmenter(chosen, painted, folds, seed) if painted and folds else {}
        fitted = chosen.clone().fit(items, seed)
        if output is not None:
            fitted.save(output, force=force)
        found = parallel_map(lambda item: _segments(fitted, item), items, "Segmenting")
    return Segmentation(fitted, items, pd.concat(found, ignore_index=True), scores)


def evaluate_segmenter(
    segmenter: Segmenter, painted: list[Item], folds: int, seed: int
) -> dict[str, float]:
    """Per pixel: the AUC and average precision of the scores, and how well the segments match."""
    learns = isinstance(segmenter, PixelForest)
    if learns and len(painted) < 2:
        return {}
    parts = np.random.default_rng(seed).permutation(len(painted)) % (folds if learns else 1)
    pixels = []
    for held in held_out(parts):
        fitted = segmenter.clone().fit(
            [i for i, h in zip(painted, held, strict=True) if not h], seed
        )
        for item in (item for item, h in zip(painted, held, strict=True) if h):
            assert item.clip and item.mask
            classes = read_mask(item.mask, item.clip).on_grid(fitted.spectrogram, item.clip)
            images = classes == BIRD, fitted.scores(item.clip), fitted.regions(item.clip) > 0
            pixels.append([image.ravel() for image in images])
    truth, scores, selected = (np.concatenate(part) for part in zip(*pixels, strict=True))
    hits = int((truth & selected).sum())
    return {
        "pixel_auc": micro_auc(truth[None], scores[None]),
        "average_precision": average_precision(truth, scores),
        "precision": hits / max(int(selected.sum()), 1),
        "recall": hits / max(int(truth.sum()), 1),
        "f1": 2 * hits / max(int(selected.sum() + truth.sum()), 1),
    }


def _recordings(data: Data) -> tuple[list[Item], list[Path]]:
    if isinstance(data, Dataset) or has_label_file(Path(data)):
        dataset = load_dataset(data)
        items, files = [*Training.of(dataset).items, *dataset.hidden], dataset.files()
    else:
        path = Path(data)
        is_audio = path.suffix.lower() in AUDIO_SUFFIXES and not path.is_dir()
        items = [Item(path.name, Clip(path))] if is_audio else read_mask_folder(path)
        files = [
            part.path for item in items for part in (item.clip, item.mask) if part and part.path
        ]
    if not items or not all(item.clip for item in items):
        raise MlspError(f"{getattr(data, 'path', data)} has no audio to segment.")
    return items, files


def _segments(segmenter: Segmenter, item: Item) -> pd.DataFrame:
    assert item.clip is not None
    start, end, low_hz, high_hz = segmenter.extents(item.clip).T
    times = {"start": item.clip.start + start, "end": item.clip.start + end}
    return pd.DataFrame({"id": item.id, **times, "low_hz": low_hz, "high_hz": high_hz})
