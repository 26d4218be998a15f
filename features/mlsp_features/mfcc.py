"""Recording-level cepstra."""

from typing import Annotated

import numpy as np
from pydantic import Field

from mlsp.audio.clip import Clip
from mlsp.audio.filter_bank import FilterBank
from mlsp.audio.spectrogram import PAPER_2012
from mlsp.plugin.base import Plugin

_MEL_BANDS = 40
_STATISTICS = (np.mean, np.std, np.min, np.max)


class Mfcc(Plugin):
    """The mean, deviation, minimum and maximum of each MFCC over the recording."""

    name = "mfcc"
    source = "Tap and Huttunen, 2013; the statistics are ours"

    coefficients: Annotated[int, Field(ge=1, le=_MEL_BANDS)] = 20

    def columns(self) -> list[str]:
        return [f"{s.__name__}-{n}" for s in _STATISTICS for n in range(self.coefficients)]

    def measure(self, clip: Clip) -> np.ndarray:
        import librosa

        length = PAPER_2012.sizes(clip.rate)[2]
        gains = librosa.filters.mel(sr=clip.rate, n_fft=length, n_mels=_MEL_BANDS)[:, :-1]
        levels = librosa.power_to_db(PAPER_2012.band_power(clip, FilterBank(gains)), amin=1e-14)
        cepstra = librosa.feature.mfcc(S=levels, n_mfcc=self.coefficients)
        return np.concatenate([statistic(cepstra, axis=1) for statistic in _STATISTICS])
