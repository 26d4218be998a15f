"""AudioMoth's triggered recordings, which leave out the quiet between sounds.

A quiet stretch is stored as one 512-byte block, aligned in the file. Its first 32 samples are +1 or
-1, and give the number of blocks that it stands for, lowest bit first. The rest are 0.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

_BLOCK_SAMPLES, _COUNT_BITS = 256, 32
_BLOCKS_AT_ONCE = 2**15
_NAME = re.compile(r"\d_?T(?![A-Za-z0-9])", re.IGNORECASE)
_COMMENT = re.compile(r"AudioMoth.*(amplitude threshold was|frequency trigger)", re.IGNORECASE)
_LONGEST_PAUSE_SAMPLES = 7 * 86_400 * 384_000

Pauses = tuple[tuple[int, int], ...]  # Each marker's stored position, and the samples it replaces.


def is_triggered(path: Path, comment: str) -> bool:
    """Whether the name ends in T, or the recorder's comment speaks of a trigger."""
    return bool(_NAME.search(path.stem) or _COMMENT.search(comment))


def find_pauses(path: Path, first_byte: int, frames: int) -> Pauses:
    """The markers among 16-bit mono samples that start at ``first_byte``."""
    aligned = -first_byte % (2 * _BLOCK_SAMPLES) // 2
    pauses = []
    for first in range(aligned, frames, _BLOCKS_AT_ONCE * _BLOCK_SAMPLES):
        count = min(_BLOCKS_AT_ONCE, (frames - first) // _BLOCK_SAMPLES) * _BLOCK_SAMPLES
        samples = np.fromfile(path, "<i2", count, offset=first_byte + 2 * first)
        blocks = samples.reshape(-1, _BLOCK_SAMPLES)
        for row in np.flatnonzero((np.abs(blocks[:, :_COUNT_BITS]) == 1).all(axis=1)):
            bits = np.flatnonzero(blocks[row, :_COUNT_BITS] == 1)
            replaced = sum(1 << int(bit) for bit in bits) * _BLOCK_SAMPLES
            if not blocks[row, _COUNT_BITS:].any() and replaced <= _LONGEST_PAUSE_SAMPLES:
                pauses.append((first + int(row) * _BLOCK_SAMPLES, replaced))
    return tuple(pauses)


def added_frames(pauses: Pauses) -> int:
    """How much longer the recording is than the file."""
    return sum(replaced - _BLOCK_SAMPLES for _, replaced in pauses)


def stored_runs(pauses: Pauses, first: int, last: int) -> Iterator[tuple[int, int, int]]:
    """The sound between two samples of the recording: each run's start, end and stored start."""
    stored = start = 0
    for marker, replaced in (*pauses, (2**62, 0)):
        end = start + marker - stored
        if max(start, first) < min(end, last):
            yield max(start, first), min(end, last), stored + max(first - start, 0)
        stored, start = marker + _BLOCK_SAMPLES, end + replaced
        if start >= last:
            return
