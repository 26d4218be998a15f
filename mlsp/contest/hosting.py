"""Turning labelled data into a contest: a folder to hand out, and answers kept apart."""

import json
import logging
import secrets
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from mlsp._plumbing import cache, limits
from mlsp._plumbing.choices import GroupBy
from mlsp._plumbing.display import Shown
from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.files import PathLike, atomic, check_new_folder, record_path
from mlsp._plumbing.parallel import parallel_map, workers
from mlsp.audio.decode import write_audio
from mlsp.audio.likeness import copy_groups
from mlsp.contest import clues
from mlsp.contest.leaderboard import PUBLIC_SHARE
from mlsp.data.dataset import Dataset, Item
from mlsp.data.feature_tables import write_tables
from mlsp.data.forms import standard_form, with_class_ids
from mlsp.data.keys import file_keys
from mlsp.data.layouts import kaggle
from mlsp.data.layouts.annotated import Annotated
from mlsp.data.layouts.folders import SpeciesFolders
from mlsp.data.layouts.plain import write_plain
from mlsp.data.load import Data, load_dataset
from mlsp.data.outputs import ANSWERS, FOLDER, check_suffix
from mlsp.data.submission import PRIVATE, PUBLIC
from mlsp.data.supplemental import write_segment_labels, write_supplemental
from mlsp.data.writing import open_table, write_exact
from mlsp.evaluation.folds import training_set
from mlsp.plugin.training import Training
from mlsp.scoring.splits import joined_groups, stratify

log = logging.getLogger("mlsp")

TRAIN = "Train"
_SEED_BITS = 128
_READ_WHOLE = (SpeciesFolders.name, Annotated.name)  # These take in all the audio below a folder.
_INSTRUCTIONS = """\
# The task

Say which species are in each recording whose labels are hidden. In `labels.csv` or
`rec_labels_test_hidden.txt` those have `?`, and a recording with no label has none of the species.

Hand in a copy of `sample_submission.csv` with a score from 0 to 1 in place of each 0: the higher,
the likelier. Unless your host names another metric, entries are ranked by the AUC of all the scores
together. Some of the recordings decide a public ranking, and the rest decide the final one.

With mlsp, from the folder above this one:

```sh
mlsp cv THIS-FOLDER
mlsp submit THIS-FOLDER -o my-name.csv
```
"""


@dataclass(frozen=True, eq=False, repr=False)
class Contest(Shown):
    """``assignments`` gives each recording's new id and part, and ``record`` holds that and the
    ``seed``. They are for the host's eyes only."""

    folder: Path
    answers: Path
    assignments: pd.DataFrame
    seed: int
    record: Path

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        """Only counts, as a notebook may be shared with those who enter."""
        sizes = self.assignments["part"].value_counts().to_frame("recordings")
        return f"Hand out {self.folder}. Keep {self.answers} and {self.record} to yourself.", [
            sizes
        ]


