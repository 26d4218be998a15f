"""Where one run keeps its results, and the folder beside its output that lets it resume."""

from __future__ import annotations

import contextlib
import logging
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import filelock

from mlsp._plumbing.cache import window_folder
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import PathLike
from mlsp.inference.scorers import Scorer
from mlsp.inference.store import WindowStore

log = logging.getLogger("mlsp")

_RUNNING = "running"


@dataclass
class Workspace:
    """Set ``is_finished`` once there is nothing left to resume."""

    store: WindowStore
    last_run_died: bool
    is_finished: bool = False


def open_store(scorer: Scorer, folder: PathLike | None, journal: Path | None = None) -> WindowStore:
    """The lasting store if it can be used, or else one that goes with the journal or the run."""
    lasting = Path(folder or window_folder())
    store = _open_store(scorer, lasting, journal, is_named=bool(folder))
    store.embeddings = lasting.absolute()  # No code of the user's shapes those.
    return store


def _open_store(
    scorer: Scorer, folder: Path, journal: Path | None, *, is_named: bool
) -> WindowStore:
    if scorer.is_lasting():
        try:
            return WindowStore(folder, scorer.version, journal)
        except MlspError as error:
            if is_named:
                raise
            log.warning("%s Until then, nothing is kept for later.", error)
    elif is_named:
        log.warning(
            "No scores are kept in %s, as mlsp cannot tell when your own code changes.", folder
        )
    if journal:
        return WindowStore(journal, scorer.version, journal)
    scratch = tempfile.mkdtemp(prefix="mlsp-")
    store = WindowStore(Path(scratch), scorer.version)
    weakref.finalize(store, shutil.rmtree, scratch, ignore_errors=True)
    return store


@contextlib.contextmanager
def open_workspace(
    scorer: Scorer, store: PathLike | None, output: Path | None
) -> Iterator[Workspace]:
    """With an output, the journal is ``OUTPUT.resume``, and only one run may have it."""
    if output is None:
        with contextlib.closing(open_store(scorer, store)) as opened:
            yield Workspace(opened, last_run_died=False)
        return
    folder = output.with_name(f"{output.name}.resume")
    folder.mkdir(parents=True, exist_ok=True)
    last_run_died, lock = (folder / _RUNNING).exists(), filelock.FileLock(folder / "lock")
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise MlspError(f"Another scan is writing {output}.") from None
    try:
        (folder / _RUNNING).touch()
        with contextlib.closing(open_store(scorer, store, folder)) as opened:
            workspace = Workspace(opened, last_run_died)
            yield workspace
        if workspace.is_finished:
            for pattern in ("*.piece", ".*.partial", "*.sqlite"):
                for path in folder.glob(pattern):
                    path.unlink()
    finally:
        (folder / _RUNNING).unlink(missing_ok=True)
        lock.release()
        with contextlib.suppress(OSError):  # The folder stays if there is anything to resume.
            (folder / "lock").unlink(missing_ok=True)
            folder.rmdir()
