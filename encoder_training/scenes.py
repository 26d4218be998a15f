"""Songs as a recorder would hear them: at a distance, among others, in weather, through a codec."""

import functools
from collections import deque
from collections.abc import Sequence
from math import log
from typing import NamedTuple

import cv2
import numpy as np

from encoder_training.drawing import HZ_PER_ENTRY, draw, echoes
from encoder_training.songs import Song, sing
from mlsp.audio.clip import Clip
from mlsp.audio.front_ends.bands import Bands

RATE, FRAMES = 44_100, 256
ZONES, STEPS = 16, 16  # The grid on which a scene says where its animals are.
_LEAD_IN = 48  # Frames before the scene, whose echoes reach into it.
_HISS_SECONDS = 120
_WINDOW_BLUR = np.array([[0.08], [0.84], [0.08]], np.float32)  # What drawing leaves of the taper.
_CLICK_BLUR = np.array([[0.17], [0.66], [0.17]], np.float32)  # The whole taper.


class Scene(NamedTuple):
    """The encoder's input (frames, rows), how plain each song is, and where any is heard."""

    level: np.ndarray
    plainness: np.ndarray
    is_animal: np.ndarray


class Stage:
    """Makes scenes. Power is relative to the steady noise, as the front end will make it."""

    def __init__(self, random: np.random.Generator) -> None:
        bands = Bands()
        self.random, self.front_end = random, bands
        self.row_hz, self.frame_seconds = bands.frequencies(RATE), bands.frame_seconds()
        self.rows = len(self.row_hz)
        self.octaves = np.log2(self.row_hz / 4000).astype(np.float32)
        entries = np.arange(0, self.row_hz[-1], HZ_PER_ENTRY)
        self.row_of_hz = np.interp(entries, self.row_hz, np.arange(self.rows))
        white = Clip.from_samples(random.normal(size=_HISS_SECONDS * RATE), RATE)
        hiss = bands.measure(white).values.T
        self.hiss = np.ascontiguousarray(hiss / hiss.mean(axis=0))
        self.far_voices: deque[np.ndarray] = deque(maxlen=512)

    def scene(self, sung: Sequence[np.ndarray]) -> Scene:
        """Mix some voices. The first is the loudest."""
        random = self.random
        decibels = 8 + random.gamma(2.2, 8.5)
        voices = []
        for rank, voice in enumerate(sung):
            fainter = random.uniform(0, max(decibels - 6, 6)) if rank else 0
            voices.append(voice * _power(decibels - fainter))
        steady = self._hiss() * self._gusts()
        noise = steady + self._chorus() + self._clatter()
        animals = sum(voices, np.zeros_like(noise))
        # Sound and noise add as waves, so their powers beat.
        beating = np.sqrt(2 * animals) * (self._hiss() - 1)
        power = np.maximum(noise + animals + beating, 0.05 * noise)
        passband = self._passband()
        level = self._level(self._coded(power), steady, passband)
        shares = [
            np.log(1 + voice * passband / (3 + np.abs(animals - voice))).sum() for voice in voices
        ]
        cells = (animals * passband / (noise - steady + 1)).reshape(STEPS, -1, self.rows)
        peaks = cells.max(axis=1).reshape(STEPS, ZONES, -1).max(axis=2)
        return Scene(level, np.array(shares), peaks > 3)

    def drips(self) -> np.ndarray:
        """The level of a scene with no animal, and a few sharp clicks, each of its own colour."""
        random, clicks = self.random, np.zeros((FRAMES, self.rows), np.float32)
        count = min(int(random.lognormal(0.6, 1.3)) + 1, 60)
        middle = random.uniform(-4.5, 0) if random.random() < 0.5 else random.uniform(-1, 1.5)
        away = (self.octaves - random.normal(middle, 0.6, (count, 1))) / random.lognormal(0.1, 0.5)
        spectra = _power(random.normal(random.uniform(4, 24), 5, (count, 1))) / (1 + away**2) ** 2
        np.add.at(clicks, random.integers(FRAMES, size=count), spectra)
        heard = cv2.filter2D(clicks * _power(3 * self._field(50, 10)), -1, _CLICK_BLUR)
        steady = self._hiss() * self._gusts()
        return self._level(steady + heard * self._hiss(), steady, self._passband())

    def voice(self, song: Song) -> np.ndarray:
        """One rendition, with a peak near 1."""
        random, frames = self.random, FRAMES + _LEAD_IN
        notes, starts = sing(song, FRAMES * self.frame_seconds, random)
        starts = starts + _LEAD_IN * self.frame_seconds
        tone, noisy = draw(notes, starts, frames, self.frame_seconds, self.row_hz, self.row_of_hz)
        dry = cv2.filter2D(tone + noisy * self._hiss(frames), -1, _WINDOW_BLUR)
        # Distance dulls a song, the ground combs it, and air and a turning head make it waver.
        tilt = random.normal(-1, 3) * self.octaves + random.uniform(0, 3.5) * self._curve(10)
        dry *= _power(tilt - random.exponential(0.5) * self.row_hz / 1000)
        dry *= _power(random.uniform(0, 3) * self._field(10, 4, frames))
        decay_seconds = random.lognormal(log(0.075), 0.55) * 2 ** (-0.2 * np.abs(self.octaves + 1))
        tail = echoes(dry, np.exp(-self.frame_seconds / decay_seconds).astype(np.float32))
        speckle = self._hiss(frames) * self._hiss(frames) ** 0.5
        wet = tail * speckle * _power(random.normal(-9, 8))
        if random.random() < 0.15:  # A wall or the edge of a wood.
            delay = random.integers(4, 40)
            wet[delay:] += dry[:-delay] * _power(random.uniform(-20, -5))
        voice = (dry + wet)[_LEAD_IN:]
        self.far_voices.append(_to_peak((0.3 * dry + tail)[_LEAD_IN:]))
        return _to_peak(voice)

    def _hiss(self, frames: int = FRAMES) -> np.ndarray:
        """The front end's own response to white noise, with a mean of 1."""
        first = self.random.integers(len(self.hiss) - frames)
        return np.asarray(self.hiss[first : first + frames])

    def _curve(self, bends: int) -> np.ndarray:
        """A smooth random function of frequency."""
        return self._field(1, bends, 1)[0]

    def _field(self, along_time: int, along_rows: int, frames: int = FRAMES) -> np.ndarray:
        """A smooth random image, through so many points."""
        points = self.random.standard_normal((along_time, along_rows), np.float32)
        return np.asarray(
            _through(along_time, frames) @ (points @ _through(along_rows, self.rows).T)
        )

    def _gusts(self) -> np.ndarray:
        """Wind, leaves, water and traffic: the noise swells, most of all at the bottom."""
        random = self.random
        decibels = random.exponential(0.7) * self._field(int(random.integers(2, 12)), 4)
        if random.random() < 0.4:
            bottom = np.exp(-self.row_hz / random.lognormal(log(450), 0.6), dtype=np.float32)
            decibels += random.exponential(4) * bottom * self._field(int(random.integers(4, 50)), 8)
        if random.random() < 0.2:  # Insects in chorus, or a machine.
            away = (np.arange(self.rows) - random.integers(self.rows)) / random.lognormal(0.7, 0.7)
            band = np.exp(-(away**2), dtype=np.float32)
            decibels += random.exponential(2) * band * self._field(int(random.integers(4, 120)), 1)
        return _power(np.minimum(decibels, 30))

    def _chorus(self) -> np.ndarray:
        """Birds too far off to name."""
        random, chorus = self.random, np.zeros((FRAMES, self.rows), np.float32)
        if self.far_voices and random.random() < 0.65:
            for index in random.integers(len(self.far_voices), size=random.integers(1, 6)):
                voice = np.roll(self.far_voices[index], random.integers(FRAMES), axis=0)
                chorus += voice * _power(random.normal(2, 3.5))
        return np.asarray(chorus * self._hiss())

    def _clatter(self) -> np.ndarray:
        """Rain, twigs, steps and handling: sudden, broad, and in no rhythm."""
        random, clatter = self.random, np.zeros((FRAMES, self.rows), np.float32)
        if random.random() > 0.25:
            return clatter
        count = min(int(random.lognormal(1.0, 1.2)) + 1, 60)
        centres = random.normal(random.uniform(-4.5, 1), 0.7, (count, 1))
        widths = random.lognormal(0.1, 0.5, (count, 1))
        decibels = random.normal(random.uniform(2, 20), 5, (count, 1))
        spectra = _power(decibels) / (1 + ((self.octaves - centres) / widths) ** 2) ** 2
        np.add.at(clatter, random.integers(FRAMES, size=count), spectra.astype(np.float32))
        thuds = cv2.GaussianBlur(clatter, (1, 0), sigmaX=0, sigmaY=random.lognormal(-0.3, 0.6))
        ringing = np.full(self.rows, random.uniform(0.3, 0.93), np.float32)
        return np.asarray((thuds + random.random() * echoes(thuds, ringing)) * self._hiss())

    def _coded(self, power: np.ndarray) -> np.ndarray:
        """A codec drops faint patches of the high bands, and noise reduction those of any."""
        random = self.random
        if random.random() > 0.2:
            return power
        lowest = random.integers(self.rows) if random.random() < 0.8 else 0
        faint = cv2.blur(power, (3, 4)) < random.uniform(0.6, 1.3)
        faint[:, :lowest] = False
        return np.where(faint, power * _power(-random.uniform(3, 20)), power)

    def _passband(self) -> np.ndarray:
        """1 for the rows that the sample rate and filters leave, and 0 for the others."""
        random = self.random
        top_hz = random.choice([7_600, 10_500, 11_400, 15_200, 16_000, *[22_050] * 7])
        bottom_hz = random.uniform(150, 900) if random.random() < 0.1 else 0
        return np.asarray((self.row_hz < top_hz) & (self.row_hz > bottom_hz), np.float32)

    def _level(self, power: np.ndarray, steady: np.ndarray, passband: np.ndarray) -> np.ndarray:
        """As the front end gives it, in a longer clip and under noise of some colour."""
        random = self.random
        around = np.vstack([power, steady[: random.integers(FRAMES + 1)]])
        pairs = around[:-1:4] + around[1::4]
        median = np.sort(np.ascontiguousarray(pairs.T), axis=1)[:, len(pairs) // 2] / 2
        colour = _power(random.normal(-2.5, 2) * self.octaves + 2.5 * self._curve(6)) * passband
        peak = ((power.max(axis=0) - median) * colour).max() * _power(random.exponential(3))
        floor = peak * _power(-random.uniform(28, 42)) + 1e-9
        ratio = (power * colour + floor) / (median * colour + floor)
        return np.asarray(np.log(0.5 + 0.5 * ratio), np.float32)


@functools.cache
def _through(points: int, length: int) -> np.ndarray:
    """The matrix (length, points) of cubic interpolation."""
    identity = np.eye(points, dtype=np.float32)
    return cv2.resize(identity, (points, length), interpolation=cv2.INTER_CUBIC)


def _power(decibels: float | np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(np.asarray(decibels, np.float32) * np.float32(log(10) / 10)))


def _to_peak(image: np.ndarray) -> np.ndarray:
    return np.asarray(image / (image.max() + 1e-12))
