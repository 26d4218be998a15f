"""The output layer shared by MIMLRBF, MIML-kNN and ML-RBF."""

import numpy as np
from scipy.special import expit


def least_squares(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Weights of least squared error against targets of ±1, the smallest if several tie."""
    return np.linalg.lstsq(features.astype(float), 2.0 * labels - 1, rcond=1e-6)[0]


def from_signed(scores: np.ndarray) -> np.ndarray:
    """Signed scores in [0, 1], in the same order, with the papers' threshold of 0 at 0.5."""
    squashed: np.ndarray = expit(2 * scores.astype(float))
    return squashed


def rbf_width(between_centres: np.ndarray, mu: float) -> float:
    """``mu`` times the mean distance between different centres."""
    pairs = len(between_centres) * (len(between_centres) - 1)
    return mu * float(between_centres.sum() / max(pairs, 1) or 1)


def rbf_features(distances: np.ndarray, sigma: float) -> np.ndarray:
    """A constant, then exp(-d² / 2σ²) for each centre."""
    return with_constant(np.exp(-0.5 * np.square(distances.astype(float) / sigma)))


def with_constant(features: np.ndarray) -> np.ndarray:
    """The features after a column of ones."""
    return np.column_stack([np.ones(len(features)), features])
