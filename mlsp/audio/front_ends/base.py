"""What a front end is: the step from samples to the picture that plugins look at."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from mlsp._plumbing.component import Component
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.plugin_files import blaming
from mlsp.audio import memo
from mlsp.audio.clip import Clip
from mlsp.audio.dynamic_range import capping_floor
from mlsp.audio.emptiness import is_padding, rows_below_cliff
from mlsp.audio.image import Image, row_quantiles

_FLOOR = 1e-9  # Of a clip's mean power.
_FEWEST_FRAMES = 8
_NOISE_QUANTILES = (0.2, 0.5)


class FrontEnd(Component):
    """Turns a clip into an image of power. A subclass with a ``name`` can be named in a recipe.

    It writes ``frequencies``, ``frame_seconds`` and ``measure``. Plugins call ``power``, ``noise``
    and ``level``, which mask silence and share their work.

    Parameters
    ----------
    range_db : float
        How far below the loudest sound nearby anything still shows in ``level``. With 0, all does.
    skips_empty : bool
        Whether dither, fades and the bands that a codec emptied count as not recorded.
    **parameters
        Values for the annotated attributes of the subclass.

    Examples
    --------
    >>> class Linear(mlsp.FrontEnd):
    ...     name = "linear"
    ...     spectrogram: mlsp.Spectrogram = mlsp.Spectrogram(window=0.008, hop=0.004)
    ...     def frequencies(self, sample_rate):
    ...         return self.spectrogram.frequencies(sample_rate)
    ...     def frame_seconds(self):
    ...         return self.spectrogram.hop
    ...     def measure(self, clip):
    ...         power, rate = self.spectrogram.of(clip) ** 2, clip.rate
    ...         seconds = self.spectrogram.times(rate, power.shape[1])
    ...         return mlsp.Image(power, self.frequencies(rate), seconds)
    >>> clip = mlsp.Clip.from_samples(np.random.default_rng(0).normal(size=16_000), 16_000)
    >>> Linear().level(clip).values.shape
    (64, 124)
    """

    family = "front end"
    entry_point = "mlsp.front_ends"

    range_db: Annotated[float, Field(ge=0, le=120)] = 32.0
    skips_empty: bool = True

    def frequencies(self, sample_rate: int) -> np.ndarray:
        """Each row's frequency in Hz, at a rate of analysis."""
        raise NotImplementedError(f"{type(self).__name__} has no frequencies method")

    def frame_seconds(self) -> float:
        """The time from one frame of ``power`` to the next."""
        raise NotImplementedError(f"{type(self).__name__} has no frame_seconds method")

    def measure(self, clip: Clip) -> Image:
        """The clip's power: no value is negative."""
        raise NotImplementedError(f"{type(self).__name__} has no measure method")

    def power(self, clip: Clip) -> Image:
        """``measure``, raised above 0, with frames of silence and padding masked.

        Rows above ``highest_hz`` are held at the noise of the last one below.
        """
        return self._briefly(clip, "power", self._power)[0]

    def highest_hz(self, clip: Clip) -> float:
        """Where the audio's own band ends, if that is short of the image. Otherwise infinity."""
        if not self.skips_empty:
            return clip.highest_hz

        def compute() -> np.ndarray:
            return np.array(self._briefly(clip, "power", self._power)[1])

        return float(memo.remember(clip, f"top {self._key}", compute, disk=self.is_built_in()))

    def noise(self, clip: Clip) -> np.ndarray:
        """Each row's 20th and 50th percentile of power: (rows, 2)."""
        return self._briefly(clip, "noise", self._noise)

    def level(self, clip: Clip) -> Image:
        """ln(1 + (power + f) / (the row's median + f)), at half the frame rate.

        f is ``range_db`` below the loudest sound within a few seconds.
        """
        return self._briefly(clip, "level", self._level)

    def fine_level(self, clip: Clip) -> Image:
        """``level``, at the full frame rate."""
        return self._briefly(clip, "fine level", self._fine_level)

    @functools.cached_property
    def _key(self) -> str:
        return self.cache_key()

    def _briefly[Result](self, clip: Clip, what: str, compute: Callable[[Clip], Result]) -> Result:
        return memo.briefly(clip, f"{what} {self._key}", lambda: compute(clip))

    def _power(self, clip: Clip) -> tuple[Image, float]:
        with blaming(self):
            image = self.measure(clip)
            if not isinstance(image, Image) or len(image.hz) != len(self.frequencies(clip.rate)):
                raise MlspError(
                    f"The front end {self.name!r} must measure an Image, with a row for each of "
                    "its frequencies."
                )
        # Ours measure into new arrays, which may be changed in place.
        values = np.array(image.values, np.float32, copy=None if self.is_own_code() else True)
        seconds = image.seconds
        if not self.is_own_code() and not (values >= 0).all():
            raise MlspError(f"The front end {self.name!r} must measure power: 0 or more, not dB.")
        frame_power = values.mean(axis=0)
        is_sound = frame_power > _FLOOR * frame_power.mean()
        if image.is_sound is not None:
            is_sound &= image.is_sound
        if not is_sound.any():  # There must be something to take statistics of.
            is_sound[:] = True
        floor, highest_hz = _FLOOR * frame_power.mean() + 1e-30, clip.highest_hz
        recorded_rows = int((image.hz <= highest_hz).sum())
        if self.skips_empty and recorded_rows:
            heard = (values if is_sound.all() else values[:, is_sound])[:recorded_rows] + floor
            is_kept = ~is_padding(heard, self.frame_seconds())
            is_sound[is_sound] = is_kept
            heard = heard if is_kept.all() else heard[:, is_kept]
            if (rows := rows_below_cliff(heard, image.hz[:recorded_rows])) < recorded_rows:
                recorded_rows, highest_hz = rows, float(image.hz[rows - 1])
        if 0 < recorded_rows < len(values):
            values[recorded_rows:] = np.quantile(values[recorded_rows - 1, is_sound], 0.25)
        if is_sound.sum() < _FEWEST_FRAMES:
            looped = np.resize(np.flatnonzero(is_sound), _FEWEST_FRAMES)
            values, seconds, is_sound = values[:, looped], seconds[looped], is_sound[looped]
        values += floor
        return Image(values, image.hz, seconds, is_sound), highest_hz

    def _noise(self, clip: Clip) -> np.ndarray:
        return row_quantiles(self._briefly(clip, "pairs", self._pairs).heard, _NOISE_QUANTILES)

    def _level(self, clip: Clip) -> Image:
        return self._over_noise(clip, self._briefly(clip, "pairs", self._pairs))

    def _fine_level(self, clip: Clip) -> Image:
        return self._over_noise(clip, self.power(clip))

    def _over_noise(self, clip: Clip, power: Image) -> Image:
        median = self.noise(clip)[:, 1:]
        if self.range_db:
            cap = capping_floor(power, median, self.range_db)
            ratios = power.values + cap
            ratios /= median + cap
        else:
            ratios = power.values / median
        ratios += 1  # Without AVX-512, log1p takes several times as long as log.
        return replace(power, values=np.log(ratios, out=ratios))

    def _pairs(self, clip: Clip) -> Image:
        """Sound is paired only with sound, so that padding does not blur its first frame."""
        image = self.power(clip)
        if image.is_sound is None or image.is_sound.all():
            return Image(_pair_means(image.values), image.hz, _pair_means(image.seconds))
        kinds = image.is_sound, ~image.is_sound
        values = np.hstack([_pair_means(image.values[:, frames]) for frames in kinds])
        seconds = np.concatenate([_pair_means(image.seconds[frames]) for frames in kinds])
        order = np.argsort(seconds, kind="stable")
        return Image(values[:, order], image.hz, seconds[order], order < image.is_sound.sum() // 2)


def _pair_means(values: np.ndarray) -> np.ndarray:
    means: np.ndarray = (values[..., :-1:2] + values[..., 1::2]) / 2
    return means
