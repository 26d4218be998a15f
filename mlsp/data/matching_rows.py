"""Which recording each row of a user's table is about."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from mlsp._plumbing.files import path_text, real_path
from mlsp.data.dataset import Item
from mlsp.data.names import portable_path


def matching_ids(names: Iterable[object], items: Sequence[Item]) -> list[str | None]:
    """The id that each name means: itself, a file's path, or an end of it that one file has."""
    ids = {item.id for item in items}
    texts = [str(name) for name in names]
    if ids.issuperset(texts):
        return list(texts)
    owners: dict[str, set[str]] = defaultdict(set)
    for item in items:
        if item.clip and item.clip.path:
            for path in (item.clip.path, real_path(item.clip.path)):
                for ending in (*_endings(path_text(path)), path.stem):
                    owners[ending].add(item.id)

    def meant(text: str) -> str | None:
        if text in ids:
            return text
        found = next((owners[end] for end in _endings(portable_path(text)) if end in owners), set())
        return next(iter(found)) if len(found) == 1 else None

    return [meant(text) for text in texts]


def _endings(path: str) -> list[str]:
    """The longest first."""
    parts = Path(path).parts
    return [Path(*parts[first:]).as_posix() for first in range(len(parts))]
