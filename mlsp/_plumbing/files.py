"""Safe writing, and identifying files by their content."""

import contextlib
import functools
import hashlib
import logging
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mlsp._plumbing.errors import MlspError

log = logging.getLogger("mlsp")

PathLike = str | os.PathLike[str]
Stamp = tuple[int, int, int]
_SAMPLED_BLOCKS, _BYTES_IN_A_BLOCK = 3, 2048


@contextmanager
def atomic(path: PathLike, *, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path, for a file or a folder, that becomes ``path`` on success."""
    target = real_path(path)
    partial = target.with_name(f".{target.stem[:40]}.{uuid.uuid4().hex[:8]}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists() and not (target.is_file() or target.is_dir()):
            raise MlspError(f"Cannot write {path}: it is not an ordinary file.")
        yield partial
        if partial.is_dir() and target.is_dir():  # It may be someone's working directory.
            check_new_folder(target)
            for child in list(partial.iterdir()):
                shutil.move(child, target)
            return
        if durable and not partial.is_dir():
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise MlspError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if os.path.isdir(partial):
            shutil.rmtree(partial, ignore_errors=True)
        elif os.path.exists(partial):
            partial.unlink()


def write_bytes(path: PathLike, content: bytes, *, durable: bool = True) -> None:
    """Write atomically. A file that is checked when it is read need not be ``durable``."""
    with atomic(path, durable=durable) as partial:
        partial.write_bytes(content)


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 atomically."""
    write_bytes(path, text.encode(errors="surrogateescape"))


def path_list(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """One path or many, as a list."""
    is_many = isinstance(paths, Iterable) and not isinstance(paths, str | os.PathLike)
    listed = list(paths) if is_many else [paths]  # type: ignore[arg-type]
    if others := [path for path in listed if not isinstance(path, str | os.PathLike)]:
        raise MlspError(f"This takes paths of files or folders, not a {type(others[0]).__name__}.")
    return list(map(Path, listed))  # type: ignore[arg-type]


def real_path(path: PathLike) -> Path:
    """The absolute path with links followed. Unlike ``Path.resolve``, a loop is no error."""
    return Path(os.path.realpath(path))


def as_named(path: PathLike) -> Path:
    """The absolute path with no link followed, not even those on the way to the current folder."""
    shell_folder = os.environ.get("PWD", "")
    with contextlib.suppress(OSError):
        if os.path.isabs(shell_folder) and os.path.samefile(shell_folder, "."):
            return Path(shell_folder, path)
    return Path(path).absolute()


def spellings(path: PathLike) -> list[Path]:
    """Where another machine may have a file, if its links lead elsewhere."""
    return [as_named(path), real_path(path)]


def first_found(paths: list[Path]) -> Path:
    """The first that exists, or else the first."""
    return next(filter(os.path.exists, paths), paths[0])


def path_from(table: Path, path: Path) -> Path:
    """A path as a table should name it, so that the two can move together."""
    if path.absolute().drive != real_path(table).drive:
        return path.absolute()
    return Path(os.path.relpath(path, real_path(table).parent))


def record_path(table: Path) -> Path:
    """Where the record of a submission or a scan goes."""
    name = table.stem if table.suffix.lower() == ".csv" else table.name
    return table.with_name(f"{name}.record.json")


def check_new_folder(path: PathLike) -> None:
    """Refuse to write a folder over anything."""
    folder = Path(path)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise MlspError(f"{folder} exists and is not an empty folder. Choose a new one.")


def inode(path: PathLike) -> tuple[int, int]:
    """What is equal for all names of one file."""
    status = os.stat(path)
    return status.st_dev, status.st_ino


def stamp(path: Path) -> Stamp:
    """Facts that change when a file is rewritten or replaced."""
    try:
        status = path.stat()
    except OSError as error:
        raise MlspError(f"{path}: {error.strerror}.") from error
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def file_digest(path: Path) -> str:
    """The SHA-256 of a file's content."""
    return _file_digest(path, stamp(path))


@functools.lru_cache(maxsize=2**17)
def _file_digest(path: Path, _stamp: Stamp) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise MlspError(f"{path}: {error.strerror}.") from error


def sampled_digest(path: Path) -> str:
    """A digest of a file's size and of a few blocks. It is quick, and may miss a difference."""
    try:
        with path.open("rb", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            hasher = hashlib.sha256(str(size).encode())
            for block in range(_SAMPLED_BLOCKS):
                file.seek(size * block // _SAMPLED_BLOCKS)
                hasher.update(file.read(_BYTES_IN_A_BLOCK))
    except OSError as error:
        raise MlspError(f"{path}: {error.strerror}.") from error
    return hasher.hexdigest()


def path_text(path: PathLike) -> str:
    """A path for a table or a message. Bytes that are not UTF-8 become escapes such as \\xe9."""
    text = os.fsencode(Path(path).as_posix()).decode(errors="backslashreplace")
    return text.replace("\r", "\\r")  # Python's CSV writer would not quote it.


def visible_files(
    folder: Path, suffixes: Iterable[str], *, deep: bool = True, dead_links: bool = False
) -> list[Path]:
    """Files with one of the suffixes, in any letter case, without an operating system's litter.

    ``dead_links`` adds links that lead nowhere, each of which may stand for a whole drive.
    """
    wanted = tuple(suffixes)
    litter = (".", "~$", "__MACOSX", "$RECYCLE.BIN")
    found = []
    seen = set()

    def warn(error: OSError) -> None:
        if os.path.exists(error.filename):
            log.warning("%s: %s, so what it holds is left out.", error.filename, error.strerror)

    for parent, folders, names in os.walk(folder, onerror=warn, followlinks=True):
        if inode(parent) in seen:  # A link that leads back.
            folders.clear()
            continue
        seen.add(inode(parent))
        folders[:] = sorted(name for name in folders if deep and not name.startswith(litter))
        found += [
            Path(parent, name)
            for name in names
            if not name.startswith(litter)
            and (
                name.lower().endswith(wanted)
                or (dead_links and not os.path.exists(Path(parent, name)))
            )
        ]
    return sorted(found, key=lambda path: os.path.normcase(path).split(os.sep))  # As paths sort.
