"""BirdCLEF's soundscapes: those to predict, those with labels, and those without."""

from __future__ import annotations

import math
import re
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mlsp._plumbing.errors import MlspError, counted, some
from mlsp.audio.clip import Clip
from mlsp.audio.decode import find_audio, probe
from mlsp.audio.windows import SLIVER
from mlsp.data.dataset import Item
from mlsp.data.focal_recordings import PRIMARY, Labelled
from mlsp.data.keys import END, FILE, START, plain_id, seconds_text
from mlsp.data.label_set import LabelSet
from mlsp.data.names import find_path, name_key, natural_order, portable_path
from mlsp.data.positions import Position, month_from, position_from
from mlsp.data.problems import Problems
from mlsp.data.species import SpeciesList, parse_labels
from mlsp.data.table import Table, find_table, read_table, to_number
from mlsp.data.text import read_text

WINDOW_SECONDS = 5
_TEST, _TRAIN, _UNLABELLED = "test_soundscapes", "train_soundscapes", "unlabeled_soundscapes"
_LABEL_TABLES = ("train_soundscape_labels", "train_soundscapes_labels")
# As in 7019_COR_20190904, H02_20230420_074000 and BC2026_Test_0001_S05_20250227_010002.
_SITE_AND_DATE = re.compile(r"(?:^|_)([A-Z][A-Z\d]{1,3})_((?:19|20)\d{6})(?:_|$)")
_NUMBER = re.compile(r"[-\u2212]?\d+(?:\.\d+)?")


class WindowsToPredict(NamedTuple):
    """The ``ids`` of all the rows to submit, and the ``items`` of those that have audio."""

    ids: list[str]
    items: list[Item]


