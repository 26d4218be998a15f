"""Bags in a common scale, with a defined place for empty ones."""

from collections.abc import Sequence

import numpy as np

from mlsp._numeric.scaling import Scaler


def scale_bags(bags: Sequence[np.ndarray], scaler: Scaler) -> list[np.ndarray]:
    """Bags scaled to [0, 1]. An empty bag becomes one instance at the origin.

    That is a segment of no size or loudness, so empty bags are at distance 0 from each other and
    at a finite distance from the rest.
    """
    scaled = split_bags(scaler.transform(np.vstack(bags)), [len(bag) for bag in bags])
    return [bag if len(bag) else np.zeros((1, bag.shape[1]), np.float32) for bag in scaled]


def split_bags(instances: np.ndarray, sizes: Sequence[int] | np.ndarray) -> list[np.ndarray]:
    """Undo stacking."""
    ends = np.cumsum(sizes)
    return [instances[end - size : end] for size, end in zip(sizes, ends, strict=True)]
