"""Audio with Raven tables or Audacity tracks beside it, cut into labelled windows."""

import functools
import math
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from mlsp import limits
from mlsp.audio.clip import Clip
from mlsp.audio.decode import AUDIO_SUFFIXES, probe
from mlsp.data.audacity import read_audacity
from mlsp.data.boxes import Box
from mlsp.data.dataset import Dataset, Item, label_frame
from mlsp.data.keys import file_keys
from mlsp.data.names import fold, portable_path
from mlsp.data.problems import Problems
from mlsp.data.raven import read_raven
from mlsp.data.species import parse_labels, read_species_list
from mlsp.data.table import TABLE_SUFFIXES, read_text
from mlsp.errors import MlspError, some
from mlsp.files import visible_files

WINDOW_SECONDS = 5.0
MIN_OVERLAP = 0.5
_RAVEN_HEADER = re.compile(r"begin[ _]*time", re.IGNORECASE)
_AUDACITY_LINE = re.compile(r"\s*\d+[.,]\d+\t\d+[.,]\d+")


class _AudioIndex:
    """Finds the audio that an annotation file is about."""

    def __init__(self, audio: list[Path], problems: Problems) -> None:
        self.problems = problems
        self.by_stem: dict[str, list[Path]] = defaultdict(list)
        for path in audio:
            self.by_stem[fold(path.stem)].append(path)

    def named_like(self, table: Path) -> list[Path]:
        """``NAME.wav`` for ``NAME.txt``, ``NAME.Table.1.selections.txt`` or ``NAME_labels.txt``."""
        stem = re.sub(r"[ _-]labels?$", "", fold(table.stem))
        parts = stem.split(".")
        stems = [fold(table.stem), *(".".join(parts[:n]) for n in range(len(parts), 0, -1))]
        return next((self.by_stem[stem] for stem in stems if stem in self.by_stem), [])

    def find(self, table: Path, named: str) -> Path | None:
        typed = Path(portable_path(named))
        found = self.by_stem.get(fold(typed.stem), []) if named else []
        found = found or ([typed] if named and typed.is_file() else [])
        if not found and (not named or fold(table.name).startswith(fold(typed.stem))):
            found = self.named_like(table) or self._excerpt(table)
        for narrowed in (
            [path for path in found if path.parent == table.parent],
            [path for path in found if path.parent.name == typed.parent.name],
            [path for path in found if fold(path.name) == fold(typed.name)],
        ):
            found = [path for path in found if path in narrowed] or found
        if len(found) > 1:
            raise MlspError(f"{table} could be about any of {some(found)}. Keep one beside it.")
        return found[0] if found else None

    def _excerpt(self, table: Path) -> list[Path]:
        """Audio beside the table whose name adds a word, as in ``NAME-snippet.wav``."""
        pattern = re.compile(re.escape(fold(table.name.split(".")[0])) + r"[ _-][^\W\d_]+")
        named = (paths for stem, paths in self.by_stem.items() if pattern.fullmatch(stem))
        found = [path for paths in named for path in paths if path.parent == table.parent]
        if len(found) == 1:
            self.problems.warnings.append(f"{table} is taken to describe {found[0].name}.")
        return found


def read_boxes(folder: Path, problems: Problems) -> tuple[dict[Path, list[Box]], list[Path]]:
    """The boxes of each annotated audio file, and the annotation files that were found."""
    index = _AudioIndex(visible_files(folder, AUDIO_SUFFIXES), problems)
    boxes: dict[Path, list[Box]] = defaultdict(list)
    tables = []
    for path in visible_files(folder, TABLE_SUFFIXES):
        with problems.collect():
            is_workbook = path.suffix.lower() == ".xlsx"
            text = "" if is_workbook else read_text(path)[:10_000]
            has_audio = bool(index.named_like(path))
            if _RAVEN_HEADER.search(text) or (is_workbook and has_audio):
                tables.append(path)
                found = read_raven(path, functools.partial(index.find, path), problems)
            elif has_audio or _AUDACITY_LINE.match(text):
                tables.append(path)
                audio = index.find(path, "")
                found = {audio: read_audacity(path, problems)} if audio else {}
                if audio and text.strip() and not found[audio]:
                    raise MlspError(f"{path} is neither a Raven table nor an Audacity track.")
            else:
                continue
            if not found:
                problems.warnings.append(f"{path}: there is no audio for it, so it is left out.")
            for file, file_boxes in found.items():
                boxes[file] += file_boxes
    bare = [path.name for paths in index.by_stem.values() for path in paths if path not in boxes]
    if tables and bare:
        problems.warnings.append(f"{folder}: audio with no annotations is left out: {some(bare)}.")
    return dict(sorted(boxes.items())), tables


