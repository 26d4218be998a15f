"""Recognising a data folder by what it holds."""

import logging
import re
from pathlib import Path
from typing import NamedTuple

from mlsp import limits
from mlsp.audio.decode import find_audio, probe
from mlsp.audio.info import fault_lines
from mlsp.data import annotations
from mlsp.data.bag_files import find_bag_file, read_bag_files
from mlsp.data.dataset import Dataset, analysis_rate
from mlsp.data.feature_tables import add_tables
from mlsp.data.folders import (
    could_be_species,
    is_plainly_species,
    parts_of_a_data_set,
    read_folders,
)
from mlsp.data.kaggle import ESSENTIAL, read_contest
from mlsp.data.label_set import might_be
from mlsp.data.names import find_path, fold
from mlsp.data.plain import read_plain
from mlsp.data.problems import Problems
from mlsp.data.table import TABLE_SUFFIXES, find_table
from mlsp.errors import MlspError, counted, some
from mlsp.files import PathLike

log = logging.getLogger("mlsp")

Data = Dataset | PathLike
_SELDOM_A_SPECIES = re.compile(
    r"none|null|nan|n/?a|misc|rejected|raw|processed|.* spp?\.?|-.*", re.IGNORECASE
)
_BIRDCLEF_FOLDERS = ("train_audio", "train_short_audio", "train_soundscapes", "test_soundscapes")


class WindowRule(NamedTuple):
    """How Raven and Audacity boxes become windows. None stands for the default."""

    window: float | None = None
    min_overlap: float | None = None
    default_window: float = annotations.WINDOW_SECONDS


def load_dataset(
    data: Data, *, window: float | None = None, min_overlap: float | None = None
) -> Dataset:
    """Read a data folder in any layout, or a labels table and the folder around it.

    ``window`` (5 s) and ``min_overlap`` (0.5) say how Raven and Audacity boxes become windows.
    """
    return load_with_rule(data, WindowRule(window, min_overlap))


def load_with_rule(data: Data, rule: WindowRule) -> Dataset:
    """``load_dataset``, for a caller with a default window of its own."""
    if isinstance(data, Dataset):
        return data
    problems = Problems()
    dataset = read_dataset(Path(data), problems, rule)
    for warning in problems.warnings:
        log.warning("%s", warning)
    problems.raise_errors()
    assert dataset is not None
    return dataset


def read_dataset(path: Path, problems: Problems, rule: WindowRule) -> Dataset | None:
    """As much of the data set as can be read. Its faults go to ``problems``."""
    with problems.collect():
        _check_rule(rule)
        dataset = _read_layout(path, problems, rule)
        if dataset.events is None and (rule.window, rule.min_overlap) != (None, None):
            problems.warnings.append(
                f"{path}: window and min_overlap do nothing here, as they only cut audio that has "
                "Raven or Audacity files."
            )
        _check_counts(dataset)
        _note_unknown(dataset, problems)
        _check_audio(dataset, problems)
        return add_tables(dataset, problems)
    return None


def has_label_file(path: Path) -> bool:
    """Whether a folder is in the plain or the contest's layout."""
    names = (ESSENTIAL, f"mlsp_contest_dataset/{ESSENTIAL}")
    return bool(find_table(path, "labels", Problems())) or any(find_path(path, n) for n in names)


def _check_rule(rule: WindowRule) -> None:
    shortest, longest = annotations.SHORTEST_WINDOW_SECONDS, limits.TRAINING_CLIP_SECONDS
    if rule.window is not None and not shortest <= rule.window <= longest:
        raise MlspError(f"window must be from {shortest} to {longest} seconds, not {rule.window}.")
    if rule.min_overlap is not None and not 0 <= rule.min_overlap <= 1:
        raise MlspError(f"min_overlap must be from 0 to 1, not {rule.min_overlap}.")


def _read_layout(path: Path, problems: Problems, rule: WindowRule) -> Dataset:
    if path.is_file() and path.suffix.lower() in TABLE_SUFFIXES:
        return read_plain(path, problems)
    if not path.is_dir():
        raise MlspError(f"{path} is not a folder." if path.exists() else f"{path} does not exist.")
    if labels := find_table(path, "labels", problems):
        return read_plain(labels, problems)
    if path.resolve().name == ESSENTIAL:
        return read_contest(path.resolve().parent, problems)
    for folder in (path, path / "mlsp_contest_dataset"):
        if find_path(folder, ESSENTIAL):
            return read_contest(folder, problems)
    if find_bag_file(path, "bag_labels"):
        return read_bag_files(path, problems)
    _refuse_birdclef(path)
    return _read_audio_folder(path, problems, rule)


