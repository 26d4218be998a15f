"""Teaching a model which sounds in its training clips are which species."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mlsp.audio import memo
from mlsp.audio.encoder import load_encoder
from mlsp.audio.sounds import find_sounds
from mlsp.data.dataset import Item
from mlsp.data.event_tables import lies_in
from mlsp.data.events import Event, Events, boxes_of_events
from mlsp.data.names import name_key
from mlsp.models.calls import CallLabeller
from mlsp.models.instance_shares import Bags
from mlsp.plugin.spread import spread
from mlsp.plugin.training import Training
from mlsp.recipes.long_recordings import Cutter
from mlsp.recipes.pipeline import in_windows
from mlsp.recipes.recipe import Recipe
from mlsp.scoring.splits import within_budget

_MOST_SECONDS = 10_000  # Of audio, which makes about 50,000 sounds.
_CUTTER = Cutter(seconds=5, longest=15)  # For a recipe that keeps long recordings whole.


def learn_calls(recipe: Recipe, training: Training, events: Events | None) -> CallLabeller | None:
    """Learn from the rows that the recipe does. Where a species has boxes, it is only in those."""
    rows = in_windows(recipe, training)[1]
    windows = _CUTTER.cut(rows.items)
    labels = rows.labels.to_numpy()[windows.owners]
    seconds = np.mean([item.audio.seconds for item in windows.items])
    turns = np.random.default_rng(recipe.seed or 0).permutation(len(labels))
    kept = within_budget(labels, turns, int(_MOST_SECONDS / seconds))
    items, present = [windows.items[row] for row in kept], labels[kept]
    possible = rows.possible()[windows.owners[kept]]

    labeller = CallLabeller()
    work = functools.partial(_sounds, recipe.sample_rate)
    found = spread(work, labeller, [[item] for item in items], "Learning calls")
    owners = np.repeat(np.arange(len(items)), [len(sounds) for sounds in found])
    if not len(owners):
        return None
    boxes, features = (np.concatenate([s[name] for s in found]) for name in ("box", "features"))
    possible = possible[owners]
    if events is not None:
        _confine_to_boxes(possible, boxes, owners, items, events, list(rows.labels.columns))
    return labeller.fit(boxes, features, Bags(owners, present, possible))


def _sounds(sample_rate: int | None, labeller: CallLabeller, one: Sequence[Item]) -> np.ndarray:
    clip, encoder = one[0].audio.at(sample_rate), load_encoder(labeller.encoder_version)

    def compute() -> np.ndarray:
        sounds = find_sounds(clip, encoder)
        fields = [("box", float, 4), ("features", np.float16, len(encoder.nothing))]
        records = np.zeros(len(sounds.boxes), fields)
        records["box"], records["features"] = sounds.boxes, sounds.features
        return records

    return memo.remember(clip, "sounds", compute)


def _confine_to_boxes(
    possible: np.ndarray,
    boxes: np.ndarray,
    owners: np.ndarray,
    items: Sequence[Item],
    events: Events,
    species: list[str],
) -> None:
    """A species stays as it was in a clip where no sound lies in any box of it."""
    marked: dict[tuple[Path | None, str], list[Event]] = defaultdict(list)
    for event in events.rows():
        marked[event.file, name_key(event.label)].append(event)
    for owner, item in enumerate(items):
        clip, (first, last) = item.audio, np.searchsorted(owners, [owner, owner + 1])
        in_file = boxes[first:last] + np.array([clip.start, clip.start, 0, 0])
        for column in np.flatnonzero(possible[first:last].any(axis=0)):
            calls = boxes_of_events(marked[clip.path, name_key(species[column])])
            if (is_inside := lies_in(in_file, calls).any(axis=1)).any():
                possible[first:last, column] = is_inside
