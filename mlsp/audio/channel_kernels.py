"""The loops of ``mix_channels``."""

import numpy as np

from mlsp._numeric.jit import compiled

_LEAST_COHERENCE = 0.2


@compiled
def cut_frames(samples: np.ndarray, taper: np.ndarray, frames: np.ndarray) -> None:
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
def combine(spectra: np.ndarray) -> None:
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
