"""Running one plugin outside a recipe, on what scikit-learn passes as ``X`` and ``y``."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import path_text
from mlsp._plumbing.parallel import workers
from mlsp.audio.given import as_clip, one_by_one
from mlsp.bags.supervised import DEFAULT_SEGMENTER
from mlsp.data.dataset import Item, analysis_rate
from mlsp.data.label_tables import truth_table
from mlsp.plugin.base import Plugin
from mlsp.plugin.extractor import Extractor
from mlsp.plugin.training import Training

_FROM_A_DATA_SET = {
    "audio": lambda item: item.clip,
    "bags": lambda item: item.bag or item.clip,
    "site": lambda item: item.site,
    "site-table": lambda item: item.site_table is not None,
    "position": lambda item: item.position,
    "tables": lambda item: item.tables,
}


def fit_alone(plugin: Plugin, audio: Any, labels: Any) -> tuple[Extractor, np.ndarray]:
    """Fit the plugin in place. Returns what runs it, and the features of the training rows."""
    items = _items(plugin, audio)
    if not items:
        raise MlspError(f"The features {plugin.name!r} cannot be fitted on no recordings.")
    for need in plugin.needs:
        if not any(map(_FROM_A_DATA_SET[need], items)):
            raise MlspError(
                f"The features {plugin.name!r} need {need}, which these recordings lack. "
                "Pass those of a data set that has it, as in dataset.labelled."
            )
    truth = truth_table(labels, len(items)).set_axis([item.id for item in items])
    has_stored_bags = all(item.bag for item in items)
    segmenter = DEFAULT_SEGMENTER if "bags" in plugin.needs and not has_stored_bags else None
    reads_audio = segmenter is not None or "audio" in plugin.needs
    extractor = Extractor()
    with workers():
        inputs = extractor.fit(
            Training.from_truth(items, truth),
            {plugin.name: plugin},
            segmenter=segmenter,
            sample_rate=analysis_rate(items) if reads_audio else None,
            seed=plugin.seed,
        )
    return extractor, inputs.matrix()


def transform_alone(plugin: Plugin, extractor: Extractor, audio: Any) -> np.ndarray:
    """The features of any recordings: (recordings, columns)."""
    with workers():
        return extractor.transform(_items(plugin, audio)).matrix()


def _items(plugin: Plugin, audio: Any) -> list[Item]:
    items = []
    for row, given in enumerate(one_by_one(audio)):
        if isinstance(given, Item):
            items.append(given)
            continue
        clip = as_clip(given, plugin.input_rate, rate_option="the plugin input_rate=", cached=True)
        items.append(Item(path_text(clip.path) if clip.path else str(row), clip))
    return items