class Recordings:
    """One folder's soundscapes. A window's id ends in its last second."""

    def __init__(self, folder: Path, problems: Problems, *, names_sites: bool) -> None:
        self.folder, self.problems, self.names_sites = folder, problems, names_sites
        self._positions: dict[str | None, Position | None] = {}

    def test_windows(self, in_sample: Sequence[str]) -> WindowsToPredict:
        """Nobody sees an error while a notebook is scored, so a bad file still gets its rows."""
        files = {self._stem(path): path for path in self._audio(_TEST)}
        seconds = {}
        for stem, path in files.items():
            try:
                seconds[stem] = probe(path).seconds
            except MlspError as error:
                self.problems.warnings.append(f"{error} Its rows score 0.")
        counts = {
            stem: max(math.ceil(length / WINDOW_SECONDS - SLIVER), 1)
            for stem, length in seconds.items()
        }
        whole = {stem: count for stem, count in counts.items() if not probe(files[stem]).fault}
        usual = statistics.mode(whole.values() or [1])
        ids, items = [], []
        for stem, path in files.items():
            for number in range(1, whole.get(stem, max(usual, counts.get(stem, 0))) + 1):
                end = number * WINDOW_SECONDS
                ids.append(f"{stem}_{end}")
                if number <= counts.get(stem, 0):
                    clip = Clip(path, end - WINDOW_SECONDS, end, cached=False)
                    items.append(self._item(ids[-1], clip))
        past_the_end = [key for key in in_sample if key.rpartition("_")[0] in files]
        return WindowsToPredict(list(dict.fromkeys(ids + past_the_end)), items)

    def labelled_windows(self, listed: SpeciesList) -> list[Labelled]:
        paths = (find_table(self.folder, name, self.problems) for name in _LABEL_TABLES)
        named = ("row_id", *FILE, PRIMARY, "birds")
        tables = (read_table(path, named, self.problems) for path in paths if path)
        return [self._labelled(table, listed) for table in tables]

    def unlabelled(self, labelled: Sequence[Item]) -> list[Item]:
        """Whole files. They are not opened, as there are thousands, and few runs need them."""
        taken = {item.audio.path for item in labelled}
        return [
            self._item(f"{name}/{path.name}", Clip(path))
            for name in (_TRAIN, _UNLABELLED)
            for path in self._audio(name)
            if path not in taken
        ]

    def groups(self, items: Sequence[Item]) -> dict[str, str]:
        """One site's files of one day, or else one file."""
        stems = {item.id: item.audio.path.stem for item in items if item.audio.path}
        found = {stem: _SITE_AND_DATE.search(stem) for stem in set(stems.values())}
        names = {stem: match[0].strip("_") if match else stem for stem, match in found.items()}
        return {key: names[stem] for key, stem in stems.items()}

    def _labelled(self, table: Table, listed: SpeciesList) -> Labelled:
        table.check_widths()
        if (column := table.find(PRIMARY, "birds")) is None:
            raise MlspError(f"{table.path}: there is no column named {PRIMARY} or birds.")
        cells = [plain_id(cell) for cell in table.text(column)]
        label_sets = parse_labels(cells, listed if listed.path else SpeciesList(), table.error)
        files = {
            name_key(name): path
            for path in self._audio(_TRAIN)
            for name in (path.stem, "_".join(path.stem.split("_")[:2]))
        }
        merged: dict[str, tuple[Item, LabelSet]] = {}
        absent = []
        for row, (name, start, end) in enumerate(_spans(table)):
            if (path := files.get(name_key(name))) is None:
                absent.append(name)
            elif not 0 <= start < end:
                table.error(row, "its start and end are not a stretch of time")
            elif self._reaches(path, start):
                key = f"{_TRAIN}/{self._stem(path)}_{seconds_text(end)}"
                item, earlier = merged.get(key, (self._item(key, Clip(path, start, end)), None))
                merged[key] = item, earlier | label_sets[row] if earlier else label_sets[row]
        if names := list(dict.fromkeys(absent)):
            self.problems.warnings.append(
                f"{table.path}: {_TRAIN} has no audio for {counted(len(names), 'file')}, whose "
                f"labels are left out: {some(names, 3)}."
            )
        items = [item for item, _ in merged.values()]
        found = [labels for _, labels in merged.values()]
        return Labelled(table.path, items, found, self.groups(items), {})

    def _reaches(self, path: Path, start: float) -> bool:
        with self.problems.collect():
            if start < (seconds := probe(path).seconds):
                return True
            warning = f"{path} ends at {seconds:g} s, so its later labels are left out."
            self.problems.warnings.append(warning)
        return False

    def _audio(self, name: str) -> list[Path]:
        found = find_path(self.folder, name)
        paths, passed_over = find_audio(found) if found else ([], "")
        self.problems.warnings += [passed_over] if passed_over else []
        by_stem: dict[str, Path] = {}
        for path in paths:
            if (earlier := by_stem.setdefault(self._stem(path), path)) != path:
                raise MlspError(f"{earlier} and {path} would have the same row ids. Keep one.")
        return sorted(paths, key=lambda path: natural_order(path.name))

    def _stem(self, path: Path) -> str:
        return re.sub(r"_\d{8}$", "", path.stem) if self.names_sites else path.stem

    def _item(self, key: str, clip: Clip) -> Item:
        assert clip.path is not None
        if found := _SITE_AND_DATE.search(clip.path.stem):
            return Item(
                key, clip, found[1], position=self._position(found[1]), month=month_from(found[2])
            )
        return Item(key, clip, position=self._position(None))

    def _position(self, site: str | None) -> Position | None:
        """From the site's own note, or else from the whole contest's."""
        if site not in self._positions:
            names = (f"{_TEST}/{site}_recording_location.txt", "recording_location.txt")
            path = next(filter(None, (find_path(self.folder, name) for name in names)), None)
            self._positions[site] = self._read_position(path) if path else None
        return self._positions[site]

    def _read_position(self, path: Path) -> Position | None:
        """Lines such as ``Latitude: 5.57``. Of a range, the middle is taken."""
        text, middles = read_text(path, guess=True), []
        for word in ("latitude", "longitude"):
            line = re.search(rf"{word}(.*?)(longitude|$)", text, re.IGNORECASE | re.MULTILINE)
            numbers = [to_number(number) for number in _NUMBER.findall(line[1] if line else "")]
            is_plain = line and len(numbers) in (1, 2) and not re.search(r"\b[SW]\b", line[1])
            middles.append(str(statistics.mean(numbers)) if is_plain else "")
        position = position_from(*middles)
        warning = f"{path} has no lines such as Latitude: -16.5 and Longitude: -56, so is not used."
        if position is None:
            self.problems.warnings.append(warning)
        return position


def _spans(table: Table) -> list[tuple[str, float, float]]:
    """Each row's file without its suffix, and its start and end in seconds."""
    if (column := table.find(*FILE)) is not None:
        stems = [Path(portable_path(cell)).stem for cell in table.text(column)]
        starts, ends = (map(_seconds, table.text(table.find(*names))) for names in (START, END))
        return list(zip(stems, starts, ends, strict=True))
    parts = [cell.rpartition("_") for cell in table.text(table.find("row_id"))]
    return [(stem, to_number(end) - WINDOW_SECONDS, to_number(end)) for stem, _, end in parts]


def _seconds(cell: str) -> float:
    """From seconds, or from a clock such as 00:01:05. NaN if it is neither."""
    parts = reversed(cell.replace(",", ".").split(":"))
    return float(sum(to_number(part) * 60**place for place, part in enumerate(parts)))
