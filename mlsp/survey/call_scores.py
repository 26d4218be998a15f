"""Scoring a scan's calls against annotated ones.

One person boxes each note and another each song, so nothing is paired one to one. Two boxes of a
species match if the middle of either lies in the other.
"""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.files import path_text, real_path
from mlsp.data import keys
from mlsp.data.dataset import Dataset, Item
from mlsp.data.event_tables import lies_in, table_events
from mlsp.data.events import BOX_COLUMNS, Event, Events, boxes_of_events
from mlsp.data.label_set import read_term
from mlsp.data.names import name_key
from mlsp.data.problems import Problems
from mlsp.data.table import find_table, read_table
from mlsp.data.verdicts import SCORE

log = logging.getLogger("mlsp")

_Place = tuple[Path | None, str]  # A file and a species.


class CallScores(NamedTuple):
    """``scores`` has ``best_on_call``, ``call_precision`` and ``call_recall`` over all species.

    ``per_species`` has them for each, with its number of annotated ``calls``.
    """

    scores: dict[str, float]
    per_species: pd.DataFrame


class _Counts(NamedTuple):
    """What one species has in one recording."""

    species: str
    calls: int
    calls_found: int
    events: int
    events_right: int
    bests: int
    bests_right: int


def annotated_calls(dataset: Dataset) -> Events:
    """The data's Raven or Audacity boxes, or else those of its ``events.csv``."""
    if dataset.events is not None:
        return dataset.events
    problems = Problems()
    if (path := find_table(dataset.path, "events", problems)) is None:
        raise MlspError(
            f"{dataset.path} has no calls to score events against. Give it Raven or Audacity "
            "files, or an events.csv with the columns file, start, end and label."
        )
    table = read_table(path, keys.FILE, problems)
    if table.find(*SCORE) is not None:
        raise MlspError(
            f"{path} holds a model's own events, which cannot show what it missed. "
            "Mark the calls in Raven or Audacity, or in a table with no scores."
        )
    for names in (keys.START, keys.END):
        if (column := table.find(*names)) is None:
            raise MlspError(f"{path}: there is no column named {names[0]}.")
        table.numbers(column)  # A blank would stand for the whole file.
    events = table_events(table)
    problems.report()
    return events


def check_labels(annotated: Events, species: Sequence[str]) -> None:
    """Name the calls' labels that are none of the species, or refuse if that is all of them."""
    known = set(map(name_key, species))
    labels = [
        label for label in annotated.table["label"].unique() if read_term(label)[0] == "present"
    ]
    unknown = [label for label in labels if name_key(label) not in known]
    if len(unknown) == len(labels):
        raise MlspError(f"No annotated call is of a species that the model knows: {some(labels)}.")
    if unknown:
        log.warning("These calls are of no species of the model, and left out: %s.", some(unknown))


def score_calls(
    found: pd.DataFrame,
    annotated: Events,
    items: Sequence[Item],
    truth: pd.DataFrame,
    thresholds: np.ndarray,
) -> CallScores:
    """``found`` is a scan's events at a ``min_score`` of 0, under the species of ``truth``.

    A species counts in a recording where it has a call, or is known to be absent.
    """
    marked: dict[_Place, list[Event]] = defaultdict(list)
    for event in annotated.rows():
        if event.sure:
            marked[real_path(event.file), name_key(event.label)].append(event)
    calls = {place: boxes_of_events(events) for place, events in marked.items()}
    values, rows = (
        found[[*BOX_COLUMNS, "score"]].to_numpy(float),
        found.groupby(["file", "species"]).indices,
    )
    is_absent = (~truth.astype("boolean")).fillna(False).to_numpy(bool)

    def counts() -> Iterator[_Counts]:
        for item, absent in zip(items, is_absent, strict=True):
            assert item.audio.path is not None
            file, name = real_path(item.audio.path), path_text(item.audio.path)
            span = np.divide(item.audio.span(), item.audio.native_rate)
            for column, species in enumerate(truth.columns):
                own = calls.get((file, name_key(species)), np.zeros((0, 4)))
                events = values[rows.get((name, species), [])]
                tally = _counted(species, events, own, span, thresholds[column])
                if tally.calls or absent[column]:
                    yield tally

    table = pd.DataFrame(counts(), columns=_Counts._fields).groupby("species", sort=False).sum()
    overall = _rates(table.sum().to_frame().T).iloc[0]
    per_species = table[["calls"]].join(_rates(table)).reset_index()
    return CallScores({str(name): float(value) for name, value in overall.items()}, per_species)


def _counted(
    species: str, events: np.ndarray, calls: np.ndarray, span: np.ndarray, threshold: float
) -> _Counts:
    """A box counts in the recording that holds its middle, and may match one outside it."""
    is_event_here, is_call_here = (
        np.digitize(boxes[:, :2].mean(axis=1), span) == 1 for boxes in (events, calls)
    )
    is_reported = events[:, 4] >= threshold
    reported = events[is_reported]
    calls_found = _match(reported, calls[is_call_here]).any(axis=0)
    events_right = _match(events[is_event_here & is_reported], calls).any(axis=1)
    touching = events[(events[:, 0] < span[1]) & (events[:, 1] > span[0])]
    best = touching[np.argsort(-touching[:, 4], kind="stable")[:1]]
    has_call = bool(is_call_here.any())
    return _Counts(
        species,
        calls=len(calls_found),
        calls_found=int(calls_found.sum()),
        events=len(events_right),
        events_right=int(events_right.sum()),
        bests=has_call,
        bests_right=has_call and bool(lies_in(best, calls).any()),
    )


def _match(events: np.ndarray, calls: np.ndarray) -> np.ndarray:
    return np.asarray(lies_in(events, calls) | lies_in(calls, events).T)


def _rates(counts: pd.DataFrame) -> pd.DataFrame:
    counts = counts.astype(float)
    return pd.DataFrame(
        {
            "best_on_call": counts["bests_right"] / counts["bests"],
            "call_precision": counts["events_right"] / counts["events"],
            "call_recall": counts["calls_found"] / counts["calls"],
        }
    )
