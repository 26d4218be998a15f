"""Drawing notes straight into the front end's image, which is far quicker than making samples."""

from math import cos, exp, log, pi, sin, tanh

import numpy as np
from numba import njit

_STEPS_PER_FRAME, _STEPS_PER_FRAME_OF_A_STACK, _FEWEST_STEPS = 6, 2, 32
_WHISTLE_PARTIALS, _STACK_PARTIALS = 4, 28
_LOWEST_FUNDAMENTAL_HZ = 110.0
_PER_DECIBEL = log(10) / 10
HZ_PER_ENTRY = 4.0  # Of the table from Hz to rows.


@njit(cache=True, fastmath=True)
def draw(
    notes: np.ndarray,
    starts: np.ndarray,
    frames: int,
    frame_seconds: float,
    row_hz: np.ndarray,
    row_of_hz: np.ndarray,
) -> np.ndarray:
    """Power (2, frames, rows): the tonal part, and the mean of the noisy part."""
    rows = len(row_hz)
    image = np.zeros((2, frames, rows), np.float32)
    spacing = np.empty(rows)
    spacing[1:] = row_hz[1:] - row_hz[:-1]
    spacing[0] = spacing[1]
    for index in range(len(notes)):
        note, start = notes[index], starts[index] / frame_seconds
        seconds = exp(note.seconds)
        first = max(int(start), 0)
        last = min(int(start + seconds / frame_seconds) + 2, frames)
        if last <= first:
            continue
        tone = np.zeros((last - first, rows), np.float32)
        _trace(tone, note, start - first, frame_seconds, row_of_hz)
        gains = exp(_PER_DECIBEL * note.decibels) * _formants(note, row_hz)
        noisy_share = tanh(max(note.noisiness, 0)) ** 2
        if noisy_share:
            noise = tone.copy()
            _spread(noise, np.exp(-spacing / exp(note.pitch + note.noise_width)))
            image[1, first:last] += noise * (noisy_share * gains).astype(np.float32)
        # The window's own width, and that of a short note.
        _spread(tone, np.exp(-spacing / (16 + 0.4 / seconds)))
        image[0, first:last] += tone * ((1 - noisy_share) * gains).astype(np.float32)
    return image


@njit(cache=True, fastmath=True)
def _trace(
    tone: np.ndarray, note: np.record, start: float, frame_seconds: float, row_of_hz: np.ndarray
) -> None:
    """Follow each partial in small steps, sharing its power among the four nearest pixels."""
    seconds, is_stack = exp(note.seconds), note.stack > 0
    length = seconds / frame_seconds
    per_frame = _STEPS_PER_FRAME_OF_A_STACK if is_stack else _STEPS_PER_FRAME
    steps = max(int(length * per_frame), _FEWEST_STEPS)
    fundamental = max(exp(note.pitch - 1.3 * max(note.stack, 0)), _LOWEST_FUNDAMENTAL_HZ)
    partials = _partials(note)
    for step in range(steps):
        along = (step + 0.5) / steps
        frame = start + along * length
        if frame < 0 or frame >= len(tone) - 1:
            continue
        hz = fundamental * exp(_contour(note, along, along * seconds))
        power = _envelope(note, along, along * seconds) * length / steps
        early, late_share = int(frame), frame % 1
        for partial in range(len(partials)):
            entry = int(hz * (partial + 1) / HZ_PER_ENTRY)
            if entry >= len(row_of_hz):
                break
            row = row_of_hz[entry]
            low, high_share, share = int(row), row % 1, power * partials[partial]
            tone[early, low] += share * (1 - late_share) * (1 - high_share)
            tone[early, low + 1] += share * (1 - late_share) * high_share
            tone[early + 1, low] += share * late_share * (1 - high_share)
            tone[early + 1, low + 1] += share * late_share * high_share


