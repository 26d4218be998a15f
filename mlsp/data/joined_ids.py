"""Ids that hold a recording and a species, such as ``soundscape_1_akiapo_5`` or ``clip7_wren``."""

import re
from collections.abc import Sequence

from mlsp.data.names import name_key

Parts = tuple[list[str], list[str]]  # Each row's recording, and its species.
_MOST_WORDS = 4


def split_ids(ids: Sequence[str], species: Sequence[str] | None) -> Parts | None:
    """None if the ids are not of this kind. The species is last, or just before a last number."""
    return (_at_species(ids, species) if species else None) or _as_a_grid(ids)


def joined_id(recording: str, species: str, *, is_last: bool) -> str:
    """Undo ``split_ids`` for one row."""
    file, _, end = recording.rpartition("_")
    return f"{recording}_{species}" if is_last else f"{file}_{species}_{end}"


def _at_species(ids: Sequence[str], species: Sequence[str]) -> Parts | None:
    names = "|".join(map(re.escape, species))
    pattern = re.compile(rf"(.+?)_({names})(_\d+)?", re.IGNORECASE)
    found = [match for key in ids if (match := pattern.fullmatch(key))]
    if len(found) < len(ids):
        return None
    return [match[1] + (match[3] or "") for match in found], [match[2] for match in found]


def _as_a_grid(ids: Sequence[str]) -> Parts | None:
    """The first cut at underscores that gives every recording every species."""
    words = [key.split("_") for key in ids]
    has_ends = all(row[-1].isdecimal() for row in words)
    ends = [[row.pop()] if has_ends else [] for row in words]
    fewest = min(map(len, words))
    from_right = range(-1, -min(fewest, _MOST_WORDS + 1), -1)
    for cut in (*from_right, *range(fewest - 1, 0, -1)):
        recordings = ["_".join(row[:cut] + end) for row, end in zip(words, ends, strict=True)]
        names = ["_".join(row[cut:]) for row in words]
        distinct = {name_key(name) for name in set(names)}
        is_whole = len(set(recordings)) * len(distinct) == len(set(ids))
        if is_whole and len(distinct) > 1 and not all(map(str.isdecimal, distinct)):
            return recordings, names
    return None
