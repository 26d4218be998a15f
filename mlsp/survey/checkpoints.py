"""Finished pieces, kept beside the output so that an interrupted scan can resume."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import filelock
import numpy as np

from mlsp import cache
from mlsp.errors import MlspError
from mlsp.files import file_digest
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

    def note_written(self, path: Path) -> None:
        """Record an output's content, so that a resumed scan knows it from a corrected one."""
        (self.folder / f"{file_digest(path)}.written").touch()

    def wrote(self, path: Path) -> bool:
        """Whether an unfinished scan wrote this very content."""
        return (self.folder / f"{file_digest(path)}.written").exists()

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
    folder = output.with_name(f"{output.name}.resume")
    folder.mkdir(parents=True, exist_ok=True)
    checkpoints, lock = Checkpoints(folder, model_digest), filelock.FileLock(folder / "lock")
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise MlspError(f"Another scan is writing {output}.") from None
    try:
        yield checkpoints
        for pattern in ("*.piece", "*.written", ".*.partial") if checkpoints.finished else ():
            for path in folder.glob(pattern):
                path.unlink()
    finally:
        lock.release()
        with contextlib.suppress(OSError):  # The folder stays if there is anything to resume.
            (folder / "lock").unlink(missing_ok=True)
            folder.rmdir()
