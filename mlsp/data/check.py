"""Summarising a data set and listing every problem in it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlsp._plumbing.display import Shown
from mlsp._plumbing.errors import MlspError, counted, some
from mlsp._plumbing.files import PathLike, real_path
from mlsp._plumbing.parallel import parallel_map, workers
from mlsp._plumbing.plugin_files import load_plugin_files
from mlsp.audio.likeness import sound_digest
from mlsp.data.dataset import Dataset, Item
from mlsp.data.layouts.base import DataFolder, WindowRule
from mlsp.data.layouts.plain import Plain
from mlsp.data.load import Data, read_dataset
from mlsp.data.masks import read_mask
from mlsp.data.negatives import lack_of_negatives
from mlsp.data.problems import Problems

_CLIPPED_SHARE = 0.001
_SHORT_SECONDS = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Check(Shown):
    """A summary, each species' count, and ``problems`` with a severity and a message."""

    summary: dict[str, Any]
    species: pd.DataFrame
    problems: pd.DataFrame

    @property
    def ok(self) -> bool:
        """Whether there are no errors. There may be warnings."""
        return not (self.problems["severity"] == "error").any()

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        headline = f"{counted(len(self.problems), 'problem')} found."
        summary = pd.DataFrame({"value": pd.Series(self.summary, dtype=object)})
        return headline, [self.problems, summary, self.species]


def check(
    data: Data,
    *,
    window: float | None = None,
    min_overlap: float | None = None,
    layout: str | None = None,
    plugins: Iterable[PathLike] = (),
    jobs: int | None = None,
) -> Check:
    """Read every table and decode every recording of a data set, and list all that is wrong.

    Parameters
    ----------
    data : path or Dataset
        A data folder, or a table of labels.
    window, min_overlap, layout, plugins
        As in ``load_dataset``. The window is in seconds.
    jobs : int, optional
        How many threads to use. By default, one for each core.

    Returns
    -------
    Check
        ``summary`` is a dictionary of counts, ``species`` has each one's number of recordings,
        ``problems`` has a ``severity`` and a ``message``, and ``ok`` is False if any is an error.

    Examples
    --------
    >>> result = mlsp.check(mlsp.make_demo_data("demo", recordings=16))
    >>> result.ok, result.summary["audio_seconds"]
    (True, 160.0)
    """
    load_plugin_files(plugins)
    problems = Problems()
    if isinstance(data, Dataset):
        dataset: Dataset | None = data
    else:
        folder = DataFolder(Path(data), problems, WindowRule(window, min_overlap))
        dataset = read_dataset(folder, layout)
        if dataset is not None and dataset.layout == Plain.name and folder.path.is_dir():
            _note_unlisted(dataset, folder)
    summary: dict[str, Any] = {}
    species = pd.DataFrame(columns=["species", "name", "recordings"])
    if dataset is not None:
        labels = dataset.all_labels()
        counts = labels.sum().astype(int)
        problems.warnings += lack_of_negatives(dataset)
        names = [dataset.species_names.get(code, "") for code in dataset.species]
        species = pd.DataFrame(
            {"species": dataset.species, "name": names, "recordings": counts.to_numpy()}
        )
        for count, wording in ((0, "No labelled recording"), (1, "Only one labelled recording")):
            if rare := list(counts.index[counts == count]):
                problems.warnings.append(f"{wording} holds: {some(rare)}.")
        with workers(jobs):
            readable = _check_recordings(dataset, problems)
        summary = _summary(dataset, readable)
    rows = [("error", message) for message in dict.fromkeys(problems.errors)]
    rows += [("warning", message) for message in dict.fromkeys(problems.warnings)]
    return Check(summary, species, pd.DataFrame(rows, columns=["severity", "message"]))


def _note_unlisted(dataset: Dataset, folder: DataFolder) -> None:
    listed = {real_path(item.clip.path) for item in dataset.items if item.clip and item.clip.path}
    unlisted = [path for path in folder.audio if real_path(path) not in listed]
    if unlisted and not folder.problems.errors:
        folder.problems.warnings.append(f"In no row of the labels, so left out: {some(unlisted)}.")


