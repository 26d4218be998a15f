"""What the decoders return."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from mlsp._plumbing.errors import some
from mlsp.audio.triggered import Pauses

Span = tuple[int, int]  # From one sample up to another.


class PacketIndex(NamedTuple):
    """For a stream with no time stamps, by byte position: where some packets start, in the
    stream's ticks, which packets are tags or rubble, and whether any were rubble."""

    starts: Mapping[int, int]
    junk: frozenset[int]
    is_damaged: bool


@dataclass(frozen=True)
class AudioInfo:
    """What a file holds. ``frames`` is the length of the recording, whatever its header says.

    ``fault`` says what is missing from the end, if anything. A ``triggered`` recorder was listening
    during its silences.
    """

    sample_rate: int
    frames: int
    channels: int
    subtype: str
    comment: str = ""
    fault: str = ""
    triggered: bool = False
    needs_ffmpeg: bool = False
    pauses: Pauses = field(default=(), repr=False)
    index: PacketIndex | None = field(default=None, repr=False, compare=False)

    @property
    def seconds(self) -> float:
        return self.frames / self.sample_rate


class Decoded(NamedTuple):
    """Float32 ``samples`` (channels, frames), silent in the spans of the file that were lost."""

    samples: np.ndarray
    lost: list[Span]


CUT_SHORT = "Cut short, and read as far as it goes"
STALE_AIFF = "AIFF files that hold more than their header says, and are read only as far as it does"
CONVERTED_TRIGGER = (
    "Named as triggered but no longer WAV, so any pauses are lost and times are early"
)
JOINED_WAV = "WAV files joined end to end, of which only the first is read"


def fault_lines(files: Mapping[Any, AudioInfo]) -> list[str]:
    """A line for each kind of fault, which names the files that have it."""
    faults = dict.fromkeys(info.fault for info in files.values() if info.fault)
    return [
        f"{fault}: {some(name for name, info in files.items() if info.fault == fault)}."
        for fault in faults
    ]


def spans_text(spans: Iterable[tuple[float, float]]) -> str:
    """Spans of seconds for a message, with those that touch joined up."""
    joined: list[tuple[float, float]] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1] + 0.01:
            start, earlier_end = joined.pop()
            end = max(end, earlier_end)
        joined.append((start, end))
    return some((f"{start:.2f} to {end:.2f} s" for start, end in joined), 5)
