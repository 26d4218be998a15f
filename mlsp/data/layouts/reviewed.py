"""A file of verdicts as labels. Each speaks only for its own species."""

from __future__ import annotations

import operator
from collections import defaultdict
from pathlib import Path

import pandas as pd

from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import path_text, real_path
from mlsp.audio.clip import Clip
from mlsp.audio.decode import probe
from mlsp.audio.windows import Tiling
from mlsp.data.dataset import Dataset, Item, label_fields
from mlsp.data.event_tables import standing_events
from mlsp.data.events import ALL_CHANNELS, Checked, Events
from mlsp.data.keys import file_keys
from mlsp.data.label_set import LabelSet, is_a_species
from mlsp.data.layouts.annotated import windows_under
from mlsp.data.layouts.base import WindowRule
from mlsp.data.names import name_key, natural_order, spellings
from mlsp.data.table import Table
from mlsp.data.verdict_log import Verdict

_Window = tuple[Path, float, float, int]  # With its channel.


def dataset_of_verdicts(table: Table, rule: WindowRule) -> Dataset:
    """A row for each window that has a verdict. A call labels the window that it is in."""
    said = standing_events(table)
    table.problems.raise_errors()
    said = [(verdict, event) for verdict, event in said if is_a_species(verdict.species)]
    if not said:
        raise MlspError(f"{table.path}: no species has been marked right or wrong yet.")
    spelt = spellings(verdict.species for verdict, _ in said)
    found: dict[_Window, LabelSet] = defaultdict(lambda: LabelSet(is_partial=True))
    sites = {verdict.file: verdict.site or None for verdict, _ in said}
    for verdict, event in said:
        name = spelt[name_key(verdict.species)]
        labels = LabelSet.of("present" if verdict.verdict == "right" else "absent", name)
        spans = [(verdict.start, verdict.end)]
        if _is_a_call(verdict):
            info, seconds = probe(event.file), rule.window or rule.default_window
            edges = Tiling(info.frames, info.sample_rate, seconds, seconds).edges()
            spans = [(edges[at], edges[at + 1]) for at in windows_under(event, edges, rule)]
        for start, end in spans:
            window = verdict.file, round(float(start), 6), round(float(end), 6), verdict.channel
            found[window] = found[window].marked(labels)
    windows = sorted(found)
    folder = real_path(table.path).parent
    files = [
        path_text(file.relative_to(folder) if file.is_relative_to(folder) else file)
        for file, *_ in windows
    ]
    starts, ends = pd.DataFrame(windows)[[1, 2]].to_numpy().T
    channels = [f" channel {channel}" if channel else "" for *_, channel in windows]
    keys = file_keys([*map(operator.add, files, channels)], starts, ends)
    items = [
        Item(key, Clip(file, start, end, channels=_channels(channel)), sites[file])
        for key, (file, start, end, channel) in zip(keys.ids, windows, strict=True)
    ]
    species = sorted(spelt.values(), key=natural_order)
    labels_table, unsure = label_fields(keys.ids, [found[window] for window in windows], species)
    calls = [event for verdict, event in said if _is_a_call(verdict)]
    return Dataset(
        table.path,
        "plain",
        items,
        labels_table,
        keys.frame,
        {spelt[name_key(v.species)]: v.common_name for v, _ in said if v.common_name},
        groups=pd.Series(files, keys.ids),
        read_from=[table.path],
        unsure=unsure,
        events=Events.of(calls, [Checked(call.file, 0, 0) for call in calls]) if calls else None,
        is_of_verdicts=True,
    )


def _is_a_call(verdict: Verdict) -> bool:
    return verdict.low_hz < verdict.high_hz


def _channels(channel: int) -> tuple[int, ...] | None:
    return None if channel == ALL_CHANNELS else (channel,)
