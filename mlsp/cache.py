"""A cache of arrays, in memory and on disk.

Keys are digests of content, parameters and the code that computed the value. Disk entries are
written atomically and carry a checksum. An entry that cannot be read or written is a miss.
"""

import contextlib
import functools
import hashlib
import io
import os
import threading
import zlib
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import cachetools
import cv2
import numpy as np
import platformdirs

from mlsp.errors import MlspError
from mlsp.files import write_bytes

MEMORY_BYTES = 900 * 2**20
DISK_BYTES = 4 * 2**30
_DISK_BLOCK = 4096

_lock = threading.Lock()
_memory: cachetools.LRUCache[str, np.ndarray] = cachetools.LRUCache(
    MEMORY_BYTES, getsizeof=lambda value: value.nbytes + 300
)
_bytes_until_pruning = 0


def digest(*parts: object) -> str:
    """A key for arrays and for values whose ``repr`` is their content."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(repr((part.dtype, part.shape)).encode())
            hasher.update(np.ascontiguousarray(part).tobytes())
        else:
            hasher.update(repr(part).encode() + b"\0")
    return hasher.hexdigest()[:32]


@functools.cache
def code_version() -> str:
    """A digest of mlsp's source and of the libraries that shape its numbers."""
    packages = [find_spec(name) for name in ("mlsp", "mlsp_features")]
    folders = [Path(spec.origin).parent for spec in packages if spec and spec.origin]
    sources = [path.read_bytes() for root in folders for path in sorted(root.rglob("*.py"))]
    return digest(hashlib.sha256(b"".join(sources)).hexdigest(), np.__version__, cv2.__version__)


def folder() -> Path:
    """Where entries are stored. ``MLSP_CACHE`` moves it."""
    return Path(os.environ.get("MLSP_CACHE") or platformdirs.user_cache_dir("mlsp")) / "entries"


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
        value = _memory.get(key)
    if value is None and disk:
        path = _path(key)
        if (value := read_entry(path, key)) is None:
            return None
        put(key, value, disk=False)
        with contextlib.suppress(OSError):
            path.touch()  # Pruning drops the least recently used.
    return value


def put(key: str, value: np.ndarray, *, disk: bool = True) -> None:
    """Store a value."""
    global _bytes_until_pruning
    value.flags.writeable = False
    with _lock, contextlib.suppress(ValueError):  # Too large to keep.
        _memory[key] = value
    if not disk:
        return
    with contextlib.suppress(MlspError):
        write_entry(_path(key), key, value)
    with _lock:
        _bytes_until_pruning -= value.nbytes + _DISK_BLOCK
        if _bytes_until_pruning < 0:
            _bytes_until_pruning = DISK_BYTES // 10
            _prune(DISK_BYTES - _bytes_until_pruning)


def write_entry(path: Path, key: str, value: np.ndarray) -> None:
    """Write an array with a checksum of it and of its key."""
    payload = io.BytesIO()
    np.save(payload, value, allow_pickle=False)
    write_bytes(path, _checksum(key, payload.getvalue()) + payload.getvalue(), durable=False)


def read_entry(path: Path, key: str) -> np.ndarray | None:
    """What ``write_entry`` wrote, or None if it is missing or damaged."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    if stored[:4] != _checksum(key, stored[4:]):
        return None
    return np.lib.format.read_array(io.BytesIO(stored[4:]), allow_pickle=False)


def forget() -> None:
    """Empty the memory, leaving the disk as it is."""
    with _lock:
        _memory.clear()


def _path(key: str) -> Path:
    return folder() / f"{digest(key, code_version())}.entry"


def _checksum(key: str, payload: bytes) -> bytes:
    return zlib.crc32(payload, zlib.crc32(key.encode())).to_bytes(4)


def _prune(budget: int) -> None:
    entries = []
    with contextlib.suppress(OSError):
        for entry in os.scandir(folder()):
            with contextlib.suppress(OSError):  # Another process may be pruning too.
                if entry.name.endswith((".entry", ".partial")):
                    status = entry.stat()
                    entries.append((status.st_mtime, status.st_size + _DISK_BLOCK, entry.path))
    for _, size, path in sorted(entries, reverse=True):
        budget -= size
        if budget < 0:
            with contextlib.suppress(OSError):
                os.unlink(path)
