"""Kernel ridge regression whose held-out scores come in closed form.

The solution is spanned by at most ``LANDMARKS`` training recordings (the Nyström method), so time
and memory grow linearly past that size. Up to it, the solution is exact.
"""

import numpy as np
import scipy.linalg

from mlsp._numeric.units import rows_by_unit

LANDMARKS = 2_000
_JITTER = 1e-4  # Above float32 rounding, so that the landmarks' kernel stays positive definite.


def choose_landmarks(labels: np.ndarray, seed: int) -> np.ndarray:
    """Sorted rows, drawn with more chance for recordings of rare species."""
    rarity = (labels / np.maximum(labels.sum(axis=0), 1)).sum(axis=1) + 1 / len(labels)
    keys = np.random.default_rng(seed).exponential(size=len(labels)) / rarity
    return np.sort(np.argsort(keys, kind="stable")[:LANDMARKS])


class RidgeSolution:
    """``coefficients`` turns a recording's kernel with the landmarks into its scores.

    ``kernel`` is (recordings, landmarks), and ``landmarks`` are their rows in it. A target that
    is not ``known`` gets the value that the others predict for it, so that it pulls on nothing.
    A float64 ``kernel`` is taken over and changed, as a copy would be among the largest arrays.
    """

    def __init__(
        self,
        kernel: np.ndarray,
        landmarks: np.ndarray,
        targets: np.ndarray,
        penalty: float,
        known: np.ndarray | None = None,
        sample_weight: np.ndarray | None = None,
    ) -> None:
        identity = np.eye(len(landmarks))
        self.kernel = np.asarray(kernel, float)
        self.kernel[landmarks] += _JITTER * identity
        weight = 1.0 if sample_weight is None else sample_weight
        if len(landmarks) == len(kernel):
            self.influence = _inverse(self.kernel + penalty * identity / weight)
        else:
            self.influence = _influence(self.kernel, landmarks, penalty, np.sqrt(weight))
        self.coefficients: np.ndarray = self.influence @ targets
        self.residuals = targets - self.kernel @ self.coefficients
        if known is not None:
            self._forget(~known)

    def without(self, rows: np.ndarray, queries: np.ndarray) -> np.ndarray:
        """What to add to the scores of ``queries`` had these training rows been left out."""
        errors = self._errors_if_left_out(rows, self.residuals[rows])
        correction: np.ndarray = -(queries @ self.influence[:, rows]) @ errors
        return correction

    def _errors_if_left_out(self, rows: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        kernel, influence = self.kernel[rows], self.influence[:, rows]
        if len(rows) <= len(influence):
            return np.linalg.solve(np.eye(len(rows)) - kernel @ influence, residuals)
        # The same by Woodbury's identity, which never needs more than the landmarks squared.
        small = np.eye(len(influence)) - influence @ kernel
        errors: np.ndarray = residuals + kernel @ np.linalg.solve(small, influence @ residuals)
        return errors

    def _forget(self, unknown: np.ndarray) -> None:
        """Species with the same unknown rows share one low-rank update."""
        patterns, pattern_of = np.unique(unknown, axis=1, return_inverse=True)
        changes = np.zeros(self.coefficients.shape)
        for number, pattern in enumerate(patterns.T):
            rows, species = np.flatnonzero(pattern), np.flatnonzero(pattern_of == number)
            if len(rows):
                errors = self._errors_if_left_out(rows, self.residuals[np.ix_(rows, species)])
                changes[:, species] = self.influence[:, rows] @ errors
                self.residuals[np.ix_(rows, species)] -= errors
        self.coefficients -= changes
        self.residuals += self.kernel @ changes

    def held_out(self, queries: np.ndarray, units: np.ndarray) -> np.ndarray:
        """Each training recording's scores from a fit without its unit."""
        scores: np.ndarray = queries @ self.coefficients
        alone = []
        for rows in rows_by_unit(units):
            if len(rows) == 1:
                alone.append(rows[0])
            else:
                scores[rows] += self.without(rows, queries[rows])
        # For rows that are alone, each matrix of ``without`` is one number.
        pull, leverage = (np.einsum("rl,lr->r", k, self.influence) for k in (queries, self.kernel))
        scores[alone] -= (pull[alone] / (1 - leverage[alone]))[:, None] * self.residuals[alone]
        return scores


def _influence(
    kernel: np.ndarray, landmarks: np.ndarray, penalty: float, root_weight: np.ndarray | float
) -> np.ndarray:
    """What turns targets into coefficients: (landmarks, recordings). It is built in one array."""
    root = scipy.linalg.cholesky(kernel[landmarks], lower=True)
    features: np.ndarray = scipy.linalg.solve_triangular(root, kernel.T, lower=True)
    features *= root_weight
    gram = features @ features.T + penalty * np.eye(len(landmarks))
    features *= root_weight
    mixing = scipy.linalg.solve_triangular(root.T, _inverse(gram))
    for first in range(0, len(kernel), LANDMARKS):
        features[:, first : first + LANDMARKS] = mixing @ features[:, first : first + LANDMARKS]
    return features


def _inverse(positive_definite: np.ndarray) -> np.ndarray:
    """By Cholesky's factor, which takes half the time of a general inverse."""
    root = scipy.linalg.cholesky(positive_definite)
    upper: np.ndarray = scipy.linalg.lapack.dpotri(root, overwrite_c=True)[0]
    return np.ascontiguousarray(upper + np.triu(upper, 1).T)
