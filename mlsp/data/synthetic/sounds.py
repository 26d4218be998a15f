"""Made-up birds, streams and rain at 16 kHz."""

from dataclasses import dataclass

import numpy as np

RATE = 16_000


@dataclass(frozen=True)
class Syllable:
    """A whistle whose pitch follows ``contour`` (in octaves) for ``seconds``."""

    contour: np.ndarray
    seconds: float
    vibrato_hz: float
    vibrato_octaves: float
    overtone: float

    @classmethod
    def invent(cls, random: np.random.Generator) -> "Syllable":
        return cls(
            contour=random.normal(0, 0.13, random.integers(2, 5)) + random.normal(0, 0.12),
            seconds=float(np.exp(random.uniform(np.log(0.04), np.log(0.4)))),
            vibrato_hz=random.uniform(25, 90),
            vibrato_octaves=float(random.choice([0, 0, 0.05])),
            overtone=float(random.choice([0, 0, 0.5])),
        )

    def sing(self, pitch_hz: float, tempo: float, random: np.random.Generator) -> np.ndarray:
        """One rendition. No two are quite alike."""
        progress = np.linspace(0, 1, round(self.seconds * tempo * RATE))
        knots = self.contour + random.normal(0, 0.02, len(self.contour))
        octaves = np.interp(progress, np.linspace(0, 1, len(knots)), knots)
        octaves += self.vibrato_octaves * np.sin(
            2 * np.pi * self.vibrato_hz * self.seconds * progress
        )
        hz = np.minimum(pitch_hz * 2**octaves, 0.48 * RATE)
        phase = 2 * np.pi * np.cumsum(hz) / RATE
        tone = np.sin(phase) + self.overtone * np.sin(2 * phase) * (hz < 0.24 * RATE)
        return np.asarray(tone * np.sqrt(np.abs(np.sin(np.pi * progress))))


@dataclass(frozen=True)
class Bird:
    """A species: a few syllables in a set order, at its own pitch and pace."""

    pitch_hz: float
    phrase: list[Syllable]
    gap_seconds: float

    @classmethod
    def invent(cls, random: np.random.Generator) -> "Bird":
        syllables = [Syllable.invent(random) for _ in range(random.integers(1, 4))]
        phrase = [
            s for s in syllables for _ in range(random.integers(1, 2 + int(0.35 / s.seconds)))
        ]
        return cls(random.uniform(1800, 6000), phrase, random.uniform(0.02, 0.15))

    def add_song(self, track: np.ndarray, loudness: float, random: np.random.Generator) -> None:
        """One individual sings its phrase once to three times, sometimes dropping a syllable."""
        pitch = self.pitch_hz * 2 ** random.normal(0, 0.04)
        for _ in range(random.integers(1, 4)):
            tempo, at = np.exp(random.normal(0, 0.08)), random.integers(int(0.85 * len(track)))
            for index, syllable in enumerate(self.phrase):
                sound = syllable.sing(pitch, tempo, random)[: max(len(track) - at, 0)]
                if index == 0 or random.random() > 0.15:
                    track[at : at + len(sound)] += sound * loudness * random.uniform(0.6, 1)
                at += len(sound) + round(self.gap_seconds * tempo * RATE)


def stream(samples: int, slope: float, random: np.random.Generator) -> np.ndarray:
    """Noise of about unit level at 4 kHz that falls with frequency, and swells like wind."""
    hz = np.fft.rfftfreq(samples, 1 / RATE)
    noise = np.fft.irfft(np.fft.rfft(random.normal(size=samples)) * ((hz + 300) / 4300) ** -slope)
    swell = np.linspace(0, samples, 8), random.uniform(0.85, 1.15, 8)
    return np.asarray(noise * np.interp(np.arange(samples), *swell))


def rain(samples: int, random: np.random.Generator) -> np.ndarray:
    """Drops on the microphone: short bursts of broad noise."""
    track = np.zeros(samples)
    decay = np.exp(-np.arange(400) / 70)
    for at in random.integers(samples - len(decay), size=random.integers(10, 50)):
        track[at : at + len(decay)] += (
            random.normal(size=len(decay)) * decay * random.uniform(4, 25)
        )
    return track
