"""Scoring pieces of audio, in this process or in another."""

import gc
import os
import signal
import threading
import time
import zlib
from typing import NamedTuple

import numpy as np
import xxhash

from mlsp._plumbing import cache
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import first_found, stamp
from mlsp._plumbing.parallel import workers
from mlsp.audio import decode
from mlsp.audio.channels import mix_channels
from mlsp.audio.clip import Clip
from mlsp.audio.info import Span
from mlsp.data.dataset import Item
from mlsp.inference.plan import AudioFile, Piece
from mlsp.inference.scorers import Scorer, Stretch
from mlsp.inference.store import WINDOW_RECORD, Stored
from mlsp.networks.embedding_store import Embedded, gathering
from mlsp.plugin.shipment import Shipment, install

CHANGED = "it changed during the scan"
_SILENCE_SECONDS = 0.1
_CHECKSUM_STRIDE = 17


class Scored(NamedTuple):
    """A digest of a piece's audio, and its results. None says that the store has them already."""

    content: str
    stored: Stored | None
    embedded: Embedded | None = None  # What a pretrained network made of its task's audio.


Outcome = Scored | str  # Text says why a piece could not be scored.


class _Heard(NamedTuple):
    content: str
    windows: np.ndarray | None
    stretches: list[Stretch]


def score_pieces(scorer: Scorer, pieces: list[Piece]) -> list[Outcome]:
    """Score pieces together. A failure of any kind costs only the piece that causes it."""
    try:
        heard = [_hear(piece) for piece in pieces]
        with workers(1), gathering(pieces[0].store) as embedded:
            outputs = scorer.run([stretch.item for found in heard for stretch in found.stretches])
    except Exception as error:
        if len(pieces) > 1:
            return [outcome for piece in pieces for outcome in score_pieces(scorer, [piece])]
        cause = str(error) if isinstance(error, MlspError) else f"{type(error).__name__}: {error}"
        for path in (pieces[0].file.path, pieces[0].file.named):
            cause = cause.removeprefix(f"{path}: ")
        return [cause.removesuffix(".")]
    outcomes: list[Outcome] = []
    for content, windows, stretches in heard:
        own, outputs = outputs[: len(stretches)], outputs[len(stretches) :]
        if windows is None:
            outcomes.append(Scored(content, None))
        else:
            values = scorer.gather(own, stretches, len(windows))
            outcomes.append(Scored(content, Stored(windows, values), embedded))
            embedded = {}
    return outcomes


def start_local_worker(token: str, shipment: Shipment, parent: int) -> None:
    """Set up a process that leaves Ctrl-C to its parent, and ends if its parent is killed."""

    def watch_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # Windows does not give an orphan a new parent.
        threading.Thread(target=watch_parent, daemon=True).start()
    gc.disable()  # Importing makes many objects and no garbage.
    install(token, shipment)
    gc.freeze()  # Without psutil, loky would sweep all those every second.
    gc.enable()


def _hear(piece: Piece) -> _Heard:
    file, rate = piece.file, piece.file.info.sample_rate
    starts, ends = (part.tolist() for part in piece.spans())
    stretches = [file.stretches(start, end) for start, end in zip(starts, ends, strict=True)]
    first = min(stretches[0][0][0], starts[0])
    samples, lost = _read(file, first, max(stretches[-1][-1][1], ends[-1]))
    sound = xxhash.xxh3_128_hexdigest(np.ascontiguousarray(samples).data)
    content = cache.digest(sound, lost, piece.cut(), rate, file.info.frames, file.info.triggered)
    if content == piece.likely_content:
        return _Heard(content, None, [])
    # Overlapping windows must not count their shared audio twice.
    following = file.tiling.spans(piece.first + 1, piece.last + 1)[0]
    if piece.last == file.tiling.windows:
        following[-1] = ends[-1]
    windows, heard = np.zeros(len(starts), WINDOW_RECORD), []
    for row, (record, start) in enumerate(zip(windows, starts, strict=True)):
        end = min(ends[row], following[row])
        own = samples[:, start - first : end - first]
        gaps = [
            (max(low, start), min(high, end)) for low, high in lost if low < end and high > start
        ]
        silent = 0 if file.info.triggered else _silent_frames(own, rate)
        record["effort"] = (end - start - max(silent, sum(high - low for low, high in gaps))) / rate
        record["lost"] = (gaps[0][0] / rate, gaps[-1][1] / rate) if gaps else (0, 0)
        record["checksum"] = zlib.crc32(own[:, ::_CHECKSUM_STRIDE].tobytes())
        if file.is_too_short:
            record["effort"] = 0
            continue
        if not _has_sound(samples[:, start - first : ends[row] - first]):
            continue
        for low, high in stretches[row]:
            clip = Clip.from_samples(
                mix_channels(samples[:, low - first : high - first], rate), rate
            )
            item = Item(f"{file.name}@{low / rate:g}", clip, file.heard_site)
            heard.append(Stretch(item, low / rate, row))
    return _Heard(content, windows, heard)


def _read(file: AudioFile, first: int, last: int) -> tuple[np.ndarray, list[Span]]:
    """The chosen channels, unless the file is no longer the one that was planned for."""
    path = file.path
    if not (os.path.exists(path) and stamp(path) == file.stamp):
        # Another machine has other links and times, so it is the header that must be the same.
        path = first_found([file.named, file.path])
        if decode.probe(path) != file.info:
            raise MlspError(CHANGED)
    samples, lost = decode.read(path, first, last, file.info)
    channel = file.listening.channel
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
