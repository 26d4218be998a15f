"""Scoring pieces of audio, in this process or in another."""

import os
import signal
import threading
import time
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlsp import cache
from mlsp.audio import decode
from mlsp.audio.channels import mix_channels
from mlsp.audio.clip import Clip
from mlsp.audio.info import Span
from mlsp.data.dataset import Item
from mlsp.errors import MlspError
from mlsp.files import stamp
from mlsp.parallel import one_library_thread, workers
from mlsp.survey.model import TrainedModel, load_model
from mlsp.survey.plan import Piece, Source

Outcome = np.ndarray | str  # A record for each of a piece's windows, or why there are none.
CHANGED = "it changed during the scan"
_SILENCE_SECONDS = 0.1
_CHECKSUM_STRIDE = 17


class Shipment(NamedTuple):
    """All that another process needs to load a model."""

    content: bytes
    plugins: list[Path]
    weights: list[Path]
    code_version: str

    @classmethod
    def of(cls, model: TrainedModel) -> "Shipment":
        plugins, weights = (
            [path.resolve() for path in p] for p in (model.plugins, model.weights())
        )
        return cls(model.to_bytes(), plugins, weights, cache.code_version())


class _Heard(NamedTuple):
    """A piece's records, still without scores, and the clips to score with each one's window."""

    records: np.ndarray
    clips: list[Item]
    windows: list[int]


_installed: dict[str, TrainedModel | MlspError] = {}


def record_type(species: int) -> np.dtype:
    """What is kept of a window.

    ``effort`` is the seconds of sound up to the next window. ``lost`` is the span of seconds that
    could not be decoded, or zeros. ``checksum`` tells a copy of the recording.
    """
    return np.dtype(
        [("effort", "f8"), ("lost", "f8", (2,)), ("checksum", "u4"), ("scores", "f4", (species,))]
    )


def score_pieces(model: TrainedModel, pieces: list[Piece]) -> list[Outcome]:
    """Score pieces together. A failure of any kind costs only the piece that causes it."""
    try:
        heard = [_hear(piece, len(model.species)) for piece in pieces]
        with workers(1):
            scores = model.pipeline.predict([clip for found in heard for clip in found.clips])
    except Exception as error:
        if len(pieces) > 1:
            return [outcome for piece in pieces for outcome in score_pieces(model, [piece])]
        cause = str(error) if isinstance(error, MlspError) else f"{type(error).__name__}: {error}"
        return [cause.removeprefix(f"{pieces[0].source.path}: ").removesuffix(".")]
    parts = np.split(scores.to_numpy(np.float32), np.cumsum([len(found.clips) for found in heard]))
    for found, part in zip(heard, parts, strict=False):
        np.maximum.at(found.records["scores"], found.windows, part)
    return [found.records for found in heard]


def install(token: str, shipment: Shipment) -> None:
    """Load a model once in a worker. A failure is kept for its first task to report."""
    one_library_thread()
    try:
        if shipment.code_version != cache.code_version():
            raise MlspError(
                "A worker has another version of mlsp, numpy or OpenCV. Install the same."
            )
        model = load_model(shipment.content, plugins=shipment.plugins, weights=shipment.weights)
        _installed[token] = model
    except MlspError as error:
        _installed[token] = error


def uninstall(token: str) -> None:
    """Free a worker's copy of a model."""
    _installed.pop(token, None)


def score_installed(token: str, pieces: list[Piece]) -> list[Outcome]:
    """``score_pieces`` with a model that ``install`` loaded."""
    model = _installed[token]
    if isinstance(model, MlspError):
        raise model
    return score_pieces(model, pieces)


def start_local_worker(token: str, shipment: Shipment, parent: int) -> None:
    """Set up a process that leaves Ctrl-C to its parent, and ends if its parent is killed."""

    def watch_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # Windows does not give an orphan a new parent.
        threading.Thread(target=watch_parent, daemon=True).start()
    install(token, shipment)


def _hear(piece: Piece, species: int) -> _Heard:
    source, rate = piece.source, piece.source.info.sample_rate
    starts, ends = (part.tolist() for part in piece.spans())
    stretches = [source.stretches(start, end) for start, end in zip(starts, ends, strict=True)]
    first = min(stretches[0][0][0], starts[0])
    samples, lost = _read(source, first, max(stretches[-1][-1][1], ends[-1]))
    # Overlapping windows must not count their shared audio twice.
    following = source.tiling.spans(piece.first + 1, piece.last + 1)[0]
    if piece.last == source.tiling.windows:
        following[-1] = ends[-1]
    heard = _Heard(np.zeros(len(starts), record_type(species)), [], [])
    for row, (record, start) in enumerate(zip(heard.records, starts, strict=True)):
        end = min(ends[row], following[row])
        own = samples[:, start - first : end - first]
        gaps = [
            (max(low, start), min(high, end)) for low, high in lost if low < end and high > start
        ]
        silent = 0 if source.info.triggered else _silent_frames(own, rate)
        record["effort"] = (end - start - max(silent, sum(high - low for low, high in gaps))) / rate
        record["lost"] = (gaps[0][0] / rate, gaps[-1][1] / rate) if gaps else (0, 0)
        record["checksum"] = zlib.crc32(own[:, ::_CHECKSUM_STRIDE].tobytes())
        if source.is_too_short:
            record["effort"] = 0
            continue
        if not _has_sound(samples[:, start - first : ends[row] - first]):
            continue
        for low, high in stretches[row]:
            clip = Clip.from_samples(
                mix_channels(samples[:, low - first : high - first], rate), rate
            )
            heard.clips.append(Item(f"{source.name}@{low / rate:g}", clip, source.site))
            heard.windows.append(row)
    return heard


def _read(source: Source, first: int, last: int) -> tuple[np.ndarray, list[Span]]:
    """The chosen channels, unless the file is no longer the one that was planned for."""
    # Another machine's copy has other times, so it is the header that must be the same.
    if stamp(source.path) != source.stamp and decode.probe(source.path) != source.info:
        raise MlspError(CHANGED)
    samples, lost = decode.read(source.path, first, last, source.info)
    channel = source.listening.channel
    return samples[channel - 1 : channel] if channel else samples, lost


def _has_sound(samples: np.ndarray) -> bool:
    return bool(samples[:, ::_CHECKSUM_STRIDE].any() or samples.any())


def _silent_frames(samples: np.ndarray, rate: int) -> int:
    """How much is digital silence: whole tenths of a second in which no channel moves."""
    size = min(round(_SILENCE_SECONDS * rate), samples.shape[1])
    blocks = samples[:, : samples.shape[1] // size * size].reshape(len(samples), -1, size)
    # Most blocks are cleared by their first few samples.
    still = blocks[:, ~(np.ptp(blocks[:, :, :8], axis=2) > 0).any(axis=0)]
    count = int((~(np.ptp(still, axis=2) > 0).any(axis=0)).sum())
    return samples.shape[1] if count == blocks.shape[1] else count * size
