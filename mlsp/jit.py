"""Compiling with numba, whatever state its cache on disk is in."""

import atexit
import contextlib
import shutil
import tempfile
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _ForgivingCache(FunctionCache):
    """An entry that cannot be read or written only costs a compilation."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise anything.
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(signature, compiled)


def compiled(function: _Function) -> _Function:
    """``numba.njit``, cached and without the GIL."""
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy")(function)
    dispatcher._cache = _cache_for(function)
    return cast(_Function, dispatcher)


def _cache_for(function: Callable[..., Any]) -> _ForgivingCache:
    try:
        return _ForgivingCache(function)
    except RuntimeError:  # Neither the install nor the home folder can be written.
        # Set for all of numba, so that librosa's compiled functions can be imported too.
        numba.config.CACHE_DIR = scratch = tempfile.mkdtemp(prefix="mlsp-numba-")  # type: ignore[attr-defined]
        atexit.register(shutil.rmtree, scratch, ignore_errors=True)
        return _ForgivingCache(function)
