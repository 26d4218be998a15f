"""The scale along which detections are sampled and calibrated."""

import numpy as np


def score_positions(scores: np.ndarray) -> np.ndarray:
    """For scores from the highest down, places from 1 to 0 that spread out the few high ones.

    A place is half by the score, and half by the logarithm of its rank.
    """
    if not len(scores) or scores[0] == scores[-1]:
        return np.full(len(scores), 0.5)
    ranks = np.searchsorted(-scores, -scores, side="right")
    by_rank = np.log((len(scores) + 5) / (ranks + 5))  # The very first few are no further apart.
    by_score = (scores - scores[-1]) / (scores[0] - scores[-1])
    return np.asarray((by_rank / by_rank[0] + by_score) / 2)
