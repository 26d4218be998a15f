"""Where in the spectrum a species' sound lies, as far as labels on whole clips can show it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlsp._plumbing import limits
from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.parallel import parallel_map
from mlsp.audio import memo
from mlsp.audio.clip import USABLE_SHARE_OF_RATE, Clip
from mlsp.audio.filter_bank import FilterBank, triangular_bands
from mlsp.audio.front_ends.bands import Bands
from mlsp.audio.image import blur, row_quantiles
from mlsp.audio.spectrogram import Spectrogram
from mlsp.data.dataset import Item
from mlsp.models.ridge_solver import choose_landmarks
from mlsp.plugin.spread import spread
from mlsp.plugin.training import Training
from mlsp.recipes.pipeline import Pipeline

_LOWEST_RATE_IN_USE = 8_000
_LOWEST_BIRD_HZ, _LOWEST_INSECT_HZ = 300, 3_000  # Below these, it is wind or water.
_LEAST_RISE = 0.5  # In natural logarithms of power: about 2 dB.
_SHARE_OF_STRONGEST = 0.4
_FEWEST_SHARED_CLIPS = 8
# In standard errors of a mean rank: what may be a sign, what is one, and what is beyond doubt.
_HINT, _SIGN, _PROOF = 2.0, 3.0, 3.4

_CLIPS_SAMPLED, _SECONDS_SAMPLED = 9, 30
_FEWEST_CLIPS = 4
_STANDS_OUT_DB, _MORE_THAN_NOISE_DB = 10, 18
_LEARNT_AUC = 0.9
_BANDS_PER_OCTAVE, _LOWEST_HZ = 3, 8
_BANDS = Bands(range_db=0)
_SLOW = Spectrogram(window=0.25, hop=0.05, sample_rate=limits.LOWEST_RATE)
_QUICK = Spectrogram(window=0.008, hop=0.004)


class LowestSigns(NamedTuple):
    """For each species, the lowest frequency at which its clips show any sign of it, or NaN."""

    hz: np.ndarray
    is_sure: np.ndarray

    def plainly_high(self) -> np.ndarray:
        """The figures that are sure, and high enough that some recorder would miss the species."""
        matters = self.hz > USABLE_SHARE_OF_RATE * _LOWEST_RATE_IN_USE
        return np.where(self.is_sure & matters, self.hz, np.nan)


def lowest_signs(training: Training, sample_rate: int) -> LowestSigns:
    """Other birds sing in the same clips, so any hint of a lower sound wins.

    Of thousands of clips it hears a sample, which favours the rare species.
    """
    labels = training.labels.to_numpy()
    training = training.take(np.isin(np.arange(len(labels)), choose_landmarks(labels, seed=0)))
    clips = [
        item.audio.at_most(limits.TRAINING_CLIP_SECONDS).at(sample_rate) for item in training.items
    ]
    levels = np.array(spread(_remembered_rises, None, [[Item("", clip)] for clip in clips]))
    centres = _BANDS.frequencies(sample_rate)
    hz, is_call = np.tile(centres, 2), np.repeat([True, False], len(centres))
    usable = hz >= np.where(is_call, _LOWEST_BIRD_HZ, _LOWEST_INSECT_HZ)
    levels = np.hstack([_quiet_where_unrecorded(kind) for kind in np.hsplit(levels, 2)])
    levels, hz, is_call = levels[:, usable], hz[usable], is_call[usable]
    labels = training.labels.to_numpy()
    known = np.ones(labels.shape, bool) if training.known is None else training.known
    # Take out what the other species explain.
    design = labels - labels.mean(axis=0)
    added = np.linalg.solve(design.T @ design + np.eye(labels.shape[1]), design.T @ levels)
    residuals = levels - design @ added
    found = LowestSigns(np.full(labels.shape[1], np.nan), np.zeros(labels.shape[1], bool))
    for species, rows in enumerate(known.T):
        present = labels[rows, species]
        if present.all() or not present.any() or not len(hz):
            continue
        rise, surety = _contrast(residuals[rows] + np.outer(present, added[species]), present)
        is_strong = (rise >= _SHARE_OF_STRONGEST * rise.max()) & (surety >= _HINT)
        is_faint_call = is_call & (rise >= _LEAST_RISE / 2) & (surety >= _SIGN)
        if not (signs := np.flatnonzero(is_strong | is_faint_call)).size:
            continue
        # A sound fades out below its own band, and the regression may have given that to another.
        column, plain_rise = signs[hz[signs].argmin()], _contrast(levels[rows], present)[0]
        is_skirt = np.maximum(rise, plain_rise) >= _SHARE_OF_STRONGEST * rise.max()
        while column and hz[column - 1] < hz[column] and is_skirt[column - 1]:
            column -= 1
        # In a few clips, a bird that always sings beside it cannot be told from it.
        is_alone = labels[rows][present].sum() == present.sum()
        is_telling = present.sum() >= _FEWEST_SHARED_CLIPS or is_alone
        is_clear = rise.max() >= _LEAST_RISE and surety[rise.argmax()] >= _PROOF
        found.hz[species], found.is_sure[species] = hz[column].round(), is_telling and is_clear
    return found


def _remembered_rises(_: None, one: Sequence[Item]) -> np.ndarray:
    return memo.remember(one[0].audio, "rises", lambda: _rises(one[0].audio))


def _rises(clip: Clip) -> np.ndarray:
    """How far calls stand above each band's noise, and then how far any steady buzz does.

    Bands that a codec or a low rate took are NaN, or its edge would pass for an insect's.
    """
    is_recorded = _BANDS.frequencies(clip.rate) <= _BANDS.highest_hz(clip)
    rises = np.full((2, len(is_recorded)), np.nan, np.float32)
    if is_recorded.any():
        level = blur(_BANDS.level(clip).heard[is_recorded], 0.5, 1.5)
        level -= np.median(level, axis=0)  # Clicks and rain fill whole columns.
        floor = np.log(_BANDS.noise(clip)[is_recorded, :1])
        rises[0, is_recorded] = row_quantiles(level, (0.98,))[:, 0]
        rises[1, is_recorded] = (floor - blur(floor, 10, 1))[:, 0]
    return rises.ravel()


def _quiet_where_unrecorded(rises: np.ndarray) -> np.ndarray:
    """NaN becomes what is usual in its band, unless most clips that have the band sound in it."""
    table = pd.DataFrame(rises)
    usual = table.median()
    return table.fillna(usual.clip(upper=usual.median())).fillna(0).to_numpy()


def _contrast(levels: np.ndarray, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column, how much higher it is where the species is, and a rank test of that."""
    own, others = levels[present], np.sort(levels[~present], axis=0)
    beaten = [
        np.searchsorted(rest, column).mean() for rest, column in zip(others.T, own.T, strict=True)
    ]
    error = np.sqrt(len(levels) / (12 * len(own) * len(others)))
    rise = np.median(own, axis=0) - others[len(others) // 2]
    return rise, (np.array(beaten) / len(others) - 0.5) / error


def heard_band(pipeline: Pipeline) -> tuple[float, float]:
    """The lowest and highest frequency that any of a model's features listens to."""
    rate = int(pipeline.extractor_.sample_rate_ or 0)
    bands = [plugin.heard_band(rate) for plugin in pipeline.extractor_.plugins_.values()]
    if not bands or None in bands:
        return 0.0, rate / 2
    heard = np.array(bands)
    # A column's band reaches a little past its centre.
    return min(float(heard.min()), _BANDS.low_hz), min(1.05 * float(heard.max()), rate / 2)


def refuse_unheard(training: Training, band: tuple[float, float], aucs: Sequence[float]) -> None:
    """Refuse species whose sound lies wholly outside the band. ``aucs`` are held-out scores."""
    clips = [item.clip for item in training.items if item.clip]
    unheard = []
    for (name, present), auc in zip(training.labels.items(), aucs, strict=True):
        own = _sample(clips, present.to_numpy())
        has_more_above = any(USABLE_SHARE_OF_RATE * c.native_rate > 1.1 * band[1] for c in own)
        if not own or (auc >= _LEARNT_AUC and not has_more_above):
            continue
        peaks = _typical_peaks(own)
        hz = peaks.index.to_numpy()
        outside = peaks[(hz < band[0]) | (hz > band[1])]
        if outside.empty or outside.max() < peaks.drop(outside.index).max() + _STANDS_OUT_DB:
            continue
        loudest = float(outside.index[int(outside.argmax())])
        if loudest < band[0]:  # Wind is as low, but comes with calls, and in other clips too.
            if len(own) < _FEWEST_CLIPS or peaks.drop(outside.index).max() > _MORE_THAN_NOISE_DB:
                continue
            others = _sample(clips, ~present.to_numpy())
            if not others or outside.max() < _typical_peaks(others)[loudest] + _STANDS_OUT_DB:
                continue
        unheard.append(f"{name} (near {_hz_text(loudest)})")
    if unheard:
        raise MlspError(
            f"This recipe hears from {_hz_text(band[0])} to {_hz_text(band[1])}, and the sound of "
            f"{some(unheard)} lies outside that band. Leave them out, or bring their sound into "
            "the band by slowing the audio down or speeding it up."
        )


def _sample(clips: list[Clip], wanted: np.ndarray) -> list[Clip]:
    rows = np.flatnonzero(wanted)
    return [clips[row] for row in rows[:: max(len(rows) // _CLIPS_SAMPLED, 1)][:_CLIPS_SAMPLED]]


def _typical_peaks(clips: list[Clip]) -> pd.Series:
    return pd.concat(parallel_map(_peaks, clips), axis=1).median(axis=1)


def _peaks(clip: Clip) -> pd.Series:
    """By frequency, over all that was recorded: the dB by which the loudest moment stands out."""
    from scipy.ndimage import median_filter

    edges = _LOWEST_HZ * 2 ** (np.arange(17 * _BANDS_PER_OCTAVE) / _BANDS_PER_OCTAVE)
    edges = np.append(
        edges[edges < 0.44 * clip.native_rate], np.array([0.47, 0.5]) * clip.native_rate
    )
    excerpt = Clip.from_samples(clip.at_most(_SECONDS_SAMPLED).raw(), clip.native_rate)
    is_low = edges[1:-1] < USABLE_SHARE_OF_RATE * limits.LOWEST_RATE
    powers = []
    for grid, rows in ((_SLOW, is_low), (_QUICK, ~is_low)):
        gains = triangular_bands(edges, grid.frequencies(excerpt.rate))[rows]
        power = grid.band_power(excerpt, FilterBank(gains)) if rows.any() else np.zeros((0, 1))
        powers.append(np.column_stack([np.median(power, axis=1), power.max(axis=1)]))
    floor, peak = np.concatenate(powers).T + 1e-20
    # A steady sound is its own band's floor, and stands out only from its neighbours'.
    floor = np.minimum(floor, median_filter(floor, 2 * _BANDS_PER_OCTAVE + 1, mode="nearest"))
    # A band that a codec emptied has no floor to stand out from.
    floor = np.maximum(floor, np.median(floor) / 100)
    return pd.Series(10 * np.log10(peak / floor), edges[1:-1])


def _hz_text(hz: float) -> str:
    return f"{hz / 1000:.0f} kHz" if hz >= 2000 else f"{hz:.0f} Hz"
