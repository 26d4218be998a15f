"""From the sounds in a file's windows to one row for each call."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

import numpy as np

from mlsp.inference.events import NO_SOUND, NO_SPECIES, SOUND, WindowCalls
from mlsp.inference.plan import Piece
from mlsp.survey.rows import Rows, ScoredPiece

# Sounds of one species that are closer than this are one call. So are two that meet at the edge
# between windows, where a frame or two is not heard.
_GAP_SECONDS = 0.05


def joined_calls(pieces: Iterable[ScoredPiece], cutoffs: np.ndarray) -> Iterator[Rows]:
    """Calls, piece by piece. One that may go on into the next piece waits for it."""
    waiting = before = np.zeros(0, SOUND)
    unpacked = ((scored, WindowCalls.unpacked(scored.values)) for scored in pieces)
    for current, following in pairwise(chain(unpacked, [None])):
        assert current is not None
        scored, stored = current
        own = _numbered_in_file(scored, stored)
        after = _numbered_in_file(*following) if following else own[:0]
        boxes = _across_edges(own, np.concatenate([before, own, after]))
        candidates, in_silence = _candidates(scored, stored, boxes)
        calls = _joined(np.concatenate([waiting, candidates]))
        earliest = _earliest_call(following[0].piece) if following else np.inf
        is_open = calls["box"][:, 1] >= earliest
        waiting, before = calls[is_open], own
        done = np.concatenate([calls[~is_open], in_silence])
        done = done[np.argsort(done["box"][:, 0], kind="stable")]
        done = done[done["score"] >= cutoffs[done["species"]]]
        start, end, low_hz, high_hz = done["box"].T
        yield Rows(
            start.round(3),
            end.round(3),
            done["species"],
            done["score"],
            low_hz.round(),
            high_hz.round(),
        )


def _earliest_call(piece: Piece) -> float:
    """No call of this piece or a later one reaches back further, even through the window before."""
    window, _, trained, _ = piece.file.listening
    return piece.seconds()[0] - window - trained


def _numbered_in_file(scored: ScoredPiece, stored: WindowCalls) -> np.ndarray:
    sounds = stored.sounds.copy()
    sounds["window"] += scored.piece.first
    return sounds


def _across_edges(sounds: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The sounds' boxes, each with any sound in a neighbouring window that continues it."""
    boxes = sounds["box"].copy()
    for window in np.unique(sounds["window"]):
        rows = np.flatnonzero(sounds["window"] == window)
        near = others["box"][abs(others["window"] - window) == 1]
        start, end, low_hz, high_hz = boxes[rows].T[..., None]
        meets = (start <= near[:, 1] + _GAP_SECONDS) & (near[:, 0] <= end + _GAP_SECONDS)
        meets &= (low_hz < near[:, 3]) & (near[:, 2] < high_hz)
        for row, other in zip(*np.nonzero(meets), strict=True):
            box = boxes[rows[row]]
            box[::2] = np.minimum(box[::2], near[other, ::2])
            box[1::2] = np.maximum(box[1::2], near[other, 1::2])
    return boxes


def _candidates(
    scored: ScoredPiece, stored: WindowCalls, boxes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each species that is reported in a window, its best sound and those given to it.

    Silent windows come apart. They have no sound, so each stands for itself.
    """
    given = stored.sounds.copy()
    given["box"] = boxes
    given = given[given["species"] != NO_SPECIES]
    given = given[scored.is_row[given["window"], given["species"]]]
    rows = scored.rows()
    numbers = np.broadcast_to(stored.best, scored.is_row.shape)[scored.is_row]
    best = np.zeros(len(numbers), SOUND)
    best["species"], best["score"] = rows.species, rows.score
    best["box"][:, 0], best["box"][:, 1] = rows.start, rows.end
    best["box"][:, 3] = scored.piece.file.info.sample_rate / 2
    has_sound = numbers != NO_SOUND
    best["box"][has_sound] = boxes[numbers[has_sound]]
    return np.concatenate([given, best[has_sound]]), best[~has_sound]


def _joined(sounds: np.ndarray) -> np.ndarray:
    """One for each run of a species' sounds, with its best score."""
    if not len(sounds):
        return sounds
    sounds = sounds[np.lexsort((sounds["box"][:, 0], sounds["species"]))]
    # Each species gets a stretch of time of its own, so that one running maximum serves all.
    times = sounds["box"][:, :2]
    starts, ends = times.T + sounds["species"] * (times.max() + 1)
    is_first = np.append(True, starts[1:] > np.maximum.accumulate(ends)[:-1] + _GAP_SECONDS)
    firsts = np.flatnonzero(is_first)
    calls = sounds[firsts]
    calls["box"][:, ::2] = np.minimum.reduceat(sounds["box"][:, ::2], firsts)
    calls["box"][:, 1::2] = np.maximum.reduceat(sounds["box"][:, 1::2], firsts)
    calls["score"] = np.maximum.reduceat(sounds["score"], firsts)
    return np.asarray(calls)
