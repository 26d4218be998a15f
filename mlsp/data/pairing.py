"""Which recording an annotation file is about.

Recorders give the same file name at every site, so a name is not enough: the folders must agree.
"""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum
from itertools import takewhile
from pathlib import Path, PurePosixPath

from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.files import path_text, real_path
from mlsp.data.events import single_line
from mlsp.data.names import name_key, natural_order, portable_path
from mlsp.data.places import looks_like_a_place, names_a_kind, place_names
from mlsp.data.problems import Problems

_EVERY_RECORDERS_NAME = re.compile(
    r"(rec|zoom|track|file|audio|ste|mono|sm\d?|r)?[\d_$ tz+-]+|[0-9a-f]{8}"
)


class _Fit(IntEnum):
    """Where a table lies in relation to a recording, the surest last."""

    ELSEWHERE = 0
    BELOW = 1
    ABOVE = 2
    MIRRORED = 3
    BESIDE = 4


class AudioIndex:
    """The recordings below a folder, and the files that may annotate them."""

    def __init__(
        self, folder: Path, audio: list[Path], tables: list[Path], problems: Problems
    ) -> None:
        self.folder, self.problems = folder, problems
        self.by_stem: dict[str, list[Path]] = defaultdict(list)
        for path in audio:
            self.by_stem[_key(path.stem)].append(path)
        self._audio_tops = {self._folders(path)[:1] for path in audio}
        self._table_names: dict[Path, list[str]] = defaultdict(list)
        self._table_folders: dict[str, set[Path]] = defaultdict(set)
        for table in tables:
            self._table_names[table.parent].append(table.name)
            for namesake in self.named_like(table)[:1]:
                self._table_folders[_key(namesake.stem)].add(table.parent)

    def named_like(self, table: Path) -> list[Path]:
        """``NAME.wav`` for ``NAME.txt``, ``NAME.Table.1.selections.txt`` or ``NAME_labels.txt``."""
        parts = re.sub(r"[ _-]labels?$", "", _key(table.stem)).split(".")
        stems = [_key(table.stem), *(".".join(parts[:n]) for n in range(len(parts), 0, -1))]
        found = next((self.by_stem[stem] for stem in stems if stem in self.by_stem), [])
        with_suffix = [path for path in found if _key(table.name).startswith(f"{_key(path.name)}.")]
        return with_suffix or found

    def following(self, file: Path) -> Path | None:
        """The next recording in a file's folder, by name."""
        beside = [
            path for paths in self.by_stem.values() for path in paths if path.parent == file.parent
        ]
        later = [path for path in beside if natural_order(path.name) > natural_order(file.name)]
        return min(later, key=lambda path: natural_order(path.name), default=None)

    def find(
        self, table: Path, named: str = "", *, has_twin: bool = False, is_only_one: bool = False
    ) -> Path | None:
        """The recording that a row names, or with no name, the one that is named like the table.

        ``has_twin`` says that the table names the same file in another folder too, and
        ``is_only_one`` that it names no other.
        """
        typed = PurePosixPath(portable_path(named))
        namesakes = self.by_stem.get(_key(typed.stem), []) if named else []
        stated = table.parent / typed if len(typed.parts) > 1 else None
        if stated and not os.path.isfile(stated):
            stated = None
        if stated and (exact := [p for p in namesakes if real_path(p) == real_path(stated)]):
            return exact[0]
        if not namesakes and not stated and _key(table.name).startswith(_key(typed.stem)):
            namesakes = self.named_like(table) or self._excerpt(table)
        if not namesakes and not stated and is_only_one:
            # The recording was renamed together with its table.
            namesakes = [path for path in self.named_like(table) if path.parent == table.parent]
        typed_folders = [name_key(part) for part in typed.parts[:-1]]
        ranks = {path: self._rank(table, typed_folders, path, has_twin) for path in namesakes}
        best = max(filter(None, ranks.values()), default=None)
        found = [path for path, rank in ranks.items() if rank and rank == best]
        found = [path for path in found if _key(path.name) == _key(typed.name)] or found
        found = [path for path in found if table.name.startswith(path.stem)] or found
        if len(found) > 1:
            raise MlspError(f"{table} could be about any of {some(found)}. Keep one beside it.")
        return found[0] if found else stated

    def _rank(
        self, table: Path, typed: list[str], audio: Path, has_twin: bool
    ) -> tuple[int, ...] | None:
        """How well a recording suits a table and the folders typed in it. None if they clash."""
        agreeing = _common_ending(typed, [name_key(part) for part in audio.absolute().parts[:-1]])
        if has_twin:
            return (agreeing,) if place_names(typed[len(typed) - agreeing :]) else None
        ours, theirs = self._folders(table), self._folders(audio)
        places = place_names(theirs)
        if ours != theirs and places and not _is_distinctive(audio):
            if (typed_places := place_names(typed)) and places[-1] not in typed_places:
                return None
            if not typed_places and not self.named_like(table):
                # north.txt is about north's recordings, and south.txt beside it is not.
                naming = [n for n in self._table_names[table.parent] if _names_place(n, places[-1])]
                if naming and table.name not in naming:
                    return None
                agreeing += bool(naming)
        if (fit := self._fit(table, audio)) is None:
            return None
        return fit, agreeing, _common_ending(ours, theirs), len(theirs) * (fit == _Fit.BELOW)

    def _fit(self, table: Path, audio: Path) -> _Fit | None:
        ours, theirs = self._folders(table), self._folders(audio)
        if ours == theirs:
            return _Fit.BESIDE
        table_parts, audio_parts = (
            [part for part in parts if not names_a_kind(part)] for parts in (ours, theirs)
        )
        if table_parts == audio_parts:
            return _Fit.MIRRORED
        if _lies_within(table_parts, audio_parts):
            return _Fit.ABOVE
        # From here on, the table has a folder that the recording lacks, which could be a site.
        rivals = self._table_folders[_key(audio.stem)] - {table.parent}
        if audio.parent in rivals:
            return None
        if _lies_within(audio_parts, table_parts):
            return _Fit.BELOW if _is_distinctive(audio) or audio_parts or not rivals else None
        strange = set(table_parts) - set(audio_parts)
        if ours[:1] in self._audio_tops or any(map(looks_like_a_place, strange)):
            return None
        is_mirror = len(self._audio_tops) == 1 and ours[1:] == theirs[1:] and place_names(ours[1:])
        return _Fit.ELSEWHERE if is_mirror or (_is_distinctive(audio) and not rivals) else None

    def _folders(self, path: Path) -> tuple[str, ...]:
        return tuple(name_key(part) for part in path.parent.relative_to(self.folder).parts)

    def _excerpt(self, table: Path) -> list[Path]:
        """Audio beside the table whose name adds a word, as in ``NAME-snippet.wav``."""
        pattern = re.compile(re.escape(_key(table.name.split(".")[0])) + r"[ _-][^\W\d_]+")
        named = (paths for stem, paths in self.by_stem.items() if pattern.fullmatch(stem))
        found = [path for paths in named for path in paths if path.parent == table.parent]
        if len(found) == 1:
            self.problems.warnings.append(f"{table} is taken to describe {found[0].name}.")
        return found


def _key(name: str) -> str:
    """Equal for a file's name and for the way that a table's cell holds it."""
    return name_key(single_line(path_text(name))) if name else ""


def _is_distinctive(audio: Path) -> bool:
    return not _EVERY_RECORDERS_NAME.fullmatch(_key(audio.stem))


def _names_place(table_name: str, place: str) -> bool:
    return bool(re.search(rf"(?<![^\W_]){re.escape(place)}(?![^\W_])", name_key(table_name)))


def _common_ending(first: Sequence[str], second: Sequence[str]) -> int:
    pairs = zip(first[::-1], second[::-1], strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _lies_within(outer: Sequence[str], inner: Sequence[str]) -> bool:
    """Whether all of the first path's folders are in the second, in order."""
    remaining = iter(inner)
    return all(part in remaining for part in outer)
