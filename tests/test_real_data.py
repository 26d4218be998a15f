"""The accuracy that the docs claim does not slip. benchmarks/ has the full measurements."""

from pathlib import Path

import numpy as np
import pytest

import mlsp
from mlsp.data.submission import read_submission

ENTRY = Path(__file__).parents[1] / "submissions/mlsp2013-tables.csv"


def test_the_audio_default(real):
    scores = mlsp.cross_validate(real / "nips4b").scores
    assert scores["micro_auc"] > 0.95
    assert scores["mean_average_precision"] > 0.64


@pytest.mark.parametrize(
    ("recipe", "hamming", "auc"),
    [
        ("miml-svm", 0.054, 0.966),
        ("miml-knn", 0.039, 0.962),
        ("miml-rbf", 0.049, 0.978),
        ("instance-forest", 0.125, 0.949),
        ("bags", 0.031, 0.999),
    ],
)
def test_bag_recipes_are_near_or_past_table_2(real, recipe, hamming, auc):
    scores = mlsp.cross_validate(real / "hja-bags", recipe).scores
    assert scores["hamming_loss"] <= hamming + 0.008
    assert scores["micro_auc"] >= auc - 0.01


def test_our_2013_entry_is_valid_and_its_record_reproduces_it(real):
    result = mlsp.score(ENTRY, real / "mlsp2013/answers.csv")
    assert result.predictions.size == 6137
    assert result.scores["micro_auc"] > 0.925
    assert result.place_2013 <= 10
    again = mlsp.submit(real / "mlsp2013", recipe=ENTRY.with_suffix(".record.json")).predictions
    assert (
        np.corrcoef(again.to_numpy().ravel(), read_submission(ENTRY).scores.to_numpy().ravel())[
            0, 1
        ]
        > 0.999
    )
