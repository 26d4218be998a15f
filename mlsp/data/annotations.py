"""Audio with Raven tables or Audacity tracks, cut into labelled windows."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlsp import limits
from mlsp.audio.clip import Clip
from mlsp.audio.decode import probe
from mlsp.audio.windows import Tiling
from mlsp.data import audacity, raven
from mlsp.data.annotation_formats import first_lines, recognise
from mlsp.data.dataset import Dataset, Item, label_fields
from mlsp.data.events import ALL_CHANNELS, Event, Events
from mlsp.data.keys import file_keys
from mlsp.data.label_set import LabelSet
from mlsp.data.names import portable_path
from mlsp.data.pairing import AudioIndex
from mlsp.data.places import sites_from_folders
from mlsp.data.problems import Problems
from mlsp.data.species import parse_labels, read_species_list
from mlsp.data.table import TABLE_SUFFIXES
from mlsp.errors import MlspError, some
from mlsp.files import path_text, visible_files

WINDOW_SECONDS = 5.0
MIN_OVERLAP = 0.5
SHORTEST_WINDOW_SECONDS = 0.05
SCAN_COLUMNS = ("file", "start", "end", "species", "score")
HOW_TO_CHECK = "Correct each and save it, or if it is right as it is, run mlsp accept on it."


class Annotations(NamedTuple):
    """What people marked, the files it came from, and a model's own files, which were not read."""

    events: Events
    tables: list[Path]
    unchecked: list[Path]


def read_annotations(folder: Path, audio: list[Path], problems: Problems) -> Annotations:
    """Read every annotation file below a folder."""
    candidates = visible_files(folder, TABLE_SUFFIXES)
    index = AudioIndex(folder, audio, candidates, problems)
    events: list[Event] = []
    examined: dict[Path, None] = {}
    tables, unchecked = [], []
    for path in candidates:
        with problems.collect():
            form = recognise(path)
            if form is None and index.named_like(path):
                if first_lines(path).replace("\t", ",").startswith(",".join(SCAN_COLUMNS)):
                    continue
                form = raven if path.suffix.lower() == ".xlsx" else audacity
            if form is None:
                continue
            if form.is_unchecked(path):
                unchecked.append(path)
                continue
            tables.append(path)
            found = form.read(path, index, problems)
            if not found.examined:
                problems.warnings.append(f"{path}: there is no audio for it, so it is left out.")
            events += found.rows()
            examined |= dict.fromkeys(found.examined)
    if tables and (bare := [path.relative_to(folder) for path in audio if path not in examined]):
        problems.warnings.append(
            f"{folder}: audio with no checked table is left out: {some(bare)}."
        )
    return Annotations(Events.of(events, sorted(examined)), tables, unchecked)


def windows_from_events(
    folder: Path, annotations: Annotations, problems: Problems, *, window: float, min_overlap: float
) -> Dataset:
    """Tile each examined file with windows.

    A window gets an event's label when they share ``min_overlap`` of the shorter of the two.
    """
    edges = _window_edges(folder, annotations.events, window, problems)
    by_file: dict[Path, list[Event]] = {file: [] for file in edges}
    for event in annotations.events.rows():
        by_file.get(event.file, []).append(event)
    events = [event for file in edges for event in _usable(by_file[file], file, problems)]
    listed = read_species_list(folder, problems)
    label_sets = parse_labels(
        [event.label or "?" for event in events],
        listed,
        lambda row, cause: problems.errors.append(f"{events[row].source}: {cause}"),
        spaces_separate=False,
    )
    found: dict[tuple[Path, int], LabelSet] = defaultdict(LabelSet)
    for event, said in zip(events, label_sets, strict=True):
        for position in _windows_under(event, edges[event.file], min_overlap):
            found[event.file, position] |= said if event.sure else said.doubted()
    places = [(file, at) for file in edges for at in range(len(edges[file]) - 1)]
    names = {
        file: file.relative_to(folder) if file.is_relative_to(folder) else file for file in edges
    }
    files = [portable_path(path_text(names[file])) for file, _ in places]
    starts, ends = np.array([edges[file][at : at + 2] for file, at in places]).T
    keys = file_keys(files, starts, ends)
    # Audio elsewhere, which a table's Begin Path leads to, has the folders of no one tree.
    sites = sites_from_folders({f: n.parent.parts for f, n in names.items() if not n.is_absolute()})
    channels = {file: _channels(by_file[file], file, problems) for file in edges}
    items = [
        Item(key, Clip(file, float(start), float(end), channels=channels[file]), sites.get(file))
        for key, (file, _), start, end in zip(keys.ids, places, starts, ends, strict=True)
    ]
    label_sets = [found[place] for place in places]
    labels, unsure = label_fields(keys.ids, label_sets, listed.species_in(label_sets))
    return Dataset(
        folder, "annotations", items, labels, keys.frame, listed.names,
        groups=pd.Series(files, keys.ids),
        sources=[*annotations.tables, *([listed.path] if listed.path else [])],
        unsure=unsure,
        events=annotations.events,
    )  # fmt: skip


def _window_edges(
    folder: Path, events: Events, window: float, problems: Problems
) -> dict[Path, np.ndarray]:
    tilings = {}
    for file in events.examined:
        with problems.collect():
            info = probe(file)
            tilings[file] = Tiling(info.frames, info.sample_rate, window, window)
    if not tilings:
        raise MlspError(f"{folder}: no annotation file has readable audio named like it.")
    if sum(tiling.windows for tiling in tilings.values()) > limits.TRAINING_RECORDINGS:
        raise MlspError(
            f"{folder}: the audio makes more than {limits.TRAINING_RECORDINGS:,} windows, which "
            "is the limit. Use a longer --window, or fewer files."
        )
    return {
        file: np.append(np.arange(tiling.windows) * window, tiling.frames / tiling.sample_rate)
        for file, tiling in tilings.items()
    }


def _usable(events: list[Event], file: Path, problems: Problems) -> list[Event]:
    seconds = probe(file).seconds
    for event in events:
        if event.start < 0 or event.end < event.start:
            problems.errors.append(
                f"{event.source}: {event.start:g} to {event.end:g} s runs backwards."
            )
    if late := [event for event in events if event.start >= seconds]:
        problems.warnings.append(
            f"{late[0].source}: {len(late)} boxes start after {file.name} ends at {seconds:.2f} s, "
            "and are left out."
        )
    return [event for event in events if 0 <= event.start < seconds and event.end >= event.start]


def _channels(events: list[Event], file: Path, problems: Problems) -> tuple[int, ...] | None:
    """The channels that were annotated, unless that is all. Another may hold what nobody marked."""
    count, named = probe(file).channels, {event.channel for event in events}
    if count == 1 or not named or ALL_CHANNELS in named:
        return None
    if beyond := [event for event in events if event.channel > count]:
        problems.errors.append(
            f"{beyond[0].source}: there is no channel {beyond[0].channel}; {file.name} has {count}."
        )
    return None if beyond or len(named) == count else tuple(sorted(named))


def _windows_under(event: Event, edges: np.ndarray, min_overlap: float) -> list[int]:
    end = min(event.end, edges[-1])
    if end == event.start:
        return [int(np.searchsorted(edges, event.start, side="right")) - 1]
    shared = np.minimum(edges[1:], end) - np.maximum(edges[:-1], event.start)
    needed = min_overlap * np.minimum(np.diff(edges), end - event.start)
    # However strict the rule, an event labels the window that holds most of it.
    enough = (shared > 0) & ((shared >= needed - 1e-9) | (shared == shared.max()))
    return [int(position) for position in np.flatnonzero(enough)]