@njit(cache=True, fastmath=True)
def _contour(note: np.record, along: float, seconds: float) -> float:
    """The logarithm of the pitch, over the note's own."""
    one = cos(pi * along ** exp(note.warp))
    two = 2 * one * one - 1
    three = 2 * one * two - one
    four = 2 * one * three - two
    five = 2 * one * four - three
    shape = note.slope * one + note.arch * two + note.wave * three
    shape += note.double_arch * four + note.double_wave * five
    hooks = _rare(note.first_hook) * (1 - along) ** 8 + _rare(note.last_hook) * along**8
    jump = _rare(note.jump) * (0.5 if 2 * along - 1 > 0.7 * tanh(note.jump_at) else -0.5)
    contour = 0.8 * tanh(exp(note.sweep) * shape / 0.8) + 0.2 * hooks + 0.15 * jump
    flutter = 2 * pi * 43 * seconds + 99 * note.pitch  # Its phase is new in each rendition.
    contour += exp(note.roughness) * 2 * sin(flutter) * sin(1.73 * flutter)
    if note.vibrato > 0:
        phase = 2 * pi * exp(note.vibrato_hz) * seconds
        contour += 0.11 * note.vibrato * sin(phase + tanh(note.vibrato_lean) * sin(phase))
    return float(contour)


@njit(cache=True, fastmath=True)
def _envelope(note: np.record, along: float, seconds: float) -> float:
    swell = max(sin(pi * along ** exp(note.lateness)), 1e-6) ** (2 * exp(note.roundness))
    power = swell * exp(note.ripple * cos(3 * pi * along) + note.fine_ripple * cos(8 * pi * along))
    if note.pulsing > 0:
        power *= exp(-3 * note.pulsing * (1 - cos(2 * pi * exp(note.pulse_hz) * seconds)))
    return float(power)


@njit(cache=True, fastmath=True)
def _partials(note: np.record) -> np.ndarray:
    """The power of each harmonic, before any formant."""
    ranks = np.arange(1.0, 1 + (_STACK_PARTIALS if note.stack > 0 else _WHISTLE_PARTIALS))
    uneven = np.exp(0.8 * (np.sin(note.unevenness * ranks) - sin(note.unevenness)))
    if note.stack > 0:
        return np.asarray(uneven)
    return np.asarray(uneven * ranks ** (min(note.overtone_decibels, -3) / 3))


@njit(cache=True, fastmath=True)
def _formants(note: np.record, row_hz: np.ndarray) -> np.ndarray:
    if note.stack <= 0:
        return np.ones(len(row_hz))
    width = exp(note.formant_width)
    away = (np.log(row_hz) - note.pitch) / width
    second = exp(_PER_DECIBEL * min(note.second_formant_decibels, 0))
    second_away = away - note.second_formant / width
    return np.asarray(1 / (1 + away**2) ** 3 + second / (1 + 2 * second_away**2) ** 3)


@njit(cache=True, fastmath=True)
def _spread(image: np.ndarray, carried: np.ndarray) -> None:
    """Blur along frequency, in place. Each row takes the share ``carried`` from its neighbour."""
    for _ in range(2):
        for row in range(1, image.shape[1]):
            for frame in range(len(image)):
                image[frame, row] += carried[row] * (image[frame, row - 1] - image[frame, row])
        for row in range(image.shape[1] - 2, -1, -1):
            for frame in range(len(image)):
                image[frame, row] += carried[row] * (image[frame, row + 1] - image[frame, row])


@njit(cache=True, fastmath=True)
def _rare(trait: float) -> float:
    """0 for most values."""
    return float(np.sign(trait) * max(abs(trait) - 0.7, 0))


@njit(cache=True, fastmath=True)
def echoes(dry: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """A tail of the same energy as ``dry``, in which each row keeps a share from frame to frame."""
    wet = np.zeros_like(dry)
    for frame in range(1, len(dry)):
        for row in range(dry.shape[1]):
            faded = kept[row] * wet[frame - 1, row] + (1 - kept[row]) * dry[frame - 1, row]
            wet[frame, row] = faded + np.float32(1e-20)  # Denormal numbers are slow.
    return wet
