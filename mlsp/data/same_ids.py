"""Matching two lists of ids for the same recordings, as other people's code would write them."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from mlsp.data.names import name_key, portable_path

# What follows a file's name: its suffix, and any window, which others name by its end alone.
_ENDING = re.compile(r"\.(?:wav|flac|mp3|ogg|m4a|opus|aiff?)(?:@[\d.]*-(?=[\d.]+$)|(?=_\d+$)|$)")


def same_ids(names: Sequence[str], ids: Sequence[str]) -> list[str | None]:
    """The id that each name means, or None.

    Letter case, an audio suffix and leading folders may differ, where only one id fits.
    """
    known = set(ids)
    if known.issuperset(names):
        return list(names)
    by_last_part = defaultdict(list)
    for key in known:
        parts = _parts(key)
        by_last_part[parts[-1]].append((key, parts))

    def meant(name: str) -> str | None:
        own = _parts(name)
        fitting = [
            key
            for key, parts in by_last_part.get(own[-1], ())
            if own[-len(parts) :] == parts[-len(own) :]
        ]
        return fitting[0] if len(fitting) == 1 else None

    found = {name: name if name in known else meant(name) for name in dict.fromkeys(names)}
    claims = Counter(found.values())
    return [found[name] if name in known or claims[found[name]] == 1 else None for name in names]


def _parts(name: str) -> list[str]:
    plain = _ENDING.sub(lambda found: "_" * ("@" in found[0]), name_key(portable_path(name)))
    return plain.split("/")
