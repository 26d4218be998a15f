"""Turning labelled data into a contest: a folder to hand out, and answers kept apart."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mlsp import limits
from mlsp.audio.decode import probe, write_audio
from mlsp.contest.folds import GroupBy, training_set
from mlsp.contest.leaderboard import PUBLIC_SHARE
from mlsp.data import kaggle
from mlsp.data.dataset import Dataset, Item
from mlsp.data.feature_tables import write_tables
from mlsp.data.keys import file_keys
from mlsp.data.load import Data, load_dataset
from mlsp.data.plain import write_plain
from mlsp.data.submission import PRIVATE, PUBLIC, standard_form, with_class_ids
from mlsp.data.supplemental import write_supplemental
from mlsp.data.writing import write_exact
from mlsp.errors import MlspError
from mlsp.files import PathLike, atomic, check_new_folder
from mlsp.parallel import parallel_map, workers
from mlsp.scoring.splits import stratify

TRAIN = "Train"
_FLAC_HOLDS = ("PCM_U8", "PCM_S8", "PCM_16", "PCM_24")


@dataclass(frozen=True, eq=False)
class Contest:
    """``assignments`` gives each recording's new id and part. It is for the host's eyes only."""

    folder: Path
    answers: Path
    assignments: pd.DataFrame


def split(
    data: Data,
    output: PathLike,
    *,
    answers: PathLike | None = None,
    train_share: float = 0.5,
    public_share: float = PUBLIC_SHARE,
    group_by: GroupBy = "group",
    seed: int = 0,
    jobs: int | None = None,
) -> Contest:
    """Split the labelled recordings: by default half train, and a third of the rest are public.

    Recordings are shuffled and renamed, and audio is written anew without its metadata. The answers
    go to ``OUTPUT-answers.csv`` unless ``answers`` says where.
    """
    folder = Path(output)
    key = Path(answers or folder.resolve().with_name(f"{folder.resolve().name}-answers.csv"))
    if not (0 < train_share < 1 and 0 < public_share < 1 and seed >= 0):
        raise MlspError("The shares must lie between 0 and 1, and the seed must be 0 or more.")
    if key.resolve().is_relative_to(folder.resolve()):
        raise MlspError(f"{key} is inside the folder to hand out. Keep the answers elsewhere.")
    if key.exists():
        raise MlspError(
            f"{key} exists, and may be another contest's. Choose another with --answers."
        )
    check_new_folder(folder)
    dataset = load_dataset(data)
    items, labels, groups = training_set(dataset, group_by)
    groups = _joined_with_copies(items, groups)
    parts = _parts(labels.to_numpy(), groups, train_share, public_share, seed)
    order = np.random.default_rng(seed).permutation(len(items))
    items, labels, groups, parts = (
        [items[i] for i in order],
        labels.iloc[order],
        groups[order],
        parts[order],
    )
    handout = _renamed(dataset, items, labels, groups, parts == TRAIN)
    ids = handout.keys.index
    with workers(jobs), atomic(key) as partial_key, atomic(folder) as partial:
        _write_handout(handout, partial)
        write_answers(
            handout, labels.set_axis(ids)[parts != TRAIN], parts[parts != TRAIN], partial_key
        )
        write_sample(handout, partial)
    return Contest(folder, key, pd.DataFrame({"original": labels.index, "id": ids, "part": parts}))


def write_answers(dataset: Dataset, truth: pd.DataFrame, usage: np.ndarray, path: Path) -> None:
    """Write a perfect submission, with each recording's ``Usage``."""
    form = standard_form(dataset, list(truth.index))
    table = form.fill(with_class_ids(dataset, truth.astype(int), form))
    write_exact(table.assign(Usage=usage[truth.index.get_indexer(pd.Index(form.recordings))]), path)


def write_sample(dataset: Dataset, folder: Path) -> None:
    """Write ``sample_submission.csv``, all zeros."""
    ids = [item.id for item in dataset.hidden]
    form = standard_form(dataset, ids)
    zeros = with_class_ids(dataset, pd.DataFrame(0, ids, dataset.species), form)
    write_exact(form.fill(zeros), folder / "sample_submission.csv")


