"""A cache of arrays, in memory and on disk.

Keys are digests of content, parameters and the code that computed the value. Disk entries carry a
checksum, so one that is damaged or half written is a miss, as is one that cannot be written.
"""

import contextlib
import functools
import hashlib
import io
import os
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from importlib.util import find_spec
from pathlib import Path

import cachetools
import cv2
import numpy as np
import platformdirs

DISK_BYTES = 4 * 2**30
_NEARLY_FULL, _LARGEST_SMALL_ENTRY = 0.95, 2**12
_DISK_BLOCK = 4096
# Folds go round the same entries, so a run that pushed out its own would never find one again.
_TIMES_AS_MUCH_IN_USE = 4
_CHECKSUM_BYTES = 4
_LARGEST_PASSING_ENTRY = 2**15  # Larger ones that are not for the disk are not worth sending.

Entries = dict[str, tuple[np.ndarray, bool]]  # With whether each is for the disk.


def _memory(megabytes: int) -> cachetools.LRUCache[str, np.ndarray]:
    return cachetools.LRUCache(megabytes * 2**20, getsizeof=lambda value: value.nbytes + 300)


_lock = threading.Lock()
# Apart, or in a large data set each fold's images would push out every recording's features.
_small, _large = _memory(500), _memory(900)
_bytes_until_pruning, _started = 0, time.time()
_gathered: ContextVar[Entries | None] = ContextVar("gathered", default=None)


def digest(*parts: object) -> str:
    """A key for arrays and for values whose ``repr`` is their content."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(repr((part.dtype, part.shape)).encode())
            hasher.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            hasher.update(repr(part).encode() + b"\0")
    return hasher.hexdigest()[:32]


@functools.cache
def code_version() -> str:
    """A digest of mlsp's source and weights, and of the libraries that shape its numbers."""
    packages = [find_spec(name) for name in ("mlsp", "mlsp_features")]
    folders = [Path(spec.origin).parent for spec in packages if spec and spec.origin]
    paths = (path for root in folders for kind in ("*.py", "*.npz") for path in root.rglob(kind))
    sources = [path.read_bytes() for path in sorted(paths)]
    return digest(hashlib.sha256(b"".join(sources)).hexdigest(), np.__version__, cv2.__version__)


def root() -> Path:
    """The folder of all that mlsp keeps only to save time. ``MLSP_CACHE`` moves it."""
    return Path(os.environ.get("MLSP_CACHE") or platformdirs.user_cache_dir("mlsp"))


def folder() -> Path:
    """Where entries are stored."""
    return root() / "entries"


def window_folder() -> Path:
    """The window store, unless another is named. It is never pruned."""
    return root() / "windows"


def remember(key: str, compute: Callable[[], np.ndarray], *, disk: bool = True) -> np.ndarray:
    """The cached value, computed if there is none. It is read-only."""
    value = get(key, disk=disk)
    if value is None:
        value = compute()
        put(key, value, disk=disk)
    return value


def get(key: str, *, disk: bool = True) -> np.ndarray | None:
    """The cached value, or None."""
    with _lock:
        value = _small.get(key) if key in _small else _large.get(key)
    if value is None and disk:
        path = _path(key)
        if (value := _read_entry(path, key)) is None:
            return None
        put(key, value, disk=False)
        with contextlib.suppress(OSError):
            path.touch()  # Pruning drops the least recently used.
    if value is not None:
        _gather(key, value, disk)
    return value


def has(key: str) -> bool:
    """Whether there is an entry, which is not read unless it is being gathered."""
    if _gathered.get() is not None:
        return get(key) is not None
    return key in _small or key in _large or os.path.exists(_path(key))


def put(key: str, value: np.ndarray, *, disk: bool = True) -> None:
    """Store a value."""
    global _bytes_until_pruning
    value.flags.writeable = False
    _gather(key, value, disk)
    with _lock, contextlib.suppress(ValueError):  # Too large to keep.
        _small.pop(key, None)  # An entry may have grown.
        (_small if value.nbytes <= _LARGEST_SMALL_ENTRY else _large)[key] = value
    if not disk:
        return
    payload = io.BytesIO()
    np.save(payload, value, allow_pickle=False)
    with contextlib.suppress(OSError):
        _write_entry(_path(key), sealed(key, payload.getvalue()))
    with _lock:
        _bytes_until_pruning -= value.nbytes + _DISK_BLOCK
        if _bytes_until_pruning < 0:
            _bytes_until_pruning = DISK_BYTES // 10
            _prune(room=_bytes_until_pruning)


def is_overflowing() -> bool:
    """Whether memory is full, so that the disk is worth using for what is otherwise kept there.

    A cluster's worker says no, as it would send all such entries back.
    """
    return _gathered.get() is None and _large.currsize > _NEARLY_FULL * _large.maxsize


@contextlib.contextmanager
def gathering() -> Iterator[Entries]:
    """The entries that this thread reads or writes meanwhile, for another machine's cache."""
    entries: Entries = {}
    token = _gathered.set(entries)
    try:
        yield entries
    finally:
        _gathered.reset(token)


def put_all(entries: Entries) -> None:
    """Store what ``gathering`` gave."""
    for key, (value, disk) in entries.items():
        put(key, value, disk=disk)


def sealed(key: str, payload: bytes) -> bytes:
    """The payload, after a checksum of it and of its key."""
    return _checksum(key, payload) + payload


def unsealed(key: str, stored: bytes) -> bytes | None:
    """Undo ``sealed``. None if the bytes are damaged, or are another key's."""
    payload = stored[_CHECKSUM_BYTES:]
    return payload if stored[:_CHECKSUM_BYTES] == _checksum(key, payload) else None


def forget() -> None:
    """Empty the memory, leaving the disk as it is."""
    with _lock:
        _small.clear()
        _large.clear()


def _gather(key: str, value: np.ndarray, disk: bool) -> None:
    entries = _gathered.get()
    if entries is not None and (disk or value.nbytes <= _LARGEST_PASSING_ENTRY):
        entries[key] = value, disk


def _read_entry(path: Path, key: str) -> np.ndarray | None:
    try:
        payload = unsealed(key, path.read_bytes())
    except OSError:
        return None
    return np.lib.format.read_array(io.BytesIO(payload), allow_pickle=False) if payload else None


def _write_entry(path: Path, content: bytes) -> None:
    try:
        path.write_bytes(content)
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def _path(key: str) -> Path:
    return folder() / f"{digest(key, code_version())}.entry"


def _checksum(key: str, payload: bytes) -> bytes:
    return zlib.crc32(payload, zlib.crc32(key.encode())).to_bytes(_CHECKSUM_BYTES)


def _prune(room: int) -> None:
    entries = []
    with contextlib.suppress(OSError):
        for entry in os.scandir(folder()):
            with contextlib.suppress(OSError):  # Another process may be pruning too.
                if entry.name.endswith(".entry"):
                    status = entry.stat()
                    entries.append((status.st_mtime, status.st_size + _DISK_BLOCK, entry.path))
    total = room
    for used, size, path in sorted(entries, reverse=True):
        total += size
        if total > DISK_BYTES * (_TIMES_AS_MUCH_IN_USE if used >= _started else 1):
            with contextlib.suppress(OSError):
                os.unlink(path)
