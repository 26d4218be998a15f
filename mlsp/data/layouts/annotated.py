"""Audio with annotation files, cut into labelled windows."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from mlsp._plumbing import limits
from mlsp._plumbing.errors import MlspError, counted, some
from mlsp._plumbing.files import path_text
from mlsp.audio.clip import Clip
from mlsp.audio.decode import probe
from mlsp.audio.windows import Tiling
from mlsp.data.annotation_files import Annotations
from mlsp.data.dataset import Dataset, Item, label_fields
from mlsp.data.events import ALL_CHANNELS, Checked, Event, Events
from mlsp.data.keys import file_keys
from mlsp.data.label_set import LabelSet
from mlsp.data.layouts.base import DataFolder, Layout, WindowRule
from mlsp.data.layouts.folders import is_plainly_species
from mlsp.data.names import portable_path
from mlsp.data.places import sites_from_folders
from mlsp.data.problems import Problems
from mlsp.data.species import parse_labels, read_species_list

SHORTEST_WINDOW_SECONDS = 0.05
_MIN_OVERLAP = 0.5
_SLACK_SECONDS = 0.01


class Annotated(Layout):
    """Recordings of any length, with files in any annotation format."""

    name = "annotations"
    order = 50
    sign = "Raven or Audacity tables beside audio"

    def detect(self, folder: DataFolder) -> bool:
        found = folder.annotations
        if found.tables or not found.unchecked:
            return bool(found.tables)
        if is_plainly_species(folder.path, folder.audio):
            folder.problems.warnings.append(_why_unchecked_are_left_out(folder))
            return False
        return True

    def read(self, folder: DataFolder) -> Dataset:
        found, rule = folder.annotations, folder.rule
        if found.unchecked and not found.tables:
            raise MlspError(_why_unchecked_are_left_out(folder))
        if found.unchecked:
            folder.problems.warnings.append(_why_unchecked_are_left_out(folder))
        return windows_from_events(folder.path, found, folder.problems, rule)


def _why_unchecked_are_left_out(folder: DataFolder) -> str:
    tables = [table.relative_to(folder.path) for table in folder.annotations.unchecked]
    return (
        f"{folder.path}: a model's own unchecked guesses are not labels, so "
        f"{counted(len(tables), 'table')} cannot be used: {some(tables, 3)}. "
        "Correct each and save it, or if it is right as it is, run mlsp accept on it."
    )


def windows_from_events(
    folder: Path, annotations: Annotations, problems: Problems, rule: WindowRule
) -> Dataset:
    """Tile each file with windows, and keep those of which anything is known.

    A window gets an event's label when they share ``min_overlap`` of the shorter of the two.
    """
    window = rule.window or rule.default_window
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
    found = _checked_windows(annotations.events.checked, edges)
    for event, said in zip(events, label_sets, strict=True):
        for position in windows_under(event, edges[event.file], rule):
            # Outside what was checked, an event says nothing of other species.
            before = found.get((event.file, position), LabelSet(is_partial=True))
            found[event.file, position] = before.marked(said if event.sure else said.doubted())
    places = [(file, at) for file in edges for at in range(len(edges[file]) - 1)]
    if not (places := [place for place in places if place in found]):
        raise MlspError(f"{folder}: no window lies wholly in what was checked. Shorten --window.")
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
        folder,
        "annotations",
        items,
        labels,
        keys.frame,
        listed.names,
        groups=pd.Series(files, keys.ids),
        read_from=[*annotations.tables, *([listed.path] if listed.path else [])],
        unsure=unsure,
        scientific_names=listed.scientific_names,
        events=annotations.events,
    )


def _window_edges(
    folder: Path, events: Events, window: float, problems: Problems
) -> dict[Path, np.ndarray]:
    tilings = {}
    for file in events.files:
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
    return {file: tiling.edges() for file, tiling in tilings.items()}


def _checked_windows(
    checked: tuple[Checked, ...], edges: dict[Path, np.ndarray]
) -> dict[tuple[Path, int], LabelSet]:
    """What is absent from each window that was checked from end to end, if no event says more."""
    spans = defaultdict(list)
    for span in sorted(checked, key=lambda span: span.start):
        spans[span.file, span.species].append(span)
    found: dict[tuple[Path, int], LabelSet] = {}
    for (file, species), own in spans.items():
        silent = LabelSet() if species is None else LabelSet(absent=species, is_partial=True)
        starts, ends = edges.get(file, np.zeros(1))[:-1], edges.get(file, np.zeros(1))[1:]
        for start, end in _joined(own):
            is_inside = (starts >= start - _SLACK_SECONDS) & (ends <= end + _SLACK_SECONDS)
            for position in np.flatnonzero(is_inside).tolist():
                found[file, position] = found.get((file, position), silent) | silent
    return found


def _joined(spans: list[Checked]) -> list[tuple[float, float]]:
    """Sorted spans, with those that touch as one."""
    joined = [(spans[0].start, spans[0].end)]
    for span in spans[1:]:
        if span.start <= joined[-1][1] + _SLACK_SECONDS:
            joined[-1] = joined[-1][0], max(joined[-1][1], span.end)
        else:
            joined.append((span.start, span.end))
    return joined


def _usable(events: list[Event], file: Path, problems: Problems) -> list[Event]:
    seconds = probe(file).seconds
    for event in events:
        if event.start < 0 or event.end < event.start:
            cause = "runs backwards" if event.end < event.start else "starts before the recording"
            problems.errors.append(f"{event.source}: {event.start:g} to {event.end:g} s {cause}.")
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


def windows_under(event: Event, edges: np.ndarray, rule: WindowRule) -> list[int]:
    """The numbers of the windows that an event labels."""
    min_overlap = _MIN_OVERLAP if rule.min_overlap is None else rule.min_overlap
    end = min(event.end, edges[-1])
    if end == event.start:
        return [int(np.searchsorted(edges, event.start, side="right")) - 1]
    shared = np.minimum(edges[1:], end) - np.maximum(edges[:-1], event.start)
    needed = min_overlap * np.minimum(np.diff(edges), end - event.start)
    # However strict the rule, an event labels the window that holds most of it.
    enough = (shared > 0) & ((shared >= needed - 1e-9) | (shared == shared.max()))
    return [int(position) for position in np.flatnonzero(enough)]
