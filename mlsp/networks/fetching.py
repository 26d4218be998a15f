"""Fetching a network once, and keeping it for the models that need it."""

from __future__ import annotations

import contextlib
import logging
import math
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import filelock

from mlsp._plumbing import cache
from mlsp._plumbing.errors import MlspError, import_extra
from mlsp._plumbing.files import atomic, file_digest
from mlsp._plumbing.parallel import progress
from mlsp.networks.known import Download, Known, known_networks

log = logging.getLogger("mlsp")

_MEGABYTE, _SECONDS_TO_WAIT = 10**6, 30


def fetched(known: Known) -> Path:
    """The network's file, with its classes and any range model beside it."""
    folder, file = _folder() / known.name, known.files[0]

    def is_whole() -> bool:
        parts = (folder / name for name in _parts(known))
        return all(part.is_file() for part in parts) and file.is_at(folder / file.name)

    if not is_whole():
        with _only_one_fetching(known):
            if not is_whole():
                _fetch(known, folder)
    return folder / file.name


def keep(path: Path) -> None:
    """Copy a model's network, so that the model opens without being told where it is."""
    digest = file_digest(path)
    if not _kept_copy(digest):
        try:
            with atomic(_folder() / digest[:16] / path.name) as partial:
                shutil.copyfile(path, partial)
        except MlspError as error:
            log.warning("%s So the model will need --weights %s.", error, path)


def kept(digest: str) -> Path | None:
    """The network with this SHA-256, if it was kept or can be fetched."""
    return _kept_copy(digest) or next(map(fetched, _named(digest)), None)


def _named(digest: str) -> list[Known]:
    return [known for known in known_networks() if known.files[0].sha256 == digest]


def _kept_copy(digest: str) -> Path | None:
    copies = [copy for copy in _folder().glob("*/[!.]*") if copy.parent.name == digest[:16]]
    copies += [_folder() / known.name / known.files[0].name for known in _named(digest)]
    return next((copy for copy in copies if copy.is_file() and file_digest(copy) == digest), None)


def _folder() -> Path:
    return cache.root() / "networks"


def _parts(known: Known) -> list[str]:
    return [known.files[0].name, known.names[0], *known.ranges[:1]]


@contextlib.contextmanager
def _only_one_fetching(known: Known) -> Iterator[None]:
    try:
        _folder().mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(_folder() / f"{known.name}.lock"):
            yield
    except OSError as error:
        raise MlspError(
            f"Cannot keep {known.title} in {_folder()}: {error.strerror or error}. "
            "Name another folder with MLSP_CACHE."
        ) from error


def _fetch(known: Known, folder: Path) -> None:
    """All goes to a folder of its own, which takes its place only once it has been checked."""
    log.warning("%s", known.credit())
    partial = folder.with_name(f".{known.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    try:
        for download in known.downloads:
            target = partial / download.url.rpartition("/")[2]
            _download(known, download, target)
            if target.suffix == ".zip":
                _unpack(known, target)
        if not known.files[0].is_at(partial / known.files[0].name):
            raise _wrong_content(known, known.files[0].name, "its SHA-256 differs")
        shutil.rmtree(folder, ignore_errors=True)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    log.info("%s is kept in %s.", known.title, folder)


def _download(known: Known, download: Download, target: Path) -> None:
    requests = import_extra("requests", "embedding")
    mirror = os.environ.get("MLSP_MIRROR")
    url = f"{mirror.rstrip('/')}/{target.name}" if mirror else download.url
    megabytes = math.ceil(download.size / _MEGABYTE)
    log.info("Fetching %d MB from %s", megabytes, url)
    try:
        with requests.get(url, stream=True, timeout=_SECONDS_TO_WAIT) as reply:
            reply.raise_for_status()
            with target.open("wb") as file:
                for block in progress(reply.iter_content(_MEGABYTE), megabytes, "Megabytes"):
                    file.write(block)
                    if file.tell() > 2 * download.size:
                        raise _wrong_content(known, target.name, "it is far too long")
    except requests.RequestException as error:
        refusal = error.response
        cause = (
            "no connection, or a broken one" if refusal is None else f"HTTP {refusal.status_code}"
        )
        raise MlspError(
            f"Cannot fetch {known.title} from {url}: {cause}. Try again, or download "
            f"{' and '.join(each.url for each in known.downloads)} on another machine, unpack "
            f"any archive, and give the folder in place of the name {known.aliases[0]}."
        ) from error
    if download.sha256 not in (None, file_digest(target)):
        raise _wrong_content(known, target.name, "its SHA-256 differs")


def _unpack(known: Known, archive: Path) -> None:
    try:
        with zipfile.ZipFile(archive) as opened:
            opened.extractall(archive.parent, _parts(known))
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError) as error:
        raise _wrong_content(known, archive.name, str(error).strip('"')) from error
    archive.unlink()


def _wrong_content(known: Known, name: str, cause: str) -> MlspError:
    return MlspError(
        f"The {name} that arrived is not that of {known.title} ({cause}), so nothing was kept."
    )
