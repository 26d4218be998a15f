"""Finding copies of a clip, whatever their tags, gain, sample rate or codec.

The phases of a recording's spectrum are its noise's own, and no two recordings share them. They
survive all those changes, while two renditions of one song agree in them no more than by chance.
"""

import functools
from collections.abc import Sequence

import numpy as np
import scipy.fft
import soxr

from mlsp._plumbing import cache
from mlsp._plumbing.parallel import parallel_map
from mlsp.audio.clip import Clip

_RATE, _SECONDS = 8_000, 5
_BINS = np.linspace(200 * _SECONDS, 3_000 * _SECONDS, 256).astype(int)
_ALIKE = 0.6  # Unrelated clips give 0 ± 0.05 from 0.1 s up, and more when shorter.
_SIGNS_ALIKE = 0.45  # About what that comes to for the signs alone.
_ROWS_AT_ONCE = 512
_taper = functools.lru_cache(maxsize=4)(np.hanning)  # Most excerpts have one length.


def sound_digest(samples: np.ndarray) -> str:
    """Equal for exact copies, under any tags and lossless format. Empty for digital silence."""
    if not (np.isfinite(samples.min()) and np.isfinite(samples.max())):
        samples = np.nan_to_num(samples, nan=0, posinf=0, neginf=0)
    return cache.digest(samples) if samples.min() < samples.max() else ""


def copy_groups(clips: Sequence[Clip | None]) -> np.ndarray:
    """For each clip, the position of the first that it is a copy of, or else its own."""
    prints = np.array(parallel_map(_fingerprint, clips, "Comparing audio"))
    firsts = np.arange(len(clips))
    for start in range(0, len(clips), _ROWS_AT_ONCE):
        stop = start + _ROWS_AT_ONCE
        for row, is_alike in enumerate(prints[start:stop] @ prints[:stop].T > _ALIKE, start):
            if is_alike[:row].any():
                firsts[row] = firsts[is_alike.argmax()]
    return firsts


def short_print(clip: Clip) -> str:
    """The signs of its fingerprint, as text that is small enough to keep in a model."""
    own = _fingerprint(clip)
    return np.packbits(own > 0).tobytes().hex() if own.any() else ""


def is_among(prints: Sequence[str], known: Sequence[str]) -> np.ndarray:
    """For each of some short prints, whether it is of a copy of one of the others."""

    def signs(texts: Sequence[str]) -> np.ndarray:
        bits = np.unpackbits(np.frombuffer(bytes.fromhex("".join(texts)), np.uint8))
        return 2 * bits.reshape(-1, 2 * len(_BINS)).astype(np.float32) - 1

    theirs, least = signs(known), _SIGNS_ALIKE * 2 * len(_BINS)
    return np.array([(signs([own]) @ theirs.T > least).any() for own in prints], bool)


def _fingerprint(clip: Clip | None) -> np.ndarray:
    """A unit vector of phases, or zeros for silence."""
    if clip is None:
        return np.zeros(2 * len(_BINS), np.float32)
    samples = np.nan_to_num(clip.raw(), nan=0, posinf=0, neginf=0)
    # Past any leading silence, in whole steps so that a codec's faint ringing seldom moves it.
    step = _SECONDS * clip.native_rate
    start = int((samples != 0).argmax()) // step * step
    excerpt = soxr.resample(samples[start : start + step].astype(float), clip.native_rate, _RATE)
    tapered = (excerpt - excerpt.mean() if len(excerpt) else excerpt) * _taper(len(excerpt))
    spectrum = scipy.fft.rfft(np.pad(tapered, (0, _SECONDS * _RATE)), _SECONDS * _RATE)[_BINS]
    phases = spectrum / (np.abs(spectrum) + 1e-30) / np.sqrt(len(_BINS))
    return np.concatenate([phases.real, phases.imag]).astype(np.float32)
