"""How much is going on in a recording."""

import numpy as np

from mlsp.audio.clip import Clip
from mlsp.audio.noise import noise_frames
from mlsp.audio.spectrogram import PAPER_2012
from mlsp.plugin.base import Plugin


class Activity(Plugin):
    """Entropy over time and frequency, and the correlation of the mean noise and signal frames.

    Those frames are the quietest and the loudest fifth. All three are near 1 for steady noise.
    """

    name = "activity"
    source = "Team Herbal Candy, 2013; the choice of frames is ours"

    def columns(self) -> list[str]:
        return ["temporal-entropy", "spectral-entropy", "noise-signal-correlation"]

    def measure(self, clip: Clip) -> np.ndarray:
        image = PAPER_2012.of(clip).astype(float)
        power, quiet = image**2, noise_frames(image)
        loud = np.argsort(power.sum(axis=0), kind="stable")[-len(quiet) :]
        noise, signal = image[:, quiet].mean(axis=1), image[:, loud].mean(axis=1)
        varied = np.ptp(noise) > 0 and np.ptp(signal) > 0
        correlation = np.corrcoef(noise, signal)[0, 1] if varied else 1
        return np.array([_entropy(power.sum(axis=0)), _entropy(power.sum(axis=1)), correlation])


def _entropy(weights: np.ndarray) -> float:
    """From 0, for one spike, to 1, for even weights."""
    if len(weights) < 2 or not weights.any():
        return 1
    shares = weights[weights > 0] / weights.sum()
    return float(-shares @ np.log(shares) / np.log(len(weights)))
