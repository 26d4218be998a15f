"""Finished pieces, kept beside the output so that an interrupted scan can resume."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import filelock
import numpy as np

from mlsp import cache
from mlsp.errors import MlspError
from mlsp.survey.plan import Piece


class Checkpoints:
    """Scores keyed by the model, the code, the file and every setting that shapes them."""

    def __init__(self, folder: Path, model_digest: str) -> None:
        self.folder, self.model_digest = folder, model_digest
        self.finished = False

    def read(self, piece: Piece) -> np.ndarray | None:
        """A piece's scores, if they were saved whole."""
        key = self._key(piece)
        return cache.read_entry(self.folder / f"{key}.piece", key)

    def write(self, piece: Piece, scores: np.ndarray) -> None:
        """Save a piece's scores."""
        key = self._key(piece)
        cache.write_entry(self.folder / f"{key}.piece", key, scores)

    def _key(self, piece: Piece) -> str:
        source = piece.source
        audio = source.path, source.stamp, source.channel, source.site
        windows = source.window, source.hop, piece.first, piece.last
        return cache.digest(self.model_digest, cache.code_version(), audio, windows)


@contextlib.contextmanager
def open_checkpoints(output: Path | None, model_digest: str) -> Iterator[Checkpoints]:
    """Checkpoints in ``OUTPUT.resume``, for one scan at a time. They go once it is ``finished``."""
    if output is None:
        with tempfile.TemporaryDirectory() as scratch:
            yield Checkpoints(Path(scratch), model_digest)
        return
    folder = output.resolve().with_name(f"{output.resolve().name}.resume")
    folder.mkdir(parents=True, exist_ok=True)
    checkpoints = Checkpoints(folder, model_digest)
    try:
        with filelock.FileLock(folder / "lock", timeout=0):
            yield checkpoints
            if checkpoints.finished:
                for path in [*folder.glob("*.piece"), *folder.glob(".*.partial")]:
                    path.unlink()
    except filelock.Timeout:
        raise MlspError(f"Another scan is writing {output}.") from None
    if checkpoints.finished:
        with contextlib.suppress(OSError):
            (folder / "lock").unlink(missing_ok=True)
            folder.rmdir()
