"""Where tasks run: on threads, in local processes, or on a Dask cluster."""

import functools
import logging
import os
import signal
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from itertools import chain, islice
from typing import Any

from mlsp._plumbing.errors import MlspError, import_extra
from mlsp._plumbing.parallel import thread_pool
from mlsp.inference import worker
from mlsp.inference.plan import Piece
from mlsp.inference.scorers import Scorer, Shipment
from mlsp.inference.worker import Outcome

log = logging.getLogger("mlsp")

Task = list[Piece]
Results = Generator[tuple[Task, list[Outcome]], None, None]
_CONNECTION_SECONDS = 10
_TRIES_ALONE = 2
_KILLER = "workers died each time they tried it"


def on_threads(scorer: Scorer, tasks: Iterator[Task], jobs: int) -> Results:
    """Threads start at once, which suits a short scan."""
    pool = thread_pool(jobs)
    try:
        score = functools.partial(worker.score_pieces, scorer)
        for task, future in _completed(pool, score, tasks, 2 * jobs, {}):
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
                yield [waiting.popleft()], [_KILLER]


def on_cluster(shipment: Shipment, tasks: Iterator[Task], address: str) -> Results:
    """Dask gives the scorer once to each worker, also to those that join later."""
    distributed = import_extra("distributed", "cluster")
    from mlsp.inference.dask_plugin import ScorerPlugin

    token = f"mlsp-{uuid.uuid4().hex}"
    try:
        with distributed.Client(
            address, timeout=_CONNECTION_SECONDS, set_as_default=False
        ) as client:
            client.register_plugin(ScorerPlugin(token, shipment), name=token)
            try:
                threads = sum(client.nthreads().values())
                log.info("The cluster has %d threads%s.", threads, "" if threads else "; waiting")
                score = functools.partial(worker.score_installed, token)
                executor = client.get_executor(pure=False)
                suspects: list[Piece] = []
                for task, future in _completed(executor, score, tasks, 4 * threads + 16, {}):
                    if isinstance(future.exception(), distributed.KilledWorker):
                        suspects += task  # Dask blames all that was queued on a worker that died.
                    else:
                        yield task, future.result()
                for task, future in _completed(executor, score, ([p] for p in suspects), 1, {}):
                    killed = isinstance(future.exception(), distributed.KilledWorker)
                    yield task, [_KILLER] if killed else future.result()
            finally:
                if client.status == "running":
                    client.unregister_worker_plugin(token)
    except MlspError:
        raise
    except Exception as error:  # Dask reports a lost connection in many ways.
        raise MlspError(f"The cluster at {address} failed: {error or repr(error)}") from error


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
        score = functools.partial(worker.score_installed, "local")
        for task, future in _completed(pool, score, chain([first], tasks), most, unfinished):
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


def _completed(
    executor: Executor,
    function: Callable[[Task], list[Outcome]],
    tasks: Iterator[Task],
    most: int,
    unfinished: dict[Future[Any], Task],
) -> Iterator[tuple[Task, Future[list[Outcome]]]]:
    """Tasks as they finish, with few in flight. ``unfinished`` holds those not yet consumed."""
    while True:
        for task in islice(tasks, most - len(unfinished)):
            placeholder: Future[Any] = Future()
            unfinished[placeholder] = task  # Submitting fails if the pool has just broken.
            unfinished[executor.submit(function, task)] = task
            del unfinished[placeholder]
        if not unfinished:
            return
        for future in wait(unfinished, return_when=FIRST_COMPLETED).done:
            yield unfinished[future], future
            del unfinished[future]
