"""One signal from several microphones, in which none can cancel another.

Averaging samples cancels every frequency that reaches spaced microphones half a cycle apart. Here
each point of the spectrogram gets the channels' mean power instead. It takes its phase from their
sum, once each frequency of each channel has been turned into step with the loudest channel.
"""

import cv2
import numpy as np

from mlsp._numeric.jit import compiled

_FRAME_SECONDS = 0.023
_LEAST_COHERENCE = 0.2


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
    hop, length = 2 ** round(np.log2(_FRAME_SECONDS * sample_rate / 2)), channels.shape[1]
    taper = np.sin(np.pi * (np.arange(2 * hop) + 0.5) / (2 * hop)).astype(np.float32)
    spectra = np.empty((1 + len(others), -(-length // hop) + 1, 2 * hop), np.float32)
    for row, frames in zip((loudest, *others), spectra, strict=True):
        # Scaled to a peak of 1, so that squares neither overflow nor vanish.
        _cut_frames(channels[row], taper / peaks[loudest], frames)
        cv2.dft(frames, frames, cv2.DFT_ROWS)
    _combine(spectra)
    frames = cv2.idft(spectra[0], spectra[0], cv2.DFT_ROWS | cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT)
    frames *= taper * peaks[loudest]
    return np.asarray((frames[1:, :hop] + frames[:-1, hop:]).ravel()[:length])


@compiled
def _cut_frames(samples: np.ndarray, taper: np.ndarray, frames: np.ndarray) -> None:
    """Tapered frames that overlap by half. The first starts half a frame before the samples."""
    for number, frame in enumerate(frames):
        start = (number - 1) * (len(taper) // 2)
        skipped = max(-start, 0)
        inside = samples[start + skipped : start + len(taper)]
        gains, filled = taper[skipped:], frame[skipped:]
        frame[:] = 0
        for at in range(len(inside)):
            filled[at] = inside[at] * gains[at]


@compiled
def _combine(spectra: np.ndarray) -> None:
    """Put the mix in the first channel. OpenCV packs real and imaginary parts from column 1 on."""
    count, frames, width = spectra.shape
    bins, tiny = width // 2 - 1, np.float32(1e-30)
    turn_real, turn_imaginary, energy = np.zeros((3, count, bins), np.float32)
    for channel in range(count):
        real, imaginary, total = turn_real[channel], turn_imaginary[channel], energy[channel]
        for frame in range(frames):
            lead, own = spectra[0, frame, 1:], spectra[channel, frame, 1:]
            for at in range(bins):
                real[at] += lead[2 * at] * own[2 * at] + lead[2 * at + 1] * own[2 * at + 1]
                imaginary[at] += lead[2 * at + 1] * own[2 * at] - lead[2 * at] * own[2 * at + 1]
                total[at] += own[2 * at] * own[2 * at] + own[2 * at + 1] * own[2 * at + 1]
        # Where two channels have nothing in common, a turn would only scramble the phases.
        real += np.float32(_LEAST_COHERENCE) * np.sqrt(energy[0]) * np.sqrt(energy[channel])
        size = np.hypot(real, imaginary) + tiny
        real /= size
        imaginary /= size
    sums = np.empty((3, bins), np.float32)
    real, imaginary, power = sums[0], sums[1], sums[2]
    for frame in range(frames):
        sums[:] = 0
        for channel in range(count):
            own, cosine, sine = (
                spectra[channel, frame, 1:],
                turn_real[channel],
                turn_imaginary[channel],
            )
            for at in range(bins):
                real[at] += own[2 * at] * cosine[at] - own[2 * at + 1] * sine[at]
                imaginary[at] += own[2 * at] * sine[at] + own[2 * at + 1] * cosine[at]
                power[at] += own[2 * at] * own[2 * at] + own[2 * at + 1] * own[2 * at + 1]
        mixed = spectra[0, frame, 1:]
        for at in range(bins):
            summed = real[at] * real[at] + imaginary[at] * imaginary[at]
            gain = np.sqrt(power[at] / (np.float32(count) * summed + tiny))
            mixed[2 * at], mixed[2 * at + 1] = real[at] * gain, imaginary[at] * gain