def split(
    data: Data,
    output: PathLike,
    *,
    answers: PathLike | None = None,
    train_share: float = 0.5,
    public_share: float = PUBLIC_SHARE,
    group_by: GroupBy = "group",
    seed: int | None = None,
    jobs: int | None = None,
) -> Contest:
    """Turn labelled data into a contest: a folder to hand out, and answers to keep.

    Recordings are shuffled and renamed, and audio is written anew without its metadata.

    Parameters
    ----------
    data : path or Dataset
        A data folder in any layout.
    output : path
        A new folder to hand out.
    answers : path, optional
        Where to write the answers. By default, ``OUTPUT-answers.csv``.
    train_share, public_share : float
        The share of recordings that keep their labels, and the public share of the rest.
    group_by : {"group", "site", "file", "none"}
        What must stay on one side of a split.
    seed : int, optional
        By default, a new secret, which is saved beside the answers.
    jobs : int, optional
        How many threads to use. By default, one for each core. The result is the same.

    Returns
    -------
    Contest
        The paths of its ``folder``, ``answers`` and ``record``, the ``seed``, and ``assignments``
        with each recording's new id and part.

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> sorted(set(mlsp.split(data, "handout").assignments["part"]))
    ['Private', 'Public', 'Train']
    """
    folder = Path(output)
    key = Path(answers or folder.resolve().with_name(f"{folder.resolve().name}-answers.csv"))
    seed = secrets.randbits(_SEED_BITS) if seed is None else seed
    if not (0 < train_share < 1 and 0 < public_share < 1 and seed >= 0):
        raise MlspError("The shares must lie between 0 and 1, and the seed must be 0 or more.")
    if key.resolve().is_relative_to(folder.resolve()):
        raise MlspError(f"{key} is inside the folder to hand out. Keep the answers elsewhere.")
    for secret in (key, record_path(key)):
        if secret.exists():
            raise MlspError(
                f"{secret} exists, and may be another contest's. Choose another with --answers."
            )
    check_suffix(ANSWERS, key)
    check_suffix(FOLDER, folder)
    check_new_folder(folder)
    dataset = _without_unknown(load_dataset(data))
    if dataset.layout in _READ_WHOLE and folder.resolve().is_relative_to(dataset.path.resolve()):
        raise MlspError(
            f"{folder} is inside {dataset.path}, and would be read as part of it from then on. "
            "Put it elsewhere."
        )
    with workers(jobs):
        training = Training.of(dataset)
        items, labels = training.items, training.labels
        own_groups = _own_groups(training, group_by)
        asked = training_set(dataset, group_by).groups
        groups = own_groups if asked is None else joined_groups(own_groups, asked)
        if not groups.any():
            raise MlspError(
                f"{dataset.path}: its groups, sites and copies tie all the recordings together, "
                "so none can be held out. Choose another --group-by."
            )
        # Mixed with what only the host has, so that a seed such as 0 cannot be guessed either.
        hidden_seed = int(cache.digest(seed, list(labels.index), labels.to_numpy()), 16)
        parts = _parts(labels.to_numpy(), groups, train_share, public_share, hidden_seed)
        order = np.random.default_rng([hidden_seed, 1]).permutation(len(items))
        items = clues.without_telling_columns(items, labels)  # It needs the original order.
        items, labels, parts = [items[row] for row in order], labels.iloc[order], parts[order]
        is_training = parts == TRAIN
        items = clues.with_discreet_sites(items, labels, dataset)
        clues.warn_of_other_clues(items, labels, is_training)
        _warn_of_lopsided_species(labels, is_training)
        form = clues.AudioForm.for_items(items)
        handout = _renamed(dataset, items, labels, own_groups[order], is_training, form.suffix)
        ids = handout.keys.index
        assignments = pd.DataFrame({"original": labels.index, "id": ids, "part": parts})
        recordings = assignments.assign(site=[item.site or "" for item in items])
        record = {"seed": seed, "recordings": recordings.to_dict("records")}
        truth = labels.set_axis(ids)[~is_training]
        with (
            atomic(key) as partial_key,
            atomic(record_path(key)) as partial_record,
            atomic(folder) as partial,
        ):
            _write_handout(handout, partial, form)
            write_sample(handout, partial)
            (partial / "README.md").write_text(_INSTRUCTIONS, encoding="utf-8")
            with open_table(partial_key, key) as table:
                table.exact(answer_table(handout, truth, parts[~is_training]))
            partial_record.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
    return Contest(folder, key, assignments, seed, record_path(key))


def answer_table(dataset: Dataset, truth: pd.DataFrame, usage: np.ndarray) -> pd.DataFrame:
    """A perfect submission, with each recording's ``Usage``."""
    form = standard_form(dataset, list(truth.index))
    table = form.fill(with_class_ids(dataset, truth.astype(int), form))
    return table.assign(Usage=usage[truth.index.get_indexer(pd.Index(form.recordings))])


