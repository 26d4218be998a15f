"""Which of a collection's sounds form groups, and which groups to show first."""

from __future__ import annotations

import numpy as np
import pandas as pd

from mlsp._numeric.scaling import unit_rows
from mlsp.survey.collection import Collection
from mlsp.survey.grouping import FEWEST_WINDOWS, NO_GROUP, group_sounds
from mlsp.survey.likeness import Space

_TYPICAL_SOUNDS = 20
_SOUNDS_FOR_A_DIRECTION, _FEWEST_DIRECTIONS = 12, 12
# Gusts fill the lowest band, and the encoder often takes them for hoots.
_RUMBLE_HZ, _RUMBLE_DOUBT = 150, 0.9


def group_members(
    collection: Collection, is_explained: np.ndarray | None, top: int, seed: int
) -> pd.DataFrame:
    """Each group's most typical sound in each of its windows. Groups are numbered by rank."""
    windows, animal = collection.sound_windows(), collection.field("animal").astype(np.float32)
    prominence = collection.field("prominence").astype(np.float32)
    sounds = np.arange(len(windows)) if is_explained is None else np.flatnonzero(~is_explained)
    sample = collection.sample()
    # Whitened more than for a search, or all sounds at one pitch would make one group.
    space = Space.of(sample, power=0.5, floor=0.1)
    # In a small sample, the lesser directions only tell each sound from the rest.
    directions = max(len(sample) // _SOUNDS_FOR_A_DIRECTION, _FEWEST_DIRECTIONS)
    space = space._replace(whitening=space.whitening[:, -directions:])
    groups, cosines = group_sounds(
        lambda rows: space.points(collection.records(sounds[rows])),
        windows[sounds],
        animal[sounds] * np.minimum(prominence[sounds], 1),
        seed,
    )
    kept = sounds[groups != NO_GROUP]
    members = pd.DataFrame(
        {
            "sound": kept,
            "window": windows[kept],
            "group": groups[groups != NO_GROUP],
            "score": np.minimum(cosines[groups != NO_GROUP], 1),
            "animal": animal[kept],
            "prominence": prominence[kept],
            "is_rumble": collection.field("band")[kept, 0] < _RUMBLE_HZ,
        }
    )
    members = members.sort_values("score", ascending=False, kind="stable")
    members = members.drop_duplicates(["group", "window"])
    ranking = _ranking(members, collection, Space.of(sample), top)
    members["group"] = members["group"].map(pd.Series(range(len(ranking)), ranking))
    return members.dropna().astype({"group": int}).sort_values("group", kind="stable")


def _ranking(members: pd.DataFrame, collection: Collection, space: Space, top: int) -> list[int]:
    """Clear, frequent sounds of animals first, but a new kind before another of an earlier one."""
    by_group = members.groupby("group")
    sizes, means = by_group.size(), by_group[["animal", "prominence", "score", "is_rumble"]].mean()
    worth = means["animal"] ** 2 * np.log(sizes) * np.minimum(means["prominence"], 1) ** 0.5
    worth *= means["score"] ** 4  # A loose group is a mixture.
    worth *= 1 - _RUMBLE_DOUBT * means["is_rumble"]
    worth = worth[sizes >= FEWEST_WINDOWS]
    typical = by_group.head(_TYPICAL_SOUNDS)
    points = pd.DataFrame(space.points(collection.records(typical["sound"].to_numpy())))
    centres = unit_rows(
        points.groupby(typical["group"].to_numpy()).mean().loc[worth.index].to_numpy()
    )
    novelty, is_left, ranking = np.ones(len(worth)), np.ones(len(worth), bool), []
    for _ in range(min(top or len(worth), len(worth))):
        best = int(np.where(is_left, worth * novelty, -1).argmax())
        ranking.append(int(worth.index[best]))
        is_left[best] = False
        novelty = np.minimum(novelty, np.maximum(1 - centres @ centres[best], 0))
    return ranking