def _joined_with_copies(items: Sequence[Item], groups: np.ndarray | None) -> np.ndarray:
    """Groups that also join identical audio, as a copy would give its twin's labels away."""
    count = len(items)
    contents = pd.Index([item.clip.identity() if item.clip else item.id for item in items])
    links = np.append(
        np.arange(count) if groups is None else groups, count + contents.factorize()[0]
    )
    edges = (np.tile(np.arange(count), 2), count + links)
    graph = coo_array((np.ones(2 * count), edges), shape=(3 * count, 3 * count))
    components: np.ndarray = connected_components(graph, directed=False)[1][:count]
    return components


def _parts(
    labels: np.ndarray, groups: np.ndarray, train: float, public: float, seed: int
) -> np.ndarray:
    test = stratify(labels, [train, 1 - train], groups=groups, seed=seed) == 1
    test_groups = groups[test] if len(np.unique(groups[test])) > 1 else None
    private = stratify(labels[test], [public, 1 - public], groups=test_groups, seed=seed)
    parts = np.full(len(labels), TRAIN, object)
    parts[test] = np.where(private, PRIVATE, PUBLIC)
    return parts


def _renamed(
    dataset: Dataset, items: list[Item], labels: pd.DataFrame, groups: np.ndarray, train: np.ndarray
) -> Dataset:
    numbers = [str(number) for number in range(len(items))]
    fits_ids = dataset.class_ids is not None and max(dataset.class_ids) < limits.CONTEST_SPECIES
    keys = pd.DataFrame({"id": numbers}, pd.Index(numbers, name="id"))
    if "audio" in dataset.holds() and not fits_ids:
        suffix = _audio_suffix(items)
        keys = file_keys([f"audio/clip{n.zfill(5)}{suffix}" for n in numbers]).frame
    renamed = [
        replace(item if known else item.without_annotations(), id=key)
        for item, key, known in zip(items, keys.index, train, strict=True)
    ]
    grouped = pd.Series(pd.factorize(groups[train])[0], keys.index[train]).astype(str)
    return replace(
        dataset,
        items=renamed,
        labels=labels.set_axis(keys.index)[train],
        keys=keys,
        class_ids=dataset.class_ids if fits_ids else None,
        folds=None,
        groups=None if grouped.is_unique else grouped,
    )


def _audio_suffix(items: list[Item]) -> str:
    """One format for all, so that it says nothing of where a recording came from."""
    infos = [probe(item.clip.path) for item in items if item.clip and item.clip.path]
    lossless = all(info.subtype in _FLAC_HOLDS and info.channels == 1 for info in infos)
    return ".flac" if lossless else ".wav"


def _write_handout(handout: Dataset, folder: Path) -> None:
    items, numbers = handout.items, [str(number) for number in range(len(handout.items))]
    bags = [item.bag for item in items if item.bag]
    if handout.class_ids:
        kaggle.write_contest(handout, folder)
        suffix = _audio_suffix(items)
        names = [f"{kaggle.AUDIO}/{kaggle.plain_stem(item)}{suffix}" for item in items]
    else:
        write_plain(handout, folder, {"rec_id": numbers} if bags and "file" in handout.keys else {})
        names = [item.id for item in items]
    write_tables(handout, folder)
    if bags:
        write_supplemental(folder, numbers, bags, None)

    def write_recording(row: int) -> None:
        clip, mask, path = items[row].clip, items[row].mask, folder / names[row]
        if clip:
            subtype = "PCM_24" if path.suffix == ".flac" else "FLOAT"
            write_audio(path, clip.raw(), clip.native_rate, subtype)
        if mask:
            examples = folder / (kaggle.EXAMPLES if handout.class_ids else "masks")
            examples.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(mask.path, examples / (path.stem + mask.path.suffix))

    parallel_map(write_recording, range(len(items)), "Writing audio")
