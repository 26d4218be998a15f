"""Grouping the sounds that a model does not explain."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mlsp._plumbing.choices import DISCOVERED_GROUPS, SiteFrom
from mlsp._plumbing.display import Shown
from mlsp._plumbing.errors import MlspError, counted, some
from mlsp._plumbing.files import PathLike, path_list, path_text
from mlsp._plumbing.parallel import workers
from mlsp.data.annotation_files import BAND_COLUMNS, SCAN_COLUMNS
from mlsp.data.outputs import GROUPS, check_outputs, write_table
from mlsp.inference.descriptions import Describer, boxes_of
from mlsp.inference.detector import Detector
from mlsp.inference.finding import find_files
from mlsp.inference.mapping import Workers
from mlsp.inference.model_file import load_model
from mlsp.inference.plan import Listening
from mlsp.survey.collection import Collection, collect
from mlsp.survey.group_clips import check_clips_folder, write_clips
from mlsp.survey.group_ranking import group_members
from mlsp.survey.grouping import FEWEST_WINDOWS
from mlsp.survey.scan import scan_calls
from mlsp.survey.whereabouts import Whereabouts, deployment_tables

log = logging.getLogger("mlsp")

_REACH_SECONDS = 0.5  # The encoder hears a call in any sound that is this near to it.


@dataclass(frozen=True, eq=False, repr=False)
class Discovery(Shown):
    """``groups`` has a row for each group, and ``sounds`` one for each of its windows.

    ``explained`` is the share of all sounds that the model took for its species.
    """

    groups: pd.DataFrame
    sounds: pd.DataFrame
    skipped: pd.DataFrame
    explained: float | None
    files: int
    hours: float
    read: list[Path]
    listening: Listening
    folders: list[Path]

    def inputs(self) -> list[Path]:
        """The files that were read, which no output may replace."""
        return self.read

    def write_clips(self, folder: PathLike) -> None:
        """Write a new folder, with a folder of clips for each group. Renamed, those are labels."""
        check_clips_folder(Path(folder), self.folders)
        write_clips(self.sounds, self.listening, Path(folder))

    def amount(self) -> str:
        groups, files = counted(len(self.groups), "group"), counted(self.files, "file")
        return f"{groups} from {files}, {self.hours:.2f} hours"

    def notes(self) -> list[str]:
        """What a reader of the groups should know."""
        notes = []
        if self.explained is not None:
            notes.append(
                f"The model explains {self.explained:.0%} of all sounds, which are left out."
            )
        if self.groups.empty:
            notes.append(f"No sound recurs in {FEWEST_WINDOWS} windows, as a group needs.")
        return notes

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        return f"{self.amount()}.", [self.groups, self.skipped]


def discover(
    paths: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    model: Detector | PathLike | None = None,
    top: int = DISCOVERED_GROUPS,
    weights: PathLike | None = None,
    plugins: Iterable[PathLike] = (),
    channel: int | None = None,
    site: str | None = None,
    site_from: SiteFrom = "auto",
    deployments: PathLike | None = None,
    timezone: str | None = None,
    force: bool = False,
    store: PathLike | None = None,
    scheduler: str | None = None,
    processes: bool | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> Discovery:
    """Group the sounds that a model does not explain, or with no model, all sounds.

    Groups are named ``unknown-01`` and so on. Clear, frequent sounds of animals come first.

    Parameters
    ----------
    paths : path or paths
        Audio files and folders.
    output : path, optional
        Where to write ``sounds``. By default, nowhere.
    model : model, path or str, optional
        What ``train`` returned or saved, or a pretrained network. Its calls are left out.
    top : int
        How many groups to keep. 0 keeps all.
    weights : str or path, optional
        A pretrained network to compare windows by, in place of mlsp's encoder.
    plugins : paths
        Any plugin files that the model was trained with.
    channel, site, site_from, deployments, timezone : optional
        As in ``scan``.
    force : bool
        Replace a file that mlsp did not write. Audio and labels are never replaced.
    store, scheduler, processes, jobs : optional
        As in ``scan``.
    seed : int
        For the sounds that are drawn from a large amount of audio.

    Returns
    -------
    Discovery
        ``groups`` has each one's size, band, and chance of being an animal. ``sounds`` has the
        columns of a scan for events, with the group as ``species`` and the most typical first.
        It has ``write_clips(folder)``.

    Examples
    --------
    >>> found = mlsp.discover(mlsp.make_demo_data("demo", recordings=16), top=2)
    >>> list(found.groups["group"])
    ['unknown-01', 'unknown-02']
    """
    if top < 0:
        raise MlspError("top must be 1 or more, or 0 to keep every group.")
    paths = path_list(paths)
    if models := [path for path in paths if path.suffix == ".mlsp"]:
        raise MlspError(f"{models[0]} is a model. Name it with --model.")
    found, describer = find_files(paths), Describer().using(weights)
    detector = None if model is None else load_model(model, plugins=plugins)
    listening = Listening.of(None, None, channel, None, default_window=describer.seconds)
    tables = deployment_tables(deployments, found.folders)
    whereabouts = Whereabouts.of(
        site, site_from, detector.sites if detector else (), tables, timezone
    )
    inputs = [*found.files, *tables, *(detector.files() if detector else ())]
    inputs += [] if model is None or isinstance(model, Detector) else [Path(model)]
    check_outputs({GROUPS: output}, inputs, force=force)
    with workers(jobs):
        where = Workers(scheduler, processes)
        collection = collect(found, describer, listening, store=store, output=output, where=where)
        is_explained = None
        if detector:
            readable = found._replace(files=[file.path for file in collection.files])
            scanned = scan_calls(detector, readable, channel, whereabouts, store, where)
            collection.skipped.update(scanned.skipped.to_numpy())
            calls = scanned.detections
            assert calls is not None
            is_explained = _explained(collection, calls, describer)
        members = group_members(collection, is_explained, top, seed)
    sounds = _sound_table(collection, members, whereabouts)
    explained = None if is_explained is None else float(is_explained.mean())
    result = Discovery(
        _group_table(sounds, members),
        sounds,
        collection.skipped_table(),
        explained,
        len(collection.files),
        collection.hours,
        inputs,
        listening,
        found.folders,
    )
    if output is not None:
        write_table(GROUPS, sounds, output, force=force)
    return result


def _explained(collection: Collection, calls: pd.DataFrame, describer: Describer) -> np.ndarray:
    """For each sound, whether it is at the time of a call. A network's sound is a whole window."""
    by_file, times = calls.groupby("file").indices, calls[["start", "end"]].to_numpy(float)
    parts = []
    for file in collection.files:
        if describer.network_:
            first, last = file.window_seconds()[:, file.records["window"]]
        else:
            middles = file.records["times"].mean(axis=1)
            first, last = middles - _REACH_SECONDS, middles + _REACH_SECONDS
        starts, ends = np.sort(times[by_file.get(path_text(file.path), [])], axis=0).T
        # Some call is going on if more have begun than have ended.
        parts.append(np.searchsorted(starts, last) > np.searchsorted(ends, first))
    return np.concatenate(parts)


def _sound_table(
    collection: Collection, members: pd.DataFrame, whereabouts: Whereabouts
) -> pd.DataFrame:
    boxes = boxes_of(collection.records(members["sound"].to_numpy()))
    table = collection.table(members["window"].to_numpy(), whereabouts, boxes[:, :2].round(3))
    table["species"] = [f"unknown-{group + 1:02}" for group in members["group"]]
    table["score"], table[list(BAND_COLUMNS)] = members["score"].to_numpy(), boxes[:, 2:].round()
    first = [*SCAN_COLUMNS, *BAND_COLUMNS]
    return table[[*first, *table.columns.drop(first)]]


def _group_table(sounds: pd.DataFrame, members: pd.DataFrame) -> pd.DataFrame:
    by_group = sounds.assign(animal=members["animal"].to_numpy()).groupby("species", sort=False)
    table = by_group.agg(
        windows=("file", "size"),
        files=("file", "nunique"),
        animal=("animal", "mean"),
        low_hz=("low_hz", "median"),
        high_hz=("high_hz", "median"),
    )
    if "site" in sounds:
        table["sites"] = by_group["site"].agg(lambda sites: some(sites.value_counts().index, 3))
    return table.rename_axis("group").reset_index()
