"""Recognising a data folder by what it holds."""

import contextlib
import logging
import math
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from mlsp._plumbing import limits
from mlsp._plumbing.errors import MlspError, counted, some
from mlsp._plumbing.files import PathLike, path_text
from mlsp._plumbing.parallel import parallel_map
from mlsp._plumbing.plugin_files import blaming, load_plugin_files
from mlsp.audio.clip import Clip
from mlsp.audio.decode import probe
from mlsp.audio.info import fault_lines
from mlsp.data.dataset import Dataset, Item, analysis_rate, label_frame
from mlsp.data.feature_tables import add_tables
from mlsp.data.keys import file_keys
from mlsp.data.label_set import might_be
from mlsp.data.layouts.annotated import SHORTEST_WINDOW_SECONDS
from mlsp.data.layouts.base import DataFolder, Layout, WindowRule
from mlsp.data.layouts.folders import parts_of_a_data_set, top_folders
from mlsp.data.layouts.kaggle import Contest2013
from mlsp.data.layouts.plain import Plain
from mlsp.data.problems import Problems
from mlsp.data.table import TABLE_SUFFIXES

log = logging.getLogger("mlsp")

Data = Dataset | PathLike
_SPREADSHEETS = (".csv", ".tsv", ".xlsx")
_SELDOM_A_SPECIES = re.compile(
    r"none|null|nan|n/?a|misc|rejected|raw|processed|.* spp?\.?|-.*", re.IGNORECASE
)


def load_dataset(
    data: Data,
    *,
    window: float | None = None,
    min_overlap: float | None = None,
    layout: str | None = None,
    plugins: Iterable[PathLike] = (),
) -> Dataset:
    """Read a data folder in any layout. Every function that takes data takes the result too.

    Parameters
    ----------
    data : path or Dataset
        A folder, or a table of labels and so the folder around it. A Dataset is returned as it is.
    window : float, optional
        For audio with annotation files, the seconds in each window. By default, 5.
    min_overlap : float, optional
        The share of an annotated box, or of a shorter window, that must overlap for the window to
        get its label. By default, 0.5.
    layout : str, optional
        The name of a layout, in place of the one that the folder looks like.
    plugins : paths
        Python files that define other layouts or annotation formats.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> dataset = mlsp.load_dataset(mlsp.make_demo_data("demo", recordings=16))
    >>> dataset.layout, dataset.labels.shape, len(dataset.hidden)
    ('contest', (8, 19), 8)
    """
    load_plugin_files(plugins)
    return load_with_rule(data, WindowRule(window, min_overlap), layout)


def load_with_rule(data: Data, rule: WindowRule, layout: str | None = None) -> Dataset:
    """``load_dataset``, for a caller with a default window of its own."""
    if isinstance(data, Dataset):
        return data
    return _loaded(DataFolder(Path(data), Problems(), rule), layout)


def load_to_predict(data: Data, layout: str | None = None) -> Dataset:
    """As little as a saved model needs. In a folder with no labels, all the audio is hidden."""
    if isinstance(data, Dataset):
        return data
    folder = DataFolder(Path(data), Problems(), WindowRule(), is_for_predicting=True)
    if layout or not folder.path.is_dir() or _recognised(folder) or not folder.audio:
        return _loaded(folder, layout)
    return all_labelled_as(folder, None)


def folder_without_labels(data: Data) -> DataFolder | None:
    """The folder, if it has audio and is in no layout."""
    if isinstance(data, Dataset):
        return None
    folder = DataFolder(Path(data), Problems(), WindowRule())
    return folder if folder.path.is_dir() and folder.audio and not _recognised(folder) else None


def all_labelled_as(folder: DataFolder, species: list[str] | None) -> Dataset:
    """Every recording in a folder, with the same labels, or with None, hidden."""
    keys = file_keys([path_text(path.relative_to(folder.path)) for path in folder.audio])
    items = [Item(key, Clip(path)) for key, path in zip(keys.ids, folder.audio, strict=True)]
    labels = label_frame(keys.ids, [species] * len(items), species or [])
    return Dataset(folder.path, Plain.name, items, labels, keys.frame)


def _loaded(folder: DataFolder, layout: str | None) -> Dataset:
    dataset = read_dataset(folder, layout)
    folder.problems.report()
    assert dataset is not None
    return dataset


def read_dataset(folder: DataFolder, layout: str | None) -> Dataset | None:
    """As much of the data set as can be read. Its faults go to the folder's problems."""
    path, problems, rule = folder.path, folder.problems, folder.rule
    with problems.collect():
        _check_rule(rule)
        dataset = _read_layout(folder, layout)
        if dataset.events is None and (rule.window, rule.min_overlap) != (None, None):
            problems.warnings.append(
                f"{path}: window and min_overlap do nothing here, as they only cut audio that has "
                "Raven or Audacity files."
            )
        _check_counts(dataset)
        if not (dataset.soundscapes or dataset.is_of_verdicts):  # In those, unknowns are the rule.
            _note_unknown(dataset, problems)
        _note_copies_of_hidden(dataset, problems)
        _check_audio(dataset, problems)
        return add_tables(dataset, problems)
    return None


def check_limits(dataset: Dataset) -> None:
    """Refuse a data set that was made in memory as its folder would be refused."""
    problems = Problems()
    _check_counts(dataset)
    _check_audio(dataset, problems)
    problems.raise_errors()


def has_label_file(path: Path) -> bool:
    """Whether a folder is in the plain or the contest's layout."""
    folder = DataFolder(path, Problems(), WindowRule())
    return path.is_dir() and (Plain().detect(folder) or Contest2013().detect(folder))


