"""Audio as people are to see and hear it."""

import numpy as np

from mlsp.audio.clip import Clip
from mlsp.audio.decode import encode

_PLAYABLE_RATES = (8_000, 48_000)
_NOISE_QUANTILE, _LOUDEST_QUANTILE = 0.3, 0.9995
_SHARE_OF_NOISE_HIDDEN, _MOST_LIFT_DB = 0.8, 6
_FRAMES_FOR_QUANTILES = 350


def playable(clip: Clip) -> Clip:
    """At a rate that any browser can play."""
    return clip.at(int(np.clip(clip.native_rate, *_PLAYABLE_RATES)))


def loud_file(clip: Clip, container: str) -> bytes:
    """A clip as 16-bit audio, made loud enough to hear."""
    samples = clip.samples()
    return encode(samples * (0.9 / (np.abs(samples).max() or 1)), clip.rate, container, "PCM_16")


def with_less_noise(levels: np.ndarray) -> np.ndarray:
    """A spectrogram in dB, evened out, as many calls are fainter than the rumble below them."""
    noise = np.quantile(_some_frames(levels), _NOISE_QUANTILE, axis=1, keepdims=True)
    noise = np.maximum(noise, np.median(noise) - _MOST_LIFT_DB)  # An emptied band stays empty.
    return np.asarray(levels - _SHARE_OF_NOISE_HIDDEN * noise)


def shades(image: np.ndarray, most_frames: int) -> np.ndarray:
    """From 0 for the background to 1 for the loudest. Narrowing it loses no short sound."""
    step = -(-image.shape[1] // most_frames)
    if step > 1:
        image = np.maximum.reduceat(image, range(0, image.shape[1], step), axis=1)
    low, high = np.quantile(_some_frames(image), [_NOISE_QUANTILE, _LOUDEST_QUANTILE])
    return np.asarray(np.clip((image - low) / (high - low or 1), 0, 1))


def _some_frames(image: np.ndarray) -> np.ndarray:
    return image[:, :: max(image.shape[1] // _FRAMES_FOR_QUANTILES, 1)]