def _summary(dataset: Dataset, readable: list[Item]) -> dict[str, Any]:
    clips = [item.clip for item in readable if item.clip]
    bags = [item.bag for item in dataset.items if item.bag]
    return {
        "layout": dataset.layout,
        "recordings": len(dataset.items),
        "labelled": len(dataset.labels),
        "partly_unknown": len(dataset.items) - len(dataset.labels) - len(dataset.hidden),
        "hidden": len(dataset.hidden),
        "with_no_species": int((~dataset.labels.any(axis=1)).sum()),
        "species": len(dataset.species),
        "sites": len({item.site for item in dataset.items if item.site}),
        "folds": 0 if dataset.folds is None else len(set(dataset.folds) - {""}),
        "with_a_position": sum(bool(item.position) for item in dataset.items),
        "copies": len(dataset.copy_of),
        "training_only": len(dataset.training_only),
        "audio_seconds": round(sum(clip.seconds for clip in clips), 2),
        "sample_rates": sorted({clip.native_rate for clip in clips}),
        "masks": sum(bool(item.mask) for item in dataset.items),
        "segments": sum(len(bag.instances) for bag in bags),
        "empty_bags": sum(not len(bag.instances) for bag in bags),
        "tables": dataset.table_names,
    }


def _check_recordings(dataset: Dataset, problems: Problems) -> list[Item]:
    def inspect(item: Item) -> str | None:
        try:
            return _inspect(item, problems)
        except MlspError as error:
            if not any(str(error).removesuffix(".") in known for known in problems.errors):
                problems.errors.append(str(error))
            return None

    earlier_errors, earlier_warnings = len(problems.errors), len(problems.warnings)
    with_audio = [item for item in dataset.items if item.clip]
    contents = parallel_map(inspect, with_audio, "Checking audio")
    problems.errors[earlier_errors:] = sorted(problems.errors[earlier_errors:])
    problems.warnings[earlier_warnings:] = sorted(problems.warnings[earlier_warnings:])
    copies = defaultdict(list)
    for item, content in zip(with_audio, contents, strict=True):
        if content:
            copies[content].append(item.id)
    for ids in (ids for ids in copies.values() if len(ids) > 1):
        where = _across(dataset, ids) or "more than once"
        problems.warnings.append(f"Identical audio {where}: {some(ids)}.")
    if dataset.groups is not None:
        for group, members in dataset.groups.groupby(dataset.groups).groups.items():
            if where := _across(dataset, list(members)):
                problems.warnings.append(f"The group {group} is {where}.")
    return [item for item, content in zip(with_audio, contents, strict=True) if content is not None]


def _across(dataset: Dataset, ids: list[str]) -> str:
    """Which split these recordings straddle, if any."""
    labelled = [key for key in ids if key in dataset.labels.index or key in dataset.unsure]
    if 0 < len(labelled) < len(ids):
        return "on both sides of the split into labelled and hidden"
    if dataset.folds is not None and len(set(dataset.folds[labelled]) - {""}) > 1:
        return "on both sides of a split into folds"
    return ""


def _inspect(item: Item, problems: Problems) -> str:
    """Note what is odd in a recording. Returns a digest of its samples, or "" for silence."""
    clip = item.clip
    assert clip is not None
    decoded = clip.read()
    samples = decoded.samples
    if decoded.lost:
        problems.warnings.append(clip.damage(decoded))
    digest = sound_digest(samples)
    finite = np.isfinite(samples)
    clipped = float(np.mean(np.abs(samples) >= 0.99))
    seconds = clip.info().seconds
    findings = {
        f"{(~finite).sum():,} samples are NaN or infinite, and read as silence": not finite.all(),
        "it is digital silence": not digest,
        f"{clipped:.1%} of its samples are clipped": clipped > _CLIPPED_SHARE,
        "it is very short, and is padded to one frame if need be": clip.seconds < _SHORT_SECONDS,
        f"the window ends after the audio, at {seconds:g} s": (clip.end or 0) > seconds + 0.01,
    }
    name = str(clip.path or item.id) if clip.end is None else f"{clip.path} from {clip.start:g} s"
    problems.warnings.extend(f"{name}: {text}." for text, found in findings.items() if found)
    if item.mask:
        read_mask(item.mask, clip)
    return digest
