"""The 38 segment descriptors of Briggs et al. 2012, section III A 3, in its data's column order."""

import cv2
import numpy as np

from mlsp.audio import memo
from mlsp.audio.clip import Clip
from mlsp.audio.noise import whiten_for_features
from mlsp.bags.segmenter import Segmenter

_PROFILE = ("gini", "mean", "variance", "skewness", "kurtosis", "max")
SHAPE = (
    "min-frequency",
    "max-frequency",
    "bandwidth",
    "duration",
    "area",
    "perimeter",
    "non-compactness",
    "rectangularity",
)
_DIRECTIONS = 16
NAMES = (
    *(f"{axis}-{statistic}" for statistic in _PROFILE for axis in ("freq", "time")),
    "mask-mean",
    "mask-stddev",
    *SHAPE,
    *(f"gradient-{direction}" for direction in range(_DIRECTIONS)),
)
_WEAKEST_GRADIENT = 0.01
_BLUR_REACH = 4  # Of the 7 × 7 blur and the Sobel kernel together.


def segment_descriptors(clip: Clip, segmenter: Segmenter) -> np.ndarray:
    """A clip's bag of instances: (segments, 38)."""

    def compute() -> np.ndarray:
        image = whiten_for_features(segmenter.spectrogram.of(clip))
        labels = segmenter.regions(clip)
        rows = []
        for number, (first, last, low, high) in enumerate(segmenter.boxes(clip), start=1):
            top = max(low - _BLUR_REACH, 0)
            crop = np.s_[top : high + 1 + _BLUR_REACH, first : last + 1]
            rows.append(describe(image[crop], labels[crop] == number, top, len(image)))
        return np.array(rows).reshape(-1, len(NAMES))

    return memo.remember(clip, f"descriptors {segmenter.key()}", compute)


def describe(image: np.ndarray, mask: np.ndarray, top: int, all_rows: int) -> np.ndarray:
    """Describe a segment cropped in time, and to the rows from ``top`` of ``all_rows``.

    Rows and frames count from 1, as in the paper.
    """
    masked = image * mask
    rows = top + 1 + np.arange(len(mask))
    frames = 1 + np.arange(mask.shape[1])
    profiles = zip(
        _profile(masked.sum(axis=1, dtype=float), rows / all_rows),
        _profile(masked.sum(axis=0, dtype=float), frames / len(frames)),
        strict=True,
    )
    inside = image[mask]
    return np.array(
        [
            *(value for pair in profiles for value in pair),
            inside.mean(),
            inside.std(),
            *_shape(mask, rows),
            *_gradient_histogram(masked, mask),
        ]
    )


def _profile(sums: np.ndarray, positions: np.ndarray) -> list[float]:
    """The paper's "skewness" and "kurtosis" are plain central moments of (mean - x)."""
    density = sums / sums.sum() if sums.any() else np.full(len(sums), 1 / len(sums))
    mean = density @ positions
    moments = [density @ (mean - positions) ** power for power in (2, 3, 4)]
    return [1 - density @ density, mean, *moments, positions[density.argmax()]]


def _shape(mask: np.ndarray, rows: np.ndarray) -> list[float]:
    low, high = rows[mask.any(axis=1)][[0, -1]]
    duration, area = mask.shape[1], mask.sum()
    mixed = cv2.morphologyEx(
        mask.astype(np.uint8),
        cv2.MORPH_GRADIENT,
        np.ones((3, 3), np.uint8),
        borderType=cv2.BORDER_CONSTANT,
        borderValue=(0,),
    )
    perimeter = np.count_nonzero(mixed) / 2
    rectangularity = area / (max(high - low, 1) * duration)  # One row has no bandwidth.
    return [low, high, high - low, duration, area, perimeter, perimeter**2 / area, rectangularity]


def _gradient_histogram(masked: np.ndarray, mask: np.ndarray) -> np.ndarray:
    padded = cv2.copyMakeBorder(masked, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=(0,))
    blurred = cv2.GaussianBlur(padded, (7, 7), 2, borderType=cv2.BORDER_CONSTANT)
    along = cv2.Sobel(blurred, -1, 1, 0)[1:-1, 1:-1][mask]
    across = cv2.Sobel(blurred, -1, 0, 1)[1:-1, 1:-1][mask]
    strong = along**2 + across**2 >= _WEAKEST_GRADIENT
    turns = np.arctan2(across[strong], along[strong]) / (2 * np.pi)
    # The nudge keeps rounding from splitting the many gradients that lie exactly on an axis.
    directions = np.floor(turns * _DIRECTIONS + 1e-3).astype(int) % _DIRECTIONS
    return np.bincount(directions, minlength=_DIRECTIONS) / max(len(directions), 1)
