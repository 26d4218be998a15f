"""Column scalers, fitted on training rows."""

from typing import Literal, Self

import numpy as np

from mlsp._numeric.ranks import quantiles_of, ranks_among
from mlsp._plumbing.component import Component


class Scaler(Component):
    """Scales to unit variance, to [0, 1], or to ranks in [0, 1]. A constant column becomes 0."""

    family = "scaler"
    name = "scaler"

    kind: Literal["standard", "range", "rank"] = "standard"

    def fit(self, rows: np.ndarray) -> Self:
        rows = rows if len(rows) else np.zeros((1, rows.shape[1]))
        if self.kind == "rank":
            self.quantiles_ = quantiles_of(rows)
            return self
        low, spread = rows.min(axis=0), np.ptp(rows, axis=0)
        if self.kind == "standard":
            low, spread = (
                rows.mean(axis=0, dtype=float),
                rows.std(axis=0, dtype=float) * (spread > 0),
            )
        self.shift_ = low.astype(np.float32)
        self.scale_ = np.where(spread > 1e-30, spread, np.inf).astype(np.float32)
        return self

    def transform(self, rows: np.ndarray) -> np.ndarray:
        """The scaled rows, as float32."""
        if self.kind == "rank":
            return ranks_among(rows, self.quantiles_)
        if not rows.shape[1:] == self.shift_.shape == self.scale_.shape:
            raise ValueError("a scaler does not fit its columns")
        return ((rows - self.shift_) / self.scale_).astype(np.float32, copy=False)


def damping(variances: np.ndarray, ridge: float) -> np.ndarray:
    """The share to take out of each direction, so that none varies much more than ``ridge``."""
    return np.asarray(1 - np.sqrt(ridge / (variances + ridge)))


def damped(rows: np.ndarray, directions: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The rows, less a share of their part along each orthonormal row of ``directions``."""
    return np.asarray(rows - (rows @ directions.T * shares) @ directions)


def squared_distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Squared Euclidean distances (rows, others), by one matrix product."""
    squares: np.ndarray = rows @ others.T
    squares *= -2
    squares += np.einsum("ij,ij->i", rows, rows)[:, None]
    squares += np.einsum("ij,ij->i", others, others)
    return np.maximum(squares, 0, out=squares)


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Each row at length 1. A row of zeros stays so."""
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12))
