"""A picture of sound, with its axes."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True, eq=False)
class Image:
    """A picture of a clip, as a front end gives it.

    Parameters
    ----------
    values : numpy.ndarray, shape (rows, frames)
        The pixels, with the lowest frequency in the first row.
    hz : numpy.ndarray, shape (rows,)
        Each row's frequency, in Hz.
    seconds : numpy.ndarray, shape (frames,)
        The middle of each frame, in seconds from the start of the clip.
    is_sound : numpy.ndarray of bool, shape (frames,), optional
        False for frames of digital silence, which keep their place. By default all are sound.

    Examples
    --------
    >>> values = np.array([[1.0, 0.0, 3.0]])
    >>> image = mlsp.Image(values, np.array([440.0]), np.arange(3) / 10, values[0] > 0)
    >>> image.heard
    array([[1., 3.]])
    """

    values: np.ndarray
    hz: np.ndarray
    seconds: np.ndarray
    is_sound: np.ndarray | None = None

    def __post_init__(self) -> None:
        if self.values.shape != (len(self.hz), len(self.seconds)):
            raise ValueError(
                f"an image of shape {self.values.shape} cannot have {len(self.hz)} frequencies "
                f"and {len(self.seconds)} times"
            )

    @functools.cached_property
    def heard(self) -> np.ndarray:
        """The frames that hold sound: (rows, frames). Silence would pass for the noise floor."""
        if self.is_sound is None or self.is_sound.all():
            values = np.ascontiguousarray(self.values)
        else:
            values = np.ascontiguousarray(self.values[:, self.is_sound])
        view = values.view()
        view.flags.writeable = False  # Plugins share it.
        return view


def blur(pixels: np.ndarray, rows: float, frames: float) -> np.ndarray:
    """A Gaussian blur, with a sigma for each axis."""
    return cv2.GaussianBlur(pixels, (0, 0), sigmaX=frames, sigmaY=rows)


def row_quantiles(pixels: np.ndarray, quantiles: tuple[float, ...]) -> np.ndarray:
    """The value at rank ⌊q (frames - 1)⌋ in each row: (rows, quantiles)."""
    return np.sort(pixels, axis=1)[:, (np.array(quantiles) * (pixels.shape[1] - 1)).astype(int)]