def write_sample(dataset: Dataset, folder: Path) -> None:
    """Write ``sample_submission.csv``, all zeros."""
    ids = [item.id for item in dataset.hidden]
    form = standard_form(dataset, ids)
    zeros = with_class_ids(dataset, pd.DataFrame(0, ids, dataset.species), form)
    write_exact(form.fill(zeros), folder / "sample_submission.csv")


def _without_unknown(dataset: Dataset) -> Dataset:
    if gaps := len(dataset.unsure.keys() - set(dataset.labels.index)):
        log.warning("%d recordings with unknown labels are left out of the contest.", gaps)
    labels = dataset.labels.drop(list(dataset.training_only), errors="ignore")
    if left_out := len(dataset.labels) - len(labels):
        log.warning("%d recordings that are for training only are left out too.", left_out)
    clips = {item.id: item.clip for item in dataset.items_of(labels.index) if item.clip}
    if long := [key for key, clip in clips.items() if clip.seconds > limits.TRAINING_CLIP_SECONDS]:
        log.warning("%d recordings that are too long for one clip are left out.", len(long))
        labels = labels.drop(long)
    if not len(labels):
        raise MlspError(f"{dataset.path} has no wholly labelled recordings.")
    return replace(dataset, labels=labels, unsure={}, sample_weight=None, training_only=frozenset())


def _warn_of_lopsided_species(labels: pd.DataFrame, is_training: np.ndarray) -> None:
    is_taught, is_tested = (labels[rows].any() for rows in (is_training, ~is_training))
    for is_lacking, part in (
        (is_tested & ~is_taught, "training"),
        (is_taught & ~is_tested, "test"),
    ):
        if is_lacking.any():
            log.warning(
                "No %s recording holds: %s. Mend a mistyped name, or add clips, and split again.",
                part,
                some(labels.columns[is_lacking]),
            )


def _own_groups(training: Training, group_by: GroupBy) -> np.ndarray:
    """The data's groups, joined where they share audio: a copy would betray its twin's labels."""
    contents = copy_groups([item.clip for item in training.items])
    groups = training.families if group_by == "none" else training.units()
    return joined_groups(contents) if groups is None else joined_groups(contents, groups)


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
    dataset: Dataset,
    items: list[Item],
    labels: pd.DataFrame,
    groups: np.ndarray,
    train: np.ndarray,
    suffix: str,
) -> Dataset:
    numbers = [str(number) for number in range(len(items))]
    fits_ids = dataset.class_ids is not None and max(dataset.class_ids) < limits.CONTEST_SPECIES
    keys = pd.DataFrame({"id": numbers}, pd.Index(numbers, name="id"))
    if "audio" in dataset.holds() and not fits_ids:
        keys = file_keys([f"audio/clip{n.zfill(5)}{suffix}" for n in numbers]).frame
    renamed = [
        replace(item if known else item.without_annotations(), id=key, position=None, month=None)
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
        events=None,
        copy_of={},
        soundscapes=None,
    )


def _write_handout(handout: Dataset, folder: Path, form: clues.AudioForm) -> None:
    items, numbers = handout.items, [str(number) for number in range(len(handout.items))]
    bags = [item.bag for item in items if item.bag]
    if handout.class_ids:
        kaggle.write_contest(handout, folder)
        names = [f"{kaggle.AUDIO}/{kaggle.plain_stem(item)}{form.suffix}" for item in items]
    else:
        write_plain(handout, folder, {"rec_id": numbers} if bags and "file" in handout.keys else {})
        names = [item.id for item in items]
    write_tables(handout, folder)
    if bags:
        write_supplemental(folder, numbers, bags, None)
        write_segment_labels(folder, numbers, bags, handout.species)

    def write_recording(row: int) -> None:
        clip, mask, path = items[row].clip, items[row].mask, folder / names[row]
        if clip:
            write_audio(path, form.samples(clip), form.sample_rate, form.subtype)
        if mask:
            examples = folder / (kaggle.EXAMPLES if handout.class_ids else "masks")
            examples.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(mask.path, examples / (path.stem + mask.path.suffix))

    parallel_map(write_recording, range(len(items)), "Writing audio")
