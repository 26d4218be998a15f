"""A stretch of audio as the page gets it: a picture, a sound, and their extent."""

from __future__ import annotations

import base64
from pathlib import Path

import cv2
import numpy as np

from mlsp._plumbing.errors import MlspError
from mlsp.audio.clip import Clip
from mlsp.audio.presenting import loud_file, playable, shades, with_less_noise
from mlsp.audio.spectrogram import Spectrogram, decibels

_CONTEXT_SECONDS, _LEAST_SECONDS, _MOST_SECONDS = 2.0, 5.0, 60.0
_EXAMPLE_SECONDS, _SLACK_SECONDS = 5.0, 0.5
_MOST_FRAMES = 2_000
_SPECTROGRAM = Spectrogram()
_GREYS = np.rint(255 * (1 - np.linspace(0, 1, 256) ** 1.3)).astype(np.uint8)  # Noise stays pale.
Shown = dict[str, object]


def detection_clip(file: Path, start: float, end: float, channel: int) -> Shown:
    """A detection with what surrounds it."""
    whole = _opened(file, channel)
    if end > whole.seconds + _SLACK_SECONDS:
        raise MlspError(
            f"{file} ends at {whole.seconds:g} s, so it is not the file that was scanned."
        )
    seconds = min(max(end - start + 2 * _CONTEXT_SECONDS, _LEAST_SECONDS), _MOST_SECONDS)
    middle = min((start + end) / 2, start - _CONTEXT_SECONDS + _MOST_SECONDS / 2)
    return _shown(whole.around(middle, seconds))


def example_clip(file: Path, start: float, end: float, channel: int) -> Shown:
    """A few seconds of an example. Of a long one, those that stand out most."""
    whole, middle = _opened(file, channel), (start + end) / 2
    if end - start > 1.5 * _EXAMPLE_SECONDS:
        clip = playable(whole.around(middle, min(end - start, 2 * _MOST_SECONDS)))
        darkness = np.power(_shades(clip), 5).sum(axis=0)
        frames = max(round(len(darkness) * _EXAMPLE_SECONDS / clip.seconds), 1)
        best = np.convolve(darkness, np.hanning(frames + 2), "same").argmax()
        middle = clip.start + clip.seconds * best / len(darkness)
    return _shown(whole.around(middle, _EXAMPLE_SECONDS))


def warm_up() -> None:
    """Load what the first picture would wait for."""
    _shown(Clip.from_samples(np.arange(1000), 8000))


def _opened(file: Path, channel: int) -> Clip:
    if not file.is_file():
        raise MlspError(
            f"There is no file {file}. If the audio has moved, start again with --audio FOLDER."
        )
    whole = Clip(file, channels=(channel,) if channel else None, cached=False)
    if channel > whole.info().channels:
        raise MlspError(f"{file}: there is no channel {channel}.")
    return whole


def _shown(clip: Clip) -> Shown:
    clip = playable(clip)
    greys = cv2.LUT(cv2.convertScaleAbs(_shades(clip)[::-1], alpha=255), _GREYS)
    return {
        "start": clip.start,
        "end": clip.start + clip.seconds,
        "top_hz": clip.rate / 2,
        "picture": base64.b64encode(cv2.imencode(".png", greys)[1].tobytes()).decode(),
        "sound": base64.b64encode(loud_file(clip, "WAV")).decode(),
    }


def _shades(clip: Clip) -> np.ndarray:
    """Noise is smoothed, as its speckle hides faint calls and tires the eye."""
    power = cv2.GaussianBlur(np.square(_SPECTROGRAM.of(clip)), (5, 3), 0)
    return shades(with_less_noise(decibels(np.sqrt(power))), _MOST_FRAMES)
