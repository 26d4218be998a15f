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

_RUNNING = "running"


class Checkpoints:
    """Scores keyed by the model, the code, the file and every setting that shapes them."""

    def __init__(self, folder: Path, model_digest: str) -> None:
        self.folder, self.model_digest = folder, model_digest
        self.last_run_died = (folder / _RUNNING).exists()
        self.finished = False

    def read(self, piece: Piece) -> np.ndarray | None:
        """A piece's records, if they were saved whole."""
        key = self._key(piece)
        return cache.read_entry(self.folder / f"{key}.piece", key)

    def write(self, piece: Piece, records: np.ndarray) -> None:
        """Save a piece's records."""
        key = self._key(piece)
        cache.write_entry(self.folder / f"{key}.piece", key, records)

    def holds(self, piece: Piece) -> bool:
        """Whether a piece was saved whole."""
        return self.read(piece) is not None

    def _key(self, piece: Piece) -> str:
        source = piece.source
        audio = source.path, source.stamp, source.site
        windows = tuple(source.listening), piece.first, piece.last
        return cache.digest(self.model_digest, cache.code_version(), audio, windows)


@contextlib.contextmanager
def open_checkpoints(output: Path | None, model_digest: str) -> Iterator[Checkpoints]:
    """Checkpoints in ``OUTPUT.resume``, for one scan at a time. They go once it is ``finished``."""
    if output is None:
        with tempfile.TemporaryDirectory() as scratch:
            yield Checkpoints(Path(scratch), model_digest)
        return
    folder = output.with_name(f"{output.name}.resume")
    folder.mkdir(parents=True, exist_ok=True)
    checkpoints, lock = Checkpoints(folder, model_digest), filelock.FileLock(folder / "lock")
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise MlspError(f"Another scan is writing {output}.") from None
    try:
        (folder / _RUNNING).touch()
        yield checkpoints
        for pattern in ("*.piece", ".*.partial") if checkpoints.finished else ():
            for path in folder.glob(pattern):
                path.unlink()
    finally:
        (folder / _RUNNING).unlink(missing_ok=True)
        lock.release()
        with contextlib.suppress(OSError):  # The folder stays if there is anything to resume.
            (folder / "lock").unlink(missing_ok=True)
            folder.rmdir()
