"""What 100 verdicts add to a model that is brought to new audio. Real labels stand in for them.

docs/benchmarks.md describes the two set-ups. The queue was chosen on seeds below ``FIRST_SEED``.
"""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import mlsp
from harness import header, real, row, scratch
from mlsp.data.dataset import Item
from mlsp.data.joining import joined
from mlsp.results.queues import Choice
from mlsp.scoring.metrics.average_precision import mean_average_precision
from new_places import scientific_names
from reviewer import judge

VERDICTS, FIRST_SEED = 100, 100
FEWEST_POSITIVES, BACKGROUNDS, BLOCK_WINDOWS = 5, 60, 4


class SetUp(NamedTuple):
    """Labels to start from, those of the audio that is reviewed, and those that score a model."""

    start: pd.DataFrame
    pool: pd.DataFrame
    test: pd.DataFrame


def one_example_each(data: dict[str, mlsp.Dataset], seed: int) -> SetUp:
    """One window of each species of soundscapes, and nips4b as all that it knows of backgrounds."""
    random, truth = np.random.default_rng(seed), data["soundscapes"].labels
    truth = truth[truth.columns[truth.sum() >= FEWEST_POSITIVES]]
    examples = sorted({random.choice(truth.index[truth[name]]) for name in truth})
    elsewhere = random.choice(data["nips4b"].labels.index, BACKGROUNDS, replace=False)
    start = pd.concat([truth.loc[examples], pd.DataFrame(False, elsewhere, truth.columns)])
    is_test = (np.arange(len(truth)) // BLOCK_WINDOWS + seed) % 2 == 0
    is_free = ~truth.index.isin(examples)
    return SetUp(start, truth[is_free & ~is_test], truth[is_free & is_test])


def from_focal_recordings(data: dict[str, mlsp.Dataset], seed: int) -> SetUp:
    """british's recordings of the species that nips4b has, brought to nips4b."""
    truth = data["nips4b"].labels.T.groupby(scientific_names("nips4b")).any().T
    focal = data["british"].labels.rename(columns=scientific_names("british"))
    shared = truth.columns.intersection(focal.columns)
    windows = data["soundscapes"].labels
    empty = pd.DataFrame(False, windows.index[~windows.any(axis=1)][::12], shared)
    start = pd.concat([focal[shared][focal[shared].any(axis=1)], empty])
    is_test = ((data["nips4b"].folds[truth.index].astype(int) + seed) % 5 < 2).to_numpy()
    return SetUp(start, truth[shared][~is_test], truth[shared][is_test])


def trial(set_up: SetUp, clips: dict[str, mlsp.Clip], seed: int, folder: Path) -> dict[str, float]:
    """The mAP on the test rows after each way of labelling the pool."""
    start, pool, test = set_up

    def dataset(labels: pd.DataFrame) -> mlsp.Dataset:
        groups = [str(clips[key].path) for key in labels.index]
        return mlsp.Dataset.from_clips(
            {key: clips[key] for key in labels.index}, labels, groups=groups
        )

    def scores(training: mlsp.Dataset, wanted: pd.DataFrame) -> pd.DataFrame:
        """What train's model would give, without the cross-validation for its thresholds."""
        hidden = [Item(f"hidden {key}", clips[key]) for key in wanted.index]
        items = [*training.items, *hidden]
        keys = pd.Index([item.id for item in items], name="id").to_frame()
        found = mlsp.submit(replace(training, items=items, keys=keys)).predictions
        return found[wanted.columns].set_axis(wanted.index)

    def tested(*further: mlsp.Dataset) -> float:
        found = scores(joined([dataset(start), *further]), test)
        return mean_average_precision(test.to_numpy(), found.to_numpy())

    rows = scores(dataset(start), pool).stack().rename_axis(["key", "species"])
    rows = rows.reset_index(name="score")
    rows["file"] = [clips[key].path for key in rows["key"]]
    rows["start"] = [clips[key].start for key in rows["key"]]
    rows["end"] = [clips[key].start + clips[key].seconds for key in rows["key"]]
    table = folder / "found.csv"
    rows.drop(columns="key").to_csv(table, index=False)

    def reviewed(choose: Choice | list[int], *, names_others: bool = False) -> float:
        def answer(at: int) -> tuple[bool, str]:
            present = pool.loc[rows["key"][at]]
            other = next(iter(present.index[present]), "") if names_others else ""
            return present[rows["species"][at]], other

        verdicts = folder / "verdicts.csv"
        verdicts.unlink(missing_ok=True)
        judge(table, verdicts, choose, answer)
        return tested(mlsp.load_dataset(verdicts))

    def at_random(among: pd.Index) -> list[int]:
        return np.random.default_rng(seed).choice(among, VERDICTS, replace=False).tolist()

    teach = Choice("teach", size=VERDICTS)
    return {
        "No verdicts": tested(),
        "100 at random": reviewed(at_random(rows.index)),
        "100 at random from the best tenth": reviewed(
            at_random(rows["score"].nlargest(len(rows) // 10).index)
        ),
        "100 from the teaching queue": reviewed(teach),
        "The same, naming another species where wrong": reviewed(teach, names_others=True),
        "Every species in every window": tested(dataset(pool)),
    }


def measure(
    make: Callable[[dict[str, mlsp.Dataset], int], SetUp], seeds: int, folder: Path
) -> pd.Series:
    """The mean mAP, and the share of the whole gain with its standard error."""
    data = {name: mlsp.load_dataset(real(name)) for name in ("nips4b", "british", "soundscapes")}
    clips = {item.id: item.clip for dataset in data.values() for item in dataset.items}
    numbers = range(FIRST_SEED, FIRST_SEED + seeds)
    trials = pd.DataFrame([trial(make(data, seed), clips, seed, folder) for seed in numbers])
    gains = trials.sub(trials.iloc[:, 0], axis=0)
    shares = gains / gains.iloc[:, -1].mean()
    return pd.Series(
        {
            way: f"{trials[way].mean():.3f} ({shares[way].mean():.2f} ± {shares[way].sem():.2f})"
            for way in trials
        }
    )


if __name__ == "__main__":
    logging.getLogger("mlsp").setLevel(logging.ERROR)
    with scratch() as temporary:
        columns = {
            "To `soundscapes`": measure(one_example_each, 60, temporary),
            "To `nips4b`": measure(from_focal_recordings, 5, temporary),
        }
    header("Labels added: mAP (share of the gain)", *columns)
    for way, cells in pd.DataFrame(columns).iterrows():
        row(way, *cells)
