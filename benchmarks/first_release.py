"""Running release 0.1.0 on this machine's libraries. It needs the clone's history, and chardet."""

import contextlib
import io
import os
import subprocess
import tarfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

COMMIT = "3673a07"
ROOT = Path(__file__).resolve().parents[1]


@contextlib.contextmanager
def first_release(folder: Path) -> Iterator[None]:
    """Commands inside run its code, which is unpacked in the folder."""
    source = folder / COMMIT
    if not source.exists():
        archive = subprocess.check_output(["git", "archive", COMMIT, "mlsp", "features"], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(source, filter="data")
    paths = os.pathsep.join([str(source), str(source / "features")])
    with contextlib.chdir(source), mock.patch.dict(os.environ, PYTHONPATH=paths):
        yield
