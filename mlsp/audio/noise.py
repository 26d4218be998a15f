"""Noise reduction: the whitening filter of Briggs et al. 2012, section III A 1."""

import numpy as np

_EPSILON = 1e-10
_NOISE_SHARE = 0.2
_EMPTY_ROW = 0.1


def noise_frames(image: np.ndarray) -> np.ndarray:
    """Indices of the fifth of the frames with the least energy."""
    order = np.argsort(np.square(image).mean(axis=0), kind="stable")
    return order[: max(int(_NOISE_SHARE * len(order)), 1)]


def whiten_for_features(magnitudes: np.ndarray) -> np.ndarray:
    """Scale to [0, 1], take the root, then twice divide each row by √(ε + Σ noise frames²)."""
    image = np.sqrt(unit_range(magnitudes))
    for _ in range(2):
        noise = image[:, noise_frames(_sounding(image))]
        image = image / np.sqrt(_EPSILON + np.square(noise).sum(axis=1, keepdims=True))
    return image


def whiten_for_segmentation(magnitudes: np.ndarray) -> np.ndarray:
    """Scale to [0, 1], then divide each row once by its mean over the noise frames."""
    image = unit_range(magnitudes)
    noise = image[:, noise_frames(_sounding(image))].mean(axis=1, keepdims=True)
    # Rows that a resampler or a codec emptied hold only leakage, which must not be raised up.
    whitened: np.ndarray = image / (_EPSILON + np.maximum(noise, _EMPTY_ROW * np.median(noise)))
    return whitened


def unit_range(image: np.ndarray) -> np.ndarray:
    """Non-negative values divided by their maximum."""
    scaled: np.ndarray = image / (image.max() or 1)
    return scaled


def _sounding(image: np.ndarray) -> np.ndarray:
    """The image with its frames of digital silence made loudest, as they say nothing of noise."""
    peaks = image.max(axis=0)
    return np.where(peaks > 1e-6 * peaks.max(), image, peaks.max())


def row_medians(image: np.ndarray) -> np.ndarray:
    """``np.median`` of each row, as a column. numpy's vectorised sort is several times faster."""
    ordered = np.array(image, order="C")
    ordered.sort(axis=1)
    count = image.shape[1]
    medians: np.ndarray = ordered[:, (count - 1) // 2 : count // 2 + 1].mean(axis=1, keepdims=True)
    return medians