def windows_from_boxes(
    folder: Path,
    boxes: dict[Path, list[Box]],
    tables: list[Path],
    problems: Problems,
    *,
    window: float,
    min_overlap: float,
) -> Dataset:
    """Tile each file with windows, the last of them shorter.

    A window gets a box's label when they share ``min_overlap`` of the shorter of the two. A window
    that would get only a blank label holds something unknown, and is left out.
    """
    if not (0.05 <= window <= limits.TRAINING_CLIP_SECONDS and 0 <= min_overlap <= 1):
        raise MlspError(
            f"window must be from 0.05 to {limits.TRAINING_CLIP_SECONDS} seconds, "
            "and min_overlap from 0 to 1."
        )
    seconds = {}
    for file in boxes:
        with problems.collect():
            seconds[file] = probe(file).seconds
    if not seconds:
        raise MlspError(f"{folder}: no annotation file has readable audio named like it.")
    if sum(seconds.values()) / window > limits.TRAINING_RECORDINGS:
        raise MlspError(
            f"{folder}: the audio makes more than {limits.TRAINING_RECORDINGS:,} windows, which "
            "is the limit. Use a longer --window, or fewer files."
        )
    usable = [(file, box) for file in seconds for box in _usable(boxes[file], file, problems)]
    listed = read_species_list(folder, problems)
    box_labels, species = parse_labels(
        ["" if box.label == "?" else box.label for _, box in usable],
        listed,
        lambda row, cause: problems.errors.append(f"{usable[row][1].where}: {cause}"),
        spaces_separate=False,
    )
    edges = {file: _edges(seconds[file], window) for file in seconds}
    present: dict[tuple[Path, int], list[str]] = defaultdict(list)
    for (file, box), names in zip(usable, box_labels, strict=True):
        for position in _windows_under(box, edges[file], min_overlap):
            present[file, position] += names
    unknown = {place for place, names in present.items() if not names}
    if unknown:
        problems.warnings.append(
            f"{folder}: {len(unknown)} windows hold only boxes with no label, and are left out."
        )
    places = [(f, at) for f in edges for at in range(len(edges[f]) - 1) if (f, at) not in unknown]
    if not places:
        raise MlspError(f"{folder}: no box has a label.")
    files = [str(f.relative_to(folder) if f.is_relative_to(folder) else f) for f, _ in places]
    starts, ends = np.array([edges[file][at : at + 2] for file, at in places]).T
    keys = file_keys([portable_path(file) for file in files], starts, ends)
    items = [
        Item(key, Clip(file, float(start), float(end)))
        for key, (file, _), start, end in zip(keys.ids, places, starts, ends, strict=True)
    ]
    labels = label_frame(keys.ids, [present[place] for place in places], species)
    return Dataset(
        folder, "annotations", items, labels, keys.frame, listed.names,
        groups=pd.Series(files, keys.ids),
        sources=[*tables, *([listed.path] if listed.path else [])],
    )  # fmt: skip


def _usable(boxes: list[Box], file: Path, problems: Problems) -> list[Box]:
    seconds = probe(file).seconds
    for box in boxes:
        if box.start < 0 or box.end < box.start:
            problems.errors.append(f"{box.where}: {box.start:g} to {box.end:g} s runs backwards.")
    if late := [box for box in boxes if box.start >= seconds]:
        problems.warnings.append(
            f"{late[0].where}: {len(late)} boxes start after {file.name} ends at {seconds:.2f} s, "
            "and are left out."
        )
    return [box for box in boxes if 0 <= box.start < seconds and box.end >= box.start]


def _edges(seconds: float, window: float) -> np.ndarray:
    """Window boundaries. A remainder under a tenth of a window joins the one before it."""
    return np.append(np.arange(max(math.ceil(seconds / window - 0.1), 1)) * window, seconds)


def _windows_under(box: Box, edges: np.ndarray, min_overlap: float) -> list[int]:
    end = min(box.end, edges[-1])
    if end == box.start:
        return [int(np.searchsorted(edges, box.start, side="right")) - 1]
    shared = np.minimum(edges[1:], end) - np.maximum(edges[:-1], box.start)
    needed = min_overlap * np.minimum(np.diff(edges), end - box.start)
    # However strict the rule, a box labels the window that holds most of it.
    enough = (shared > 0) & ((shared >= needed - 1e-9) | (shared == shared.max()))
    return [int(position) for position in np.flatnonzero(enough)]
