"""Labelling each segment of a data set of bags, and scoring that against people's labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlsp._plumbing.choices import GroupBy
from mlsp._plumbing.display import Shown
from mlsp._plumbing.errors import MlspError, counted
from mlsp._plumbing.files import PathLike
from mlsp._plumbing.parallel import parallel_map, workers
from mlsp.data.dataset import UNLABELLED_INSTANCE, Bag, Dataset, Item
from mlsp.data.load import Data, load_dataset
from mlsp.data.outputs import INSTANCES, check_outputs, write_table
from mlsp.evaluation.folds import assign_folds, training_set
from mlsp.models.segment_species import SegmentEstimates, segment_estimates
from mlsp.plugin.training import Training
from mlsp.scoring.splits import held_out

_BOX = ["min_x", "max_x", "min_y", "max_y"]


@dataclass(frozen=True, eq=False, repr=False)
class InstanceLabels(Shown):
    """``table`` has a row for each segment. ``scores`` is empty unless people labelled some."""

    table: pd.DataFrame
    scores: dict[str, float]

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        scores = [pd.DataFrame([self.scores])] if self.scores else []
        return f"{counted(len(self.table), 'segment')}.", [*scores, self.table]


def label_instances(
    data: Data,
    output: PathLike | None = None,
    *,
    folds: int | None = None,
    group_by: GroupBy = "group",
    force: bool = False,
    seed: int = 0,
    jobs: int | None = None,
) -> InstanceLabels:
    """Say which species each segment of each bag is, learning from the bags' labels alone.

    Parameters
    ----------
    data : path or Dataset
        Stored bags: those of the 2012 paper or the 2013 contest, or what ``make_bags`` wrote.
    output : path, optional
        Where to write the table.
    folds : int, optional
        How many folds to hold out. By default, the data's own, or else 5.
    group_by : {"group", "site", "file", "none"}
        What must stay on one side of a split.
    force : bool
        Replace a file that mlsp did not write. Audio and labels are never replaced.
    seed : int
        For anything random.
    jobs : int, optional
        How many threads to use. By default, one for each core. The result is the same.

    Returns
    -------
    InstanceLabels
        ``table`` has each segment's bag as ``id``, its number, any box, and its ``species`` and
        ``score``: one of its bag's labels, or in a hidden bag, any. ``held_out_species`` and
        ``held_out_score`` come from folds that never saw its bag. If people labelled segments,
        ``scores`` has the ``accuracy`` and ``held_out_accuracy`` on those.

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> _ = mlsp.make_bags(data, "bags", segmenter="median-clipping")
    >>> list(mlsp.label_instances("bags", folds=2).table.columns[6:])
    ['species', 'score', 'held_out_species', 'held_out_score']
    """
    dataset = load_dataset(data)
    if "bags" not in dataset.holds():
        raise MlspError(
            f"{dataset.path} has no stored bags. Make them with mlsp bags, or for the calls in "
            "audio, use mlsp scan --events."
        )
    check_outputs({INSTANCES: output}, dataset.files(), force=force)
    training, hidden = training_set(dataset, group_by), dataset.hidden
    helds = list(held_out(assign_folds(dataset, training, folds, group_by, seed)))
    fits = [
        (training, hidden),
        *((training.without(h), training.scored.take(h).items) for h in helds),
    ]
    if not all(any(len(_bag(item).instances) for item in rows.items) for rows, _ in fits):
        raise MlspError(f"{dataset.path}: too few labelled bags have any segment.")
    with workers(jobs):
        whole, *by_fold = parallel_map(lambda fit: _estimates(*fit, seed), fits, "Labelling")
    species = np.array(dataset.species, object)
    possible = np.repeat(
        training.possible(), [len(_bag(i).instances) for i in training.items], axis=0
    )
    labelled = _choices(training.items, whole.labelled, species, possible)
    chosen = pd.concat([labelled, _choices(hidden, whole.others, species)])
    unseen = pd.concat(
        _choices(items, each.others, species)
        for (_, items), each in zip(fits[1:], by_fold, strict=True)
    )
    table = _segments(dataset).join(chosen).join(unseen.add_prefix("held_out_")).reset_index()
    if output is not None:
        write_table(INSTANCES, table, output, force=force)
    return InstanceLabels(table, _accuracies(dataset, table))


def _bag(item: Item) -> Bag:
    assert item.bag is not None
    return item.bag


def _estimates(training: Training, others: Sequence[Item], seed: int) -> SegmentEstimates:
    bags, other_bags = (
        [_bag(item).instances for item in items] for items in (training.items, others)
    )
    return segment_estimates(
        bags, training.labels.to_numpy(), training.possible(), other_bags, seed
    )


def _index(items: Sequence[Item]) -> pd.MultiIndex:
    pairs = [(item.id, number) for item in items for number in range(len(_bag(item).instances))]
    return pd.MultiIndex.from_tuples(pairs, names=["id", "segment"])


def _choices(
    items: Sequence[Item],
    estimates: np.ndarray,
    species: np.ndarray,
    possible: np.ndarray | None = None,
) -> pd.DataFrame:
    """The likeliest species. Its score is its share among them, and no species."""
    allowed = np.ones(estimates.shape, bool)
    if possible is not None:
        allowed[:, :-1] = possible
    names = species[np.where(allowed, estimates, -np.inf)[:, :-1].argmax(axis=1)]
    likeness = np.maximum(estimates, 0) * allowed
    shares = likeness[:, :-1] / (likeness.sum(axis=1, keepdims=True) + 1e-9)
    names[~allowed[:, :-1].any(axis=1)] = None
    return pd.DataFrame({"species": names, "score": shares.max(axis=1)}, _index(items))


def _segments(dataset: Dataset) -> pd.DataFrame:
    boxes = [bag.boxes for bag in map(_bag, dataset.items) if bag.boxes is not None]
    if len(boxes) < len(dataset.items):
        return pd.DataFrame(index=_index(dataset.items))
    return pd.DataFrame(np.vstack(boxes), _index(dataset.items), _BOX)


def _accuracies(dataset: Dataset, table: pd.DataFrame) -> dict[str, float]:
    numbers = np.concatenate(
        [
            np.full(len(bag.instances), UNLABELLED_INSTANCE) if bag.species is None else bag.species
            for bag in map(_bag, dataset.items)
        ]
    )
    is_scored = (numbers != UNLABELLED_INSTANCE) & table["held_out_species"].notna().to_numpy()
    if not is_scored.any():
        return {}
    truth, scored = np.array(dataset.species, object)[numbers[is_scored]], table[is_scored]
    return {
        "accuracy": float((scored["species"] == truth).mean()),
        "held_out_accuracy": float((scored["held_out_species"] == truth).mean()),
    }
