"""Scoring pieces of audio, in this process or in another."""

import os
import signal
import threading
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlsp import cache
from mlsp.audio import decode
from mlsp.audio.clip import Clip
from mlsp.data.dataset import Item
from mlsp.errors import MlspError
from mlsp.parallel import one_library_thread, workers
from mlsp.survey.model import TrainedModel, load_model
from mlsp.survey.plan import Piece

Outcome = np.ndarray | str  # A piece's scores (windows, species), or why there are none.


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


_installed: dict[str, TrainedModel | MlspError] = {}


def score_pieces(model: TrainedModel, pieces: list[Piece]) -> list[Outcome]:
    """Each window goes through the pipeline as a clip of its own."""
    windows: list[list[Item] | str] = []
    for piece in pieces:
        try:
            windows.append(_windows(piece))
        except MlspError as error:
            windows.append(str(error))
    with workers(1):
        items = [item for found in windows if not isinstance(found, str) for item in found]
        scores = model.pipeline.predict(items).to_numpy(np.float32)
    sizes = [0 if isinstance(found, str) else len(found) for found in windows]
    parts = np.split(scores, np.cumsum(sizes)[:-1])
    return [
        found if isinstance(found, str) else part
        for found, part in zip(windows, parts, strict=True)
    ]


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


def _windows(piece: Piece) -> list[Item]:
    source, (starts, ends) = piece.source, piece.spans()
    samples = decode.read(source.path, int(starts[0]), int(ends[-1]), channel=source.channel)
    rate = source.info.sample_rate
    return [
        Item(
            f"{source.name}@{start / rate:g}",
            Clip.from_samples(samples[start - starts[0] : end - starts[0]], rate),
            source.site,
        )
        for start, end in zip(starts, ends, strict=True)
    ]
