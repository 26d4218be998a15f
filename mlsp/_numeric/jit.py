"""Compiling with numba, whatever state its cache on disk is in."""

import atexit
import contextlib
import shutil
import tempfile
from collections.abc import Callable
from typing import Any, cast

import numba
from numba.core.caching import Cache


def _load_or_miss(cache: Cache, signature: Any, context: Any) -> Any:
    try:
        return _load(cache, signature, context)
    except Exception:  # Unpickling a damaged file can raise anything.
        with contextlib.suppress(OSError):
            cache.flush()
        return None


def _save_if_possible(cache: Cache, signature: Any, result: Any) -> None:
    with contextlib.suppress(Exception):
        _save(cache, signature, result)


# For all of numba, since librosa's functions are cached in the same way: an entry that cannot be
# read or written costs only a compilation.
_load, _save = Cache.load_overload, Cache.save_overload
Cache.load_overload, Cache.save_overload = _load_or_miss, _save_if_possible  # type: ignore[method-assign,assignment]


def compiled[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """``numba.njit``, cached and without the GIL."""
    decorate: Any = numba.njit(cache=True, nogil=True, error_model="numpy", **options)
    try:
        return cast(Function, decorate(function))
    except RuntimeError:  # Neither the install nor the home folder can be written.
        numba.config.CACHE_DIR = scratch = tempfile.mkdtemp(prefix="mlsp-numba-")  # type: ignore[attr-defined]
        atexit.register(shutil.rmtree, scratch, ignore_errors=True)
        return cast(Function, decorate(function))


def borrowing[Function: Callable[..., Any]](function: Function) -> Function:
    """``compiled``, for a small function that makes no array, and so need count no references."""
    return compiled(function, _nrt=False)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """``borrowing``, for a function that does less work than passing its arrays would take."""
    return compiled(function, _nrt=False, forceinline=True)
