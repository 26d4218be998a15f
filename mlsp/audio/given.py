"""Audio as a Python user hands it over: paths, clips, or arrays of samples."""

from __future__ import annotations

import os
from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlsp._plumbing import limits
from mlsp._plumbing.errors import MlspError
from mlsp.audio.channels import mix_channels
from mlsp.audio.clip import Clip

_MOST_CHANNELS = 32


def one_by_one(audio: Any) -> list[Any]:
    """Each recording of what may be one or many. The rows of a bare 2-D array are recordings."""
    if isinstance(audio, pd.DataFrame):
        audio = audio.iloc[:, 0] if audio.shape[1] == 1 else audio.to_numpy()
    if isinstance(audio, np.ndarray) and audio.dtype.kind in "OU" and audio.shape[1:] == (1,):
        return list(audio[:, 0])
    if isinstance(audio, str | os.PathLike) or not isinstance(audio, Iterable) or _has_rate(audio):
        return [audio]
    if isinstance(audio, np.ndarray) and audio.dtype.kind in "fiu":
        has_channels_last = audio.ndim == 2 and audio.shape[1] <= _MOST_CHANNELS
        return [audio] if audio.ndim < 2 or has_channels_last else list(audio)
    recordings = list(audio)
    return [recordings] if recordings and isinstance(recordings[0], Real) else recordings


def as_clip(audio: Any, sample_rate: int | None, *, rate_option: str, cached: bool) -> Clip:
    """One recording. ``sample_rate`` is that of a bare array, as given by ``rate_option``."""
    if isinstance(audio, Clip):
        return audio
    if isinstance(audio, str | os.PathLike):
        return Clip(Path(audio), cached=cached)
    samples, rate = audio if _has_rate(audio) else (audio, sample_rate)
    if isinstance(samples, Real):
        samples, rate = rate, samples
    try:
        samples = np.asarray(samples)
    except ValueError:  # Its rows differ in length.
        samples = np.empty(len(samples), object)
    if samples.dtype.kind == "c" or not samples.size:
        raise MlspError("An array of samples must hold real numbers, and at least one.")
    if samples.dtype.kind not in "fiu" or samples.ndim not in (1, 2):
        raise MlspError(
            "A recording must be a path, a Clip, an array of samples or a pair (samples, rate), "
            f"not {type(audio).__name__} of shape {samples.shape}."
        )
    if rate is None:
        raise MlspError(
            f"An array of samples needs its rate in Hz. Give {rate_option}, or pairs of "
            "(samples, rate)."
        )
    if not limits.LOWEST_RATE <= rate <= limits.HIGHEST_RATE or rate != int(rate):
        raise MlspError(
            f"A sample rate must be a whole number of Hz from {limits.LOWEST_RATE:,} to "
            f"{limits.HIGHEST_RATE:,}, not {rate}."
        )
    if samples.ndim == 2:
        samples = _mono(samples, int(rate))
    return Clip.from_samples(samples, int(rate), cached=cached)


def _has_rate(audio: Any) -> bool:
    """Whether it is a pair, in the order of soundfile and librosa or in that of scipy."""
    is_a_pair = isinstance(audio, tuple | list | np.ndarray) and np.iterable(audio)
    if not is_a_pair or len(audio) != 2:
        return False
    is_number = [isinstance(part, Real) for part in audio]
    return is_number[0] != is_number[1] and not any(isinstance(part, str) for part in audio)


def _mono(samples: np.ndarray, rate: int) -> np.ndarray:
    """soundfile puts channels last, and librosa first. Either way they are the shorter axis."""
    by_channel = samples.T if len(samples) > samples.shape[1] else samples
    if len(by_channel) > _MOST_CHANNELS:
        raise MlspError(f"One recording cannot have the shape {samples.shape}.")
    return mix_channels(np.ascontiguousarray(by_channel, np.float32), rate)