def _check_rule(rule: WindowRule) -> None:
    shortest, longest = SHORTEST_WINDOW_SECONDS, limits.TRAINING_CLIP_SECONDS
    if rule.window is not None and not shortest <= rule.window <= longest:
        raise MlspError(f"window must be from {shortest} to {longest} seconds, not {rule.window}.")
    if rule.min_overlap is not None and not 0 <= rule.min_overlap <= 1:
        raise MlspError(f"min_overlap must be from 0 to 1, not {rule.min_overlap}.")


def layout_of(dataset: Dataset) -> Layout:
    """The layout that a data set was read in."""
    return Layout.build(dataset.layout)


def _read_layout(folder: DataFolder, name: str | None) -> Dataset:
    path = folder.path
    if not (path.is_dir() or (path.is_file() and path.suffix.lower() in TABLE_SUFFIXES)):
        raise MlspError(f"{path} is not a folder." if path.exists() else f"{path} does not exist.")
    layout = Layout.build(name) if name else _detected(folder)
    with blaming(layout, path):
        dataset = layout.read(folder)
    if not isinstance(dataset, Dataset):
        raise MlspError(f"The layout {layout.name!r} must read a Dataset.")
    # One that was made in memory does not know where it came from.
    return dataset if layout.is_own_code() else replace(dataset, layout=layout.name, path=path)


def _recognised(folder: DataFolder) -> Layout | None:
    for layout in (kind() for kind in _in_order()):
        with blaming(layout, folder.path):
            if layout.detect(folder):
                return layout
    return None


def _in_order() -> list[type[Layout]]:
    return sorted(Layout.registered().values(), key=lambda kind: kind.order)


def _detected(folder: DataFolder) -> Layout:
    if found := Plain() if folder.path.is_file() else _recognised(folder):
        return found
    *signs, last_sign = (kind.sign for kind in _in_order() if kind.sign)
    parts = parts_of_a_data_set(folder.path, folder.audio)
    hint = f" A folder named {some(parts)} is not a species." if parts else ""
    if len(top_folders(folder.path, folder.audio)) == 1 and not parts:
        hint = " For one species, put a folder named background beside its own."
    if tables := sorted(p.name for p in folder.path.iterdir() if p.suffix.lower() in _SPREADSHEETS):
        hint += f" If the labels are in {some(tables, 3)}, name that file in place of the folder."
    raise MlspError(
        f"{folder.path} holds no labels that mlsp knows. It looks for {', '.join(signs)}, or "
        f"{last_sign}.{hint}"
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
            "present write background, and for a doubt, unknown."
        )
    doubted = {name for labels in dataset.unsure.values() for name in labels.maybe}
    if never_sure := [name for name in doubted if not might_be(name, dataset.species)]:
        problems.warnings.append(
            f"{dataset.path}: never labelled for sure, so not species: {some(sorted(never_sure))}."
        )


def _note_copies_of_hidden(dataset: Dataset, problems: Problems) -> None:
    if not dataset.copy_of:
        return
    labelled = {dataset.original_of(key) for key in (*dataset.labels.index, *dataset.unsure)}
    if shown := [item.id for item in dataset.hidden if dataset.original_of(item.id) in labelled]:
        problems.warnings.append(
            f"{dataset.path}: these hidden recordings have labelled copies, which a submission "
            f"learns from: {some(shown, 3)}. Unless those labels are guesses, hide the copies too."
        )


def _check_counts(dataset: Dataset) -> None:
    if len(dataset.species) > limits.SPECIES:
        raise MlspError(
            f"{dataset.path} has {len(dataset.species):,} species, past the limit of "
            f"{limits.SPECIES:,}. Check the labels, or train a model for each group of species."
        )
    most = limits.FOCAL_RECORDINGS if dataset.soundscapes else limits.TRAINING_RECORDINGS
    if (labelled := len({*dataset.labels.index, *dataset.unsure})) > most:
        raise MlspError(
            f"{dataset.path} has {labelled:,} labelled recordings, past the limit of "
            f"{most:,}. Train on a sample of them."
        )


def _open_early(item: Item) -> None:
    with contextlib.suppress(MlspError):  # It is reported later, in order.
        if item.clip:
            item.clip.info()


def _check_audio(dataset: Dataset, problems: Problems) -> None:
    readable = []
    longest = math.inf if dataset.soundscapes else limits.TRAINING_CLIP_SECONDS
    if dataset.soundscapes:  # It has tens of thousands of files, often on a slow disk.
        parallel_map(_open_early, dataset.items, "Opening audio")
    for item in dataset.items:
        with problems.collect():
            if item.clip and item.clip.seconds > longest:
                raise MlspError(
                    f"{item.clip.path or item.id} lasts {item.clip.seconds:,.0f} s, past the "
                    f"limit of {limits.TRAINING_CLIP_SECONDS} s for one clip. Label windows in it "
                    "with start and end columns, or search it with mlsp scan."
                )
            readable.append(item)
    rate = analysis_rate([item for item in readable if item.id in dataset.labels.index]) or 0
    paths = dict.fromkeys(item.clip.path for item in readable if item.clip and item.clip.path)
    problems.warnings += fault_lines({path: probe(path) for path in paths})
    if low := [path for path in paths if probe(path).sample_rate < rate]:
        problems.warnings.append(
            f"Recorded below the {rate} Hz of the analysis, so without its top band: {some(low)}."
        )
