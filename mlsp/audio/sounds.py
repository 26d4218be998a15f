"""The separate sounds in a clip: a box around each, and what the encoder makes of it."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from mlsp._numeric.jit import compiled
from mlsp.audio.clip import Clip
from mlsp.audio.encoder import FRAMES_PER_STEP, ROWS, Encoder
from mlsp.audio.image import blur

_BLUR_ROWS, _BLUR_FRAMES = 1.0, 2.5
_NOISE_LEVEL = 0.85  # What steady noise averages in the front end's level.
_SHARE_OF_COLUMN = 0.7  # Of a frame's median height, which clicks and rain raise.
_FAINTEST = 0.06
_SHARE_OF_PEAK = 0.45  # A sound reaches as far as it stays this high.
_MARGIN_ROWS, _MARGIN_FRAMES = 2, 4
_MOST_A_SECOND, _FEWEST_ALLOWED = 8, 16


class Sounds(NamedTuple):
    """The most prominent first. Audio that is not silent has at least one.

    ``boxes`` are (sounds, 4): start and end in seconds, and lowest and highest Hz. ``animal`` is
    the encoder's chance that an animal made each, ``prominence`` its height over the noise times
    the root of that, and ``features`` are (sounds, 1024).
    """

    boxes: np.ndarray
    animal: np.ndarray
    prominence: np.ndarray
    features: np.ndarray

    def take(self, rows: np.ndarray) -> Sounds:
        return Sounds(*(values[rows] for values in self))


def find_sounds(clip: Clip, encoder: Encoder) -> Sounds:
    """Grow a box around each peak of the level, favouring those that sound like an animal."""
    steps = encoder.steps(clip)
    if not len(steps.features):
        return Sounds(np.zeros((0, 4)), np.zeros(0), np.zeros(0), steps.features)
    level = encoder.front_end.fine_level(clip)
    height = blur(level.heard, _BLUR_ROWS, _BLUR_FRAMES) - np.float32(_NOISE_LEVEL)
    medians = np.sort(np.ascontiguousarray(height.T), axis=1)[:, len(height) // 2]
    height -= _SHARE_OF_COLUMN * np.maximum(medians, 0)
    animal = _at_each_pixel(steps.animal, height.shape)
    prominence = height * np.sqrt(animal)
    is_peak = prominence == cv2.dilate(prominence, np.ones((3, 3), np.uint8))
    peaks = np.flatnonzero(is_peak & (prominence >= min(_FAINTEST, prominence.max())))
    peaks = peaks[np.argsort(-prominence.flat[peaks], kind="stable")]
    most = max(round(_MOST_A_SECOND * clip.seconds), _FEWEST_ALLOWED)
    grown = _grow(height, peaks, most)
    first, last, bottom, top, peak = grown.T
    seconds = level.seconds if level.is_sound is None else level.seconds[level.is_sound]
    half_frame, edges = encoder.front_end.frame_seconds() / 2, _row_edges(level.hz)
    starts = np.maximum(seconds[first] - half_frame, 0)
    ends = np.minimum(np.maximum(seconds[last], seconds[first]) + half_frame, clip.seconds)
    boxes = np.column_stack([np.minimum(starts, ends), ends, edges[bottom], edges[top + 1]])
    features = _pooled(steps.features, first, last)
    return Sounds(boxes, animal.flat[peak], np.maximum(prominence.flat[peak], _FAINTEST), features)


def _at_each_pixel(by_step: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """From (steps, zones) to (rows, frames). A step's middle is its first frame."""
    row_scale, frame_scale = by_step.shape[1] / ROWS, 1 / FRAMES_PER_STEP
    to_source = np.array([[frame_scale, 0, 0], [0, row_scale, (row_scale - 1) / 2]])
    return cv2.warpAffine(
        np.ascontiguousarray(by_step.T, np.float32),
        to_source,
        shape[::-1],
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )


def _row_edges(hz: np.ndarray) -> np.ndarray:
    between = (hz[:-1] + hz[1:]) / 2
    return np.concatenate([[2 * hz[0] - between[0]], between, [2 * hz[-1] - between[-1]]])


@compiled
def _grow(height: np.ndarray, peaks: np.ndarray, most: int) -> np.ndarray:
    """Each sound's first and last frame, lowest and highest row, and peak. None enters another."""
    rows, frames = height.shape
    is_taken = np.zeros((rows, frames), np.bool_)
    waiting = np.empty(rows * frames, np.int64)
    found, count = np.empty((most, 5), np.int64), 0
    for peak in peaks:
        bottom = top = peak // frames
        first = last = peak % frames
        if count == most:
            break
        if is_taken[top, first]:
            continue
        lowest = _SHARE_OF_PEAK * max(height[top, first], _FAINTEST)
        is_taken[top, first], waiting[0], left = True, peak, 1
        while left:
            left -= 1
            row, frame = divmod(waiting[left], frames)
            first, last = min(first, frame), max(last, frame)
            bottom, top = min(bottom, row), max(top, row)
            for near_row in range(max(row - 1, 0), min(row + 2, rows)):
                for near_frame in range(max(frame - 1, 0), min(frame + 2, frames)):
                    if not is_taken[near_row, near_frame] and height[near_row, near_frame] > lowest:
                        is_taken[near_row, near_frame] = True
                        waiting[left] = near_row * frames + near_frame
                        left += 1
        for row in range(max(bottom - _MARGIN_ROWS, 0), min(top + _MARGIN_ROWS + 1, rows)):
            for frame in range(
                max(first - _MARGIN_FRAMES, 0), min(last + _MARGIN_FRAMES + 1, frames)
            ):
                is_taken[row, frame] = True
        found[count] = first, last, bottom, top, peak
        count += 1
    return found[:count]


def _pooled(features: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """The root mean square of the steps from about each sound's first frame to its last."""
    steps, reach = np.arange(len(features)), FRAMES_PER_STEP // 4
    starts = np.minimum((first + reach) // FRAMES_PER_STEP, steps[-1])
    ends = np.maximum((last - reach) // FRAMES_PER_STEP + 1, starts)
    is_within = (steps >= starts[:, None]) & (steps <= ends[:, None])
    shares = (is_within / is_within.sum(axis=1, keepdims=True)).astype(np.float32)
    return np.asarray(np.sqrt(shares @ np.square(features)))
