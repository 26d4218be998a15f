"""Where tasks run: on threads, in local processes, or on a Dask cluster."""

import functools
import logging
import os
import signal
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import closing
from itertools import chain
from typing import Any

from mlsp._plumbing.in_flight import completed
from mlsp._plumbing.parallel import thread_pool
from mlsp.inference import worker
from mlsp.inference.plan import Piece
from mlsp.inference.scorers import Scorer
from mlsp.inference.worker import Outcome
from mlsp.plugin.cluster import KILLER, Cluster
from mlsp.plugin.shipment import Shipment, with_installed

log = logging.getLogger("mlsp")

Task = list[Piece]
Results = Generator[tuple[Task, list[Outcome]], None, None]
_TRIES_ALONE = 2


def on_threads(scorer: Scorer, tasks: Iterator[Task], jobs: int) -> Results:
    """Threads start at once, which suits a short scan."""
    pool = thread_pool(jobs)
    try:
        score = functools.partial(worker.score_pieces, scorer)
        for task, future in completed(pool, score, tasks, lambda: 2 * jobs, {}):
            yield task, future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def in_processes(shipment: Shipment, tasks: Iterator[Task], jobs: int) -> Results:
    """Spawned processes scale to many cores, and a crash in one loses nothing.

    The pieces that were running when a worker died are tried again one at a time, so that only
    audio that kills a worker by itself is given up.
    """
    while True:
        unfinished: dict[Future[Any], Task] = {}
        try:
            yield from _in_one_pool(shipment, tasks, jobs, unfinished, 2 * jobs)
            return
        except BrokenExecutor:
            log.warning("A worker died. Its work is being done again.")
        yield from _one_at_a_time(shipment, [p for task in unfinished.values() for p in task])


def _one_at_a_time(shipment: Shipment, suspects: list[Piece]) -> Results:
    """In one process, which is started again only when a piece kills it."""
    waiting, deaths = deque(suspects), 0
    while waiting:
        try:
            for result in _in_one_pool(shipment, iter([[p] for p in waiting]), 1, {}, 1):
                waiting.popleft()
                deaths = 0
                yield result
        except BrokenExecutor:
            deaths += 1
            if deaths == _TRIES_ALONE:
                deaths = 0
                yield [waiting.popleft()], [KILLER]


def on_cluster(shipment: Shipment, tasks: Iterator[Task], address: str) -> Results:
    """On the workers of a Dask scheduler."""
    with (
        Cluster(address) as cluster,
        closing(cluster.run(shipment, worker.score_pieces, tasks)) as results,
    ):
        for task, outcomes in results:
            yield task, outcomes or [KILLER]


def _in_one_pool(
    shipment: Shipment,
    tasks: Iterator[Task],
    jobs: int,
    unfinished: dict[Future[Any], Task],
    most: int,
) -> Results:
    # loky spawns without importing __main__, so it also works from a notebook or a bare script.
    from loky import ProcessPoolExecutor

    if (first := next(tasks, None)) is None:
        return
    setup = ("local", shipment, os.getpid())
    pool = ProcessPoolExecutor(jobs, initializer=worker.start_local_worker, initargs=setup)
    try:
        _start_deaf_to_interrupts(pool)
        score = functools.partial(with_installed, worker.score_pieces, "local")
        for task, future in completed(pool, score, chain([first], tasks), lambda: most, unfinished):
            yield task, future.result()
    finally:
        for future in unfinished:
            future.cancel()
        pool.shutdown()


def _start_deaf_to_interrupts(pool: Executor) -> None:
    """Workers inherit a blocked signal, so Ctrl-C cannot catch one while it is still importing."""
    if os.name == "posix":
        from multiprocessing import resource_tracker

        resource_tracker.ensure_running()  # Starting it unblocks the signal.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            pool.submit(int)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
