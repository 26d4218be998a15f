"""Ten nips4b classes are left out of training. How many get a group of mostly their own clips?"""

import numpy as np
import pandas as pd

import mlsp
from harness import header, real, row, scratch

LEFT_OUT, DRAWS, FEWEST_CLIPS = 10, 5, 7


def trained(labels: pd.DataFrame) -> mlsp.TrainedModel:
    """``labels`` are indexed by file."""
    return mlsp.train(mlsp.Dataset.from_clips(list(labels.index), labels.loc[:, labels.any()]))


def with_a_group(labels: pd.DataFrame, model: mlsp.TrainedModel | None) -> int:
    """How many of the classes are in more than half of the clips of one of the first 30 groups."""
    sounds = mlsp.discover(list(labels.index), model=model, top=30).sounds
    shares = [labels.loc[own["file"].unique()].mean() for _, own in sounds.groupby("species")]
    return int((pd.DataFrame(shares) > 0.5).any().sum())


def main() -> None:
    data = mlsp.load_dataset(real("nips4b"))
    labels = data.labels.rename(index=lambda key: (data.path / key).as_posix())
    counts, random = labels.sum(), np.random.default_rng(2012)
    choices = {"The ten commonest": counts.nlargest(LEFT_OUT).index}
    for draw in range(1, DRAWS + 1):
        drawn = counts[counts >= FEWEST_CLIPS].sample(LEFT_OUT, random_state=random)
        choices[f"Draw {draw}"] = drawn.index
    header("Left out", "In all labelled clips", "In clips never trained on", "With no model")
    with scratch():
        for name, left_out in choices.items():
            usable = labels[~labels[left_out].any(axis=1)]
            half = usable.sample(frac=0.5, random_state=random)
            row(
                name,
                with_a_group(labels[left_out], trained(usable)),
                with_a_group(labels[left_out].drop(half.index), trained(half)),
                with_a_group(labels[left_out], None),
            )


if __name__ == "__main__":
    main()
