"""Threads and progress.

The hot loops release the GIL, so threads share one cache and start at no cost. Each library's
own thread pool is held to one thread, which makes results the same for any number of jobs.
"""

import functools
import itertools
import logging
import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

import cv2
import loky
import scipy.linalg  # noqa: F401  Loads scipy's BLAS, so that it can be limited.
from threadpoolctl import ThreadpoolController

from mlsp._plumbing.errors import MlspError

log = logging.getLogger("mlsp")

_jobs: ContextVar[int | None] = ContextVar("jobs", default=None)
_is_abandoned: ContextVar[threading.Event | None] = ContextVar("is_abandoned", default=None)
_shows_progress = ContextVar("shows_progress", default=True)
_SECONDS_BETWEEN_LINES = 10
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def job_count(jobs: int | None = None) -> int:
    """The number of workers to use. None inherits it, or takes every core, as -1 does."""
    if jobs is not None and jobs < 1 and jobs != -1:
        raise MlspError(f"jobs must be 1 or more, or -1 for every core, not {jobs}.")
    chosen = jobs or _jobs.get() or -1
    return int(loky.cpu_count()) if chosen == -1 else chosen


@contextmanager
def workers(jobs: int | None = None) -> Iterator[None]:
    """Use this many threads for the work inside."""
    count = job_count(jobs)
    restore = one_library_thread() if _jobs.get() is None else None
    token = _jobs.set(count)
    try:
        yield
    finally:
        _jobs.reset(token)
        if restore:
            restore()


def one_library_thread() -> Callable[[], None]:
    """Hold BLAS, OpenMP and OpenCV to one thread each. Returns a function that undoes it.

    A library that a plugin loads later reads its limit from the environment.
    """
    variables = {name: os.environ.get(name) for name in _THREAD_VARIABLES}
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    opencv_threads, loaded = cv2.getNumThreads(), _libraries(len(sys.modules))
    limits = loaded.limit(limits=1)
    cv2.setNumThreads(1)

    def restore() -> None:
        for name, value in variables.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        if not any(variables.values()):  # Those loaded meanwhile get what they would have taken.
            _libraries(len(sys.modules)).limit(limits=job_count(-1))
        limits.restore_original_limits()
        cv2.setNumThreads(opencv_threads)

    return restore


@functools.lru_cache(maxsize=1)
def _libraries(_imported_modules: int) -> ThreadpoolController:
    """Finding the loaded libraries is slow, so it is done again only after an import."""
    return ThreadpoolController()


def one_openmp_thread() -> AbstractContextManager[object]:
    """Hold OpenMP to one thread, in this thread, also if it was loaded only just now."""
    limit: AbstractContextManager[object]
    limit = _libraries(len(sys.modules)).limit(limits=1, user_api="openmp")
    return limit


def thread_pool(jobs: int, is_abandoned: threading.Event | None = None) -> ThreadPoolExecutor:
    """A pool whose threads start no more threads. Once it is abandoned, ``progress`` ends them."""
    openmp = _libraries(len(sys.modules)).select(user_api="openmp")
    numbers = itertools.count()

    def start_thread() -> None:
        _jobs.set(1)
        _is_abandoned.set(is_abandoned)
        _shows_progress.set(next(numbers) == 0)  # Several bars would overwrite each other.
        openmp.limit(limits=1)  # OpenMP keeps a limit for each thread.

    return ThreadPoolExecutor(jobs, initializer=start_thread)


def parallel_map[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], description: str = ""
) -> list[Result]:
    """``[function(item) for item in items]``, in order, showing progress if described."""
    jobs = min(job_count(), len(items))
    if jobs <= 1:
        return list(progress(map(function, items), len(items), description))
    pool = thread_pool(jobs, is_abandoned := threading.Event())
    try:
        # Threads that each change the warning filters can restore them in the wrong order.
        with warnings.catch_warnings():
            return list(progress(pool.map(function, items), len(items), description))
    finally:
        is_abandoned.set()
        pool.shutdown(cancel_futures=True)


def progress[Item](items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    """Show slow work on standard error: a bar on a terminal, a line now and then elsewhere."""
    if (is_abandoned := _is_abandoned.get()) is not None:
        items = _until(is_abandoned, items)
    is_shown = description and _shows_progress.get() and log.isEnabledFor(logging.INFO)
    return _shown(items, total, description) if is_shown else iter(items)


def _until[Item](is_abandoned: threading.Event, items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        if is_abandoned.is_set():
            raise KeyboardInterrupt
        yield item


def _shown[Item](items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    remaining = enumerate(items, start=1)
    shown = time.monotonic()
    for done, item in remaining:
        yield item
        waited = time.monotonic() - shown
        if waited > 1 and sys.stderr.isatty():
            from rich.console import Console
            from rich.markup import escape
            from rich.progress import track

            rest = (item for _, item in remaining)
            yield from track(
                rest, escape(description), total, done, console=Console(stderr=True), transient=True
            )
        elif waited > _SECONDS_BETWEEN_LINES:
            log.info("%s: %d of %d", description, done, total)
            shown = time.monotonic()
