"""Placing a score in the final table of the 2013 contest (Briggs et al. 2013, Table 2)."""

import pandas as pd

from mlsp._plumbing import cache
from mlsp.data.submission import Submission
from mlsp.scoring.metrics.auc import micro_auc

CAVEAT = (
    "The 2013 scores are from a private two-thirds of the test recordings that is unknown, "
    "so the place is approximate."
)
# The last digit of a few scores near the bottom is illegible in our copy, and is left off.
SCORES = (
    0.95612,
    0.9505,
    0.94488,
    0.94135,
    0.94061,
    0.93764,
    0.93759,
    0.93527,
    0.93014,
    0.92544,
    0.92389,
    0.92238,
    0.91985,
    0.91559,
    0.91461,
    0.90038,
    0.89944,
    0.89899,
    0.89804,
    0.89296,
    0.8879,
    0.88438,
    0.88413,
    0.88321,
    0.8831,
    0.88096,
    0.8804,
    0.87988,
    0.87628,
    0.87599,
    0.87451,
    0.87372,
    0.87161,
    0.87099,
    0.87083,
    0.87022,
    0.87009,
    0.86977,
    0.86942,
    0.86672,
    0.86573,
    0.86381,
    0.86328,
    0.86121,
    0.85674,
    0.85576,
    0.84582,
    0.84508,
    0.83592,
    0.82843,
    0.82726,
    0.82676,
    0.82625,
    0.81126,
    0.80484,
    0.797,
    0.7913,
    0.7866,
    0.7305,
    0.7167,
    0.71479,
    0.7133,
    0.7122,
    0.7079,
    0.7058,
    0.7002,
    0.6924,
    0.6447,
    0.5831,
    0.5597,
    0.5465,
    0.53519,
    0.5134,
    0.5,
    0.5,
    0.5,
    0.5,
    0.5,
    0.5,
    0.47508,
    0.42235,
)
_TEST_IDS_DIGEST = "86bd179f720ad3b2db78721c58cc54be"


def is_mlsp2013(answers: Submission) -> bool:
    """Whether these answers are for the contest's 323 test recordings."""
    ids, is_numbered = sorted(answers.scores.index), answers.form.shape == "numbered"
    return is_numbered and cache.digest(ids, answers.scores.shape) == _TEST_IDS_DIGEST


def place(truth: pd.DataFrame, predictions: pd.DataFrame) -> int:
    """The rank that an entry would have had among the 81, by the contest's metric."""
    own = micro_auc(truth.to_numpy(bool), predictions.to_numpy(float))
    return 1 + sum(score > own for score in SCORES)
