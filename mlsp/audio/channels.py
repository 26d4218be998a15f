"""One signal from several microphones, in which none can cancel another.

Averaging samples cancels every frequency that reaches spaced microphones half a cycle apart. Here
each point of the spectrogram gets the channels' mean power instead. It takes its phase from their
sum, once each frequency of each channel has been turned into step with the loudest channel.
"""

import cv2
import numpy as np

_FRAME_SECONDS = 0.023


def mix_channels(channels: np.ndarray, sample_rate: int) -> np.ndarray:
    """Mono float32 from (channels, frames). Silent channels and exact copies are left out."""
    if len(channels) == 1:
        return np.asarray(channels[0])
    peaks = np.abs(channels).max(axis=1)
    if not np.isfinite(peaks).all():
        return mix_channels(np.nan_to_num(channels, nan=0, posinf=0, neginf=0), sample_rate)
    loudest, *others = np.argsort(-peaks, kind="stable")
    others = [
        row for row in others if peaks[row] and not np.array_equal(channels[row], channels[loudest])
    ]
    if not others:
        return np.asarray(channels[loudest])
    # Loading numba takes most of a second, which mono audio can often do without.
    from mlsp.audio.channel_kernels import combine, cut_frames

    hop, length = 2 ** round(np.log2(_FRAME_SECONDS * sample_rate / 2)), channels.shape[1]
    taper = np.sin(np.pi * (np.arange(2 * hop) + 0.5) / (2 * hop)).astype(np.float32)
    spectra = np.empty((1 + len(others), -(-length // hop) + 1, 2 * hop), np.float32)
    for row, frames in zip((loudest, *others), spectra, strict=True):
        # Scaled to a peak of 1, so that squares neither overflow nor vanish.
        cut_frames(channels[row], taper / peaks[loudest], frames)
        cv2.dft(frames, frames, cv2.DFT_ROWS)
    combine(spectra)
    frames = cv2.idft(spectra[0], spectra[0], cv2.DFT_ROWS | cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT)
    frames *= taper * peaks[loudest]
    return np.asarray((frames[1:, :hop] + frames[:-1, hop:]).ravel()[:length])
