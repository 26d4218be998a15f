"""The chance that a detection is right, from verdicts on a sample that was drawn by score.

The log-odds rise with a score's position, along a line that may bend and level off. Its posterior
gives the intervals. Precision averages the curve over every detection, not over the sample, so it
does not matter which scores were sampled most.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit

from mlsp.scoring.positions import score_positions

_SEGMENTS = 6
_DRAWS, _PROPOSALS = 1_000, 8_000
_LEVEL_SPREAD, _USUAL_RISE, _RISE_SPREAD, _BEND_SPREAD = 3.0, 6.0, 1.0, 0.8
_USUAL_CEILING, _CEILING_SPREAD = 4.0, 2.5
_HEAVY_TAILS = 6  # The proposal's degrees of freedom.
_MOST_CUTS = 300


class Curves(NamedTuple):
    """Draws from the posterior: log-odds at evenly spaced positions, (draws, knots)."""

    log_odds: np.ndarray

    def chances(self, positions: np.ndarray) -> np.ndarray:
        """(draws, positions)."""
        return np.asarray(expit(self.log_odds @ _interpolation(positions).T))


class Precisions(NamedTuple):
    """For thresholds from the highest down: the rows that pass, and draws of their precision.

    ``expected`` is for more audio like this, and ``actual`` for these very rows.
    """

    thresholds: np.ndarray
    counts: np.ndarray
    expected: np.ndarray
    actual: np.ndarray

    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """95% bounds that hold for both."""
        lows, highs = np.quantile([self.expected, self.actual], [0.025, 0.975], axis=1)
        return lows.min(axis=0), highs.max(axis=0)


def fit_curves(positions: np.ndarray, is_right: np.ndarray, random: np.random.Generator) -> Curves:
    """By importance sampling, from a wide distribution around the posterior's mode."""
    from scipy.optimize import minimize  # Slow to import, and the review page starts without it.

    interpolation, signs = _interpolation(positions), np.where(is_right, 1.0, -1.0)

    def log_posterior(parameters: np.ndarray) -> np.ndarray:
        fits = log_expit(_log_odds(parameters) @ interpolation.T * signs).sum(axis=-1)
        return np.asarray(fits - np.square(parameters).sum(axis=-1) / 2)

    size = 3 + _SEGMENTS
    mode = minimize(lambda parameters: -log_posterior(parameters), np.zeros(size)).x
    slopes = interpolation @ (_log_odds(mode + 1e-4 * np.eye(size)) - _log_odds(mode)).T / 1e-4
    chances = expit(interpolation @ _log_odds(mode))
    information = np.eye(size) + slopes.T * (chances * (1 - chances)) @ slopes
    steps = random.normal(size=(_PROPOSALS, size))
    steps /= np.sqrt(random.chisquare(_HEAVY_TAILS, (_PROPOSALS, 1)) / _HEAVY_TAILS)
    proposals = mode + steps @ np.linalg.cholesky(np.linalg.inv(information)).T
    log_proposal = (
        -(_HEAVY_TAILS + size) / 2 * np.log1p(np.square(steps).sum(axis=1) / _HEAVY_TAILS)
    )
    log_shares = np.concatenate([log_posterior(p) for p in np.array_split(proposals, 16)])
    shares = np.exp(log_shares - log_proposal - (log_shares - log_proposal).max())
    return Curves(_log_odds(random.choice(proposals, _DRAWS, p=shares / shares.sum())))


class Judged(NamedTuple):
    """For each row. One that ``is_beside`` the sample was offered by another queue.

    A known row that is neither was judged at another model's score, and may have taught this one.
    """

    is_known: np.ndarray
    is_right: np.ndarray
    is_sampled: np.ndarray
    is_beside: np.ndarray


def precisions(
    scores: np.ndarray, curves: Curves, judged: Judged, random: np.random.Generator
) -> Precisions:
    """For all of a species' rows, from the highest score down.

    A row that is beside the sample counts as what it is, since the curve is of the others.
    """
    is_known, is_right, _, is_beside = judged
    positions = score_positions(scores)
    bands = np.floor(positions * _MOST_CUTS)
    ends = np.append(np.flatnonzero(np.diff(bands)) + 1, len(scores))
    firsts = np.append(0, ends[:-1])

    def count(is_counted: np.ndarray) -> np.ndarray:
        return np.add.reduceat(is_counted.astype(int), firsts)

    chances = curves.chances(np.add.reduceat(positions, firsts) / (ends - firsts))
    expected = count(is_beside & is_right) + count(~is_beside) * chances
    actual = count(is_known & is_right) + random.binomial(count(~is_known), chances)
    shares = (rights.cumsum(axis=1) / ends for rights in (expected, actual))
    return Precisions(scores[ends - 1], ends, *shares)


def _interpolation(positions: np.ndarray) -> np.ndarray:
    """What turns values at the knots into values at these positions: (positions, knots)."""
    return np.maximum(1 - np.abs(positions[:, None] * _SEGMENTS - np.arange(_SEGMENTS + 1)), 0)


def _log_odds(parameters: np.ndarray) -> np.ndarray:
    """From standard normal parameters: the mean level, the whole rise, a ceiling, and the bends.

    Some mistakes, such as a mimic or a close relative, are made at any score.
    """
    level, rise, ceiling, bends = np.split(parameters, [1, 2, 3], axis=-1)
    steps = _USUAL_RISE / _SEGMENTS * np.exp(_RISE_SPREAD * rise + _BEND_SPREAD * bends)
    line = np.concatenate([np.zeros_like(level), steps.cumsum(axis=-1)], axis=-1)
    line += _LEVEL_SPREAD * level - line.mean(axis=-1, keepdims=True)
    return np.asarray(-np.logaddexp(-line, -_USUAL_CEILING - _CEILING_SPREAD * ceiling))
