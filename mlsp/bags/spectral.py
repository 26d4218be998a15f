"""Team Herbal Candy's segment descriptors: shape, cepstra and spectral properties."""

import numpy as np
import scipy.linalg

from mlsp.audio import memo
from mlsp.audio.clip import Clip
from mlsp.bags import descriptors
from mlsp.bags.segmenter import Segmenter

_CEPSTRA = 12
_MEL_BANDS = 40
_SUB_BANDS = 8
NAMES = (
    *descriptors.SHAPE,
    *(f"{kind}-{n}" for kind in ("mfcc", "delta-mfcc", "lpcc") for n in range(1, _CEPSTRA + 1)),
    *(f"sub-band-energy-{band}" for band in range(_SUB_BANDS)),
    "sub-band-entropy",
    "centroid",
    "roll-off",
    "flux",
)
_FLOOR = 1e-6  # Of a frame's peak power. Outside the segment's band there is nothing.


def spectral_descriptors(clip: Clip, segmenter: Segmenter) -> np.ndarray:
    """Descriptors of each segment's bounding box, averaged over its frames."""

    def compute() -> np.ndarray:
        image = segmenter.spectrogram.of(clip)
        pieces = []
        for first, last, low, high in segmenter.boxes(clip):
            pieces.append(np.zeros((len(image), last - first + 1), np.float32))
            pieces[-1][low : high + 1] = image[low : high + 1, first : last + 1]
        if not pieces:
            return np.zeros((0, len(NAMES)))
        shape_columns = [descriptors.NAMES.index(name) for name in descriptors.SHAPE]
        shapes = descriptors.segment_descriptors(clip, segmenter)[:, shape_columns]
        rate = segmenter.spectrogram.sample_rate or clip.rate
        return np.hstack([shapes, describe_spectra(pieces, rate)])

    return memo.remember(clip, f"spectral descriptors {segmenter.key()}", compute)


def describe_spectra(pieces: list[np.ndarray], rate: int) -> np.ndarray:
    """All of ``NAMES`` after the shape, for magnitude spectrograms: (pieces, 48)."""
    import librosa

    lengths = np.array([piece.shape[1] for piece in pieces])
    starts = np.cumsum(lengths) - lengths

    def averaged(frames: np.ndarray) -> np.ndarray:
        means: np.ndarray = np.add.reduceat(np.atleast_2d(frames), starts, axis=1) / lengths
        return means

    def changes(frames: np.ndarray) -> np.ndarray:
        steps = np.diff(frames, axis=1, prepend=0)
        steps[:, starts] = 0
        return steps

    # Side by side, so that librosa is called once. It expects the Nyquist bin.
    magnitudes = np.pad(np.hstack(pieces), ((0, 1), (0, 0)))
    magnitudes /= np.maximum(np.linalg.norm(magnitudes, axis=0), 1e-12)
    power = magnitudes**2
    mel = librosa.feature.melspectrogram(S=power, sr=rate, n_mels=_MEL_BANDS)
    mfcc = librosa.feature.mfcc(S=10 * np.log10(mel + _FLOOR**2), n_mfcc=_CEPSTRA + 1)[1:]
    bands = np.array([band.sum(axis=0) for band in np.array_split(power[:-1], _SUB_BANDS)])
    columns = [
        averaged(mfcc),
        averaged(np.abs(changes(mfcc))),
        np.array([_lpcc(spectrum) for spectrum in averaged(power).T]).T,
        averaged(bands),
        averaged(-(bands * np.log2(np.maximum(bands, 1e-12))).sum(axis=0)),
        averaged(librosa.feature.spectral_centroid(S=magnitudes, sr=rate)),
        averaged(librosa.feature.spectral_rolloff(S=magnitudes, sr=rate)),
        averaged(np.linalg.norm(changes(magnitudes), axis=0)),
    ]
    return np.vstack(columns).T


def _lpcc(power: np.ndarray) -> np.ndarray:
    """The cepstrum of the all-pole model of a power spectrum."""
    lags = np.fft.irfft(power.astype(float) + _FLOOR)
    predictor = scipy.linalg.solve_toeplitz(lags[:_CEPSTRA], lags[1 : _CEPSTRA + 1])
    response = np.abs(np.fft.rfft(np.append(1, -predictor), 1024))
    return np.fft.irfft(-2 * np.log(response + 1e-12))[1 : _CEPSTRA + 1]