def _refuse_birdclef(path: Path) -> None:
    """Its folders would pass for species, and its secondary labels for sure absences."""
    is_a_part = fold(path.resolve().name) in _BIRDCLEF_FOLDERS
    if is_a_part or any(find_path(path, name) for name in _BIRDCLEF_FOLDERS):
        raise MlspError(
            f"{path} is laid out for BirdCLEF, which mlsp cannot read yet. To train on its audio, "
            "write a labels.csv with the columns file, labels and secondary_labels."
        )


def _read_audio_folder(path: Path, problems: Problems, rule: WindowRule) -> Dataset:
    audio, passed_over = find_audio(path)
    if passed_over:
        problems.warnings.append(passed_over)
    found = annotations.read_annotations(path, audio, problems)
    if found.unchecked:
        unchecked = (
            f"{path}: a model's own unchecked guesses are not labels, so "
            f"{counted(len(found.unchecked), 'table')} cannot be used: "
            f"{some((table.relative_to(path) for table in found.unchecked), 3)}. "
            f"{annotations.HOW_TO_CHECK}"
        )
        if not found.tables and not is_plainly_species(path, audio):
            raise MlspError(unchecked)
        problems.warnings.append(unchecked)
    if found.tables:
        window = rule.window or rule.default_window
        overlap = annotations.MIN_OVERLAP if rule.min_overlap is None else rule.min_overlap
        return annotations.windows_from_events(
            path, found, problems, window=window, min_overlap=overlap
        )
    if could_be_species(path, audio):
        return read_folders(path, audio, problems)
    parts = parts_of_a_data_set(path, audio)
    raise MlspError(
        f"{path} holds no labels that mlsp knows. It looks for labels.csv, {ESSENTIAL}/, "
        "*bag_labels.txt, Raven or Audacity tables beside audio, or a folder for each species."
        + (f" A folder named {some(parts)} is not a species." if parts else "")
    )


def _note_unknown(dataset: Dataset, problems: Problems) -> None:
    if gaps := [key for key in dataset.unsure if key not in dataset.labels.index]:
        problems.warnings.append(
            f"{dataset.path}: in {counted(len(gaps), 'recording')} some species are unknown, and "
            f"count neither as present nor as absent: {some(gaps, 3)}."
        )
    odd = [name for name in dataset.species if _SELDOM_A_SPECIES.fullmatch(name)]
    if odd and not dataset.species_names:
        problems.warnings.append(
            f"{dataset.path}: read as species, which may be wrong: {some(odd)}. For nothing "
            "present write noise, and for a doubt, unknown."
        )
    doubted = {name for labels in dataset.unsure.values() for name in labels.maybe}
    if never_sure := [name for name in doubted if not might_be(name, dataset.species)]:
        problems.warnings.append(
            f"{dataset.path}: never labelled for sure, so not species: {some(sorted(never_sure))}."
        )


def _check_counts(dataset: Dataset) -> None:
    if len(dataset.species) > limits.SPECIES:
        raise MlspError(
            f"{dataset.path} has {len(dataset.species):,} species, past the limit of "
            f"{limits.SPECIES:,}. Check the labels, or train a model for each group of species."
        )
    if (labelled := len({*dataset.labels.index, *dataset.unsure})) > limits.TRAINING_RECORDINGS:
        raise MlspError(
            f"{dataset.path} has {labelled:,} labelled recordings, past the limit of "
            f"{limits.TRAINING_RECORDINGS:,}. Train on a sample of them."
        )


def _check_audio(dataset: Dataset, problems: Problems) -> None:
    readable = []
    for item in dataset.items:
        with problems.collect():
            if item.clip and item.clip.seconds > limits.TRAINING_CLIP_SECONDS:
                raise MlspError(
                    f"{item.clip.path} lasts {item.clip.seconds:,.0f} s, past the limit of "
                    f"{limits.TRAINING_CLIP_SECONDS} s for one clip. Label windows in it with "
                    "start and end columns, or search it with mlsp scan."
                )
            readable.append(item)
    rate = analysis_rate([item for item in readable if item.id in dataset.labels.index]) or 0
    paths = dict.fromkeys(item.clip.path for item in readable if item.clip and item.clip.path)
    problems.warnings += fault_lines({path: probe(path) for path in paths})
    if low := [path for path in paths if probe(path).sample_rate < rate]:
        problems.warnings.append(
            f"Recorded below the {rate} Hz of the analysis, so without its top band: {some(low)}."
        )
