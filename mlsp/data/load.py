"""Recognising a data folder by what it holds."""

import logging
from pathlib import Path

from mlsp import limits
from mlsp.audio.decode import AUDIO_SUFFIXES, probe
from mlsp.data.annotations import MIN_OVERLAP, WINDOW_SECONDS, read_boxes, windows_from_boxes
from mlsp.data.bag_files import find_bag_file, read_bag_files
from mlsp.data.dataset import Dataset, analysis_rate
from mlsp.data.feature_tables import add_tables
from mlsp.data.folders import read_folders
from mlsp.data.kaggle import ESSENTIAL, read_contest
from mlsp.data.names import find_path, fold
from mlsp.data.plain import read_plain
from mlsp.data.problems import Problems
from mlsp.data.table import TABLE_SUFFIXES, find_table
from mlsp.errors import MlspError, some
from mlsp.files import PathLike, visible_files

log = logging.getLogger("mlsp")

Data = Dataset | PathLike
_NOT_SPECIES = {"audio", "train", "test", "recordings", "wav", "wavs", "clips", "src_wavs"}


def load_dataset(
    data: Data, *, window: float = WINDOW_SECONDS, min_overlap: float = MIN_OVERLAP
) -> Dataset:
    """Read a data folder in any layout, or a labels table and the folder around it.

    ``window`` (seconds) and ``min_overlap`` say how Raven and Audacity boxes become windows.
    """
    if isinstance(data, Dataset):
        return data
    problems = Problems()
    dataset = read_dataset(Path(data), problems, window=window, min_overlap=min_overlap)
    for warning in problems.warnings:
        log.warning("%s", warning)
    problems.raise_errors()
    assert dataset is not None
    return dataset


def read_dataset(
    path: Path, problems: Problems, *, window: float, min_overlap: float
) -> Dataset | None:
    """As much of the data set as can be read. Its faults go to ``problems``."""
    with problems.collect():
        dataset = _read_layout(path, problems, window, min_overlap)
        _check_counts(dataset)
        _check_audio(dataset, problems)
        return add_tables(dataset, problems)
    return None


def has_label_file(path: Path) -> bool:
    """Whether a folder is in the plain or the contest's layout."""
    names = (ESSENTIAL, f"mlsp_contest_dataset/{ESSENTIAL}")
    return bool(find_table(path, "labels", Problems())) or any(find_path(path, n) for n in names)


def _read_layout(path: Path, problems: Problems, window: float, min_overlap: float) -> Dataset:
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
    boxes, tables = read_boxes(path, problems)
    if tables:
        return windows_from_boxes(
            path, boxes, tables, problems, window=window, min_overlap=min_overlap
        )
    audio = visible_files(path, AUDIO_SUFFIXES)
    tops = {fold(file.relative_to(path).parts[0]) for file in audio if file.parent != path}
    if len(tops) > 1 and not tops & _NOT_SPECIES:
        return read_folders(path, audio, problems)
    raise MlspError(
        f"{path} holds no labels that mlsp knows. It looks for labels.csv, {ESSENTIAL}/, "
        "*bag_labels.txt, Raven or Audacity tables beside audio, or a folder for each species."
    )


def _check_counts(dataset: Dataset) -> None:
    if len(dataset.species) > limits.SPECIES:
        raise MlspError(
            f"{dataset.path} has {len(dataset.species):,} species, past the limit of "
            f"{limits.SPECIES:,}. Check the labels, or train a model for each group of species."
        )
    if len(dataset.labels) > limits.TRAINING_RECORDINGS:
        raise MlspError(
            f"{dataset.path} has {len(dataset.labels):,} labelled recordings, past the limit of "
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
    if cut := [path for path in paths if probe(path).truncated]:
        problems.warnings.append(
            f"Cut short of what the header promises, and read as far as it goes: {some(cut)}."
        )
    if low := [path for path in paths if probe(path).sample_rate < rate]:
        problems.warnings.append(
            f"Recorded below the {rate} Hz of the analysis, so without its top band: {some(low)}."
        )
