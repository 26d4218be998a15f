"""Names as people type them: species, sites and paths."""

import functools
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\ufeff\u00ad"))


def tidy(text: str) -> str:
    """One Unicode form, single spaces, and none at the ends."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())


@functools.lru_cache(maxsize=2**14)
def name_key(text: str) -> str:
    """A key that is equal for all spellings of one name."""
    return tidy(text).casefold().replace("\u2019", "'")


def spellings(names: Iterable[str]) -> dict[str, str]:
    """The commonest spelling of each name, by its key."""
    commonest: dict[str, str] = {}
    for name, _ in Counter(map(tidy, names)).most_common():
        commonest.setdefault(name_key(name), name)
    return commonest


def unify(names: list[str]) -> list[str]:
    """The names, each in its commonest spelling."""
    commonest = spellings(names)
    return [commonest[name_key(name)] for name in names]


def natural_order(name: str) -> list[tuple[int, str]]:
    """A sort key that puts 2 before 10."""
    parts = re.split(r"([0-9]+)", name_key(name))
    return [(len(part) * (index % 2), part) for index, part in enumerate(parts)]


def portable_path(text: str) -> str:
    """A typed path with forward slashes."""
    return unicodedata.normalize("NFC", text).replace("\\", "/").removeprefix("./")


def find_path(folder: Path, relative: str) -> Path | None:
    """The file that a typed path means, ignoring letter case as Windows and macOS do."""
    if os.path.exists(folder / relative):
        return folder / relative
    found = folder
    for part in Path(relative).parts:
        if not os.path.isdir(found):
            return None
        matches = _listing(found, found.stat().st_mtime_ns).get(name_key(part), [])
        if not os.path.exists(found / part) and len(matches) != 1:
            return None
        found /= part if os.path.exists(found / part) else matches[0]
    return found


def find_listed_file(folder: Path, typed: str) -> Path | None:
    """The file that a table in this folder names: from there, or else from the working folder."""
    options = (find_path(base, portable_path(typed)) for base in (folder, Path()))
    return next((path for path in options if path and path.is_file()), None)


@functools.lru_cache(maxsize=64)
def _listing(folder: Path, _changed: int) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name in os.listdir(folder):
        names.setdefault(name_key(name), []).append(name)
    return names
