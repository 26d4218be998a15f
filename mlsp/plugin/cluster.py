"""Running tasks on the workers of a Dask scheduler, however many there are from time to time."""

from __future__ import annotations

import functools
import logging
import math
import time
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from mlsp._plumbing.errors import MlspError, counted, import_extra
from mlsp._plumbing.in_flight import completed
from mlsp.plugin.shipment import Shipment, with_installed

log = logging.getLogger("mlsp")

KILLER = "workers died each time they tried it"
_CONNECTION_SECONDS, _SECONDS_BETWEEN_COUNTS = 10, 0.5
_BUNDLES_PER_THREAD = 2  # One at work, and the next on its way.
# A scheduler keeps up with some hundreds of messages a second, so tasks travel in bundles that
# grow with the cluster: by one task for so many threads.
_THREADS_PER_TASK_IN_A_BUNDLE = 32


class Cluster:
    """A connection, for the length of a ``with`` block."""

    def __init__(self, address: str) -> None:
        self.address, self._dask = address, import_extra("distributed", "cluster")
        self._threads, self._counted_at = 0, -math.inf

    def __enter__(self) -> Self:
        with self._reporting():
            self._client = self._dask.Client(
                self.address, timeout=_CONNECTION_SECONDS, set_as_default=False
            )
            threads = self._thread_count()
        log.info(
            "The cluster has %s%s.", counted(threads, "thread"), "" if threads else "; waiting"
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def run[Unit, Result](
        self,
        shipment: Shipment,
        work: Callable[[Any, list[Unit]], Result],
        tasks: Iterable[list[Unit]],
    ) -> Generator[tuple[list[Unit], Result | None]]:
        """Each task with its result, as they finish. Any worker gets the shipment once.

        Dask blames all that was queued on a worker that died. So those units are tried again, one
        at a time, and only one that kills workers by itself has None.
        """
        suspects: list[Unit] = []
        with self._reporting(), self._installed(shipment) as token:
            each = functools.partial(_each, functools.partial(with_installed, work, token))
            executor = self._client.get_executor(pure=False)
            bundles = self._bundles(deque(tasks))
            for bundle, future in completed(executor, each, bundles, self._most_in_flight, {}):
                if isinstance(future.exception(), self._dask.KilledWorker):
                    suspects += [unit for task in bundle for unit in task]
                else:
                    yield from zip(bundle, future.result(), strict=True)
            alone = ([[unit]] for unit in suspects)
            for bundle, future in completed(executor, each, alone, lambda: 1, {}):
                is_killer = isinstance(future.exception(), self._dask.KilledWorker)
                yield bundle[0], None if is_killer else future.result()[0]

    def _bundles[Task](self, waiting: deque[Task]) -> Iterator[list[Task]]:
        """They shrink towards the end, so that all the workers finish together."""
        while waiting:
            usual = self._thread_count() / _THREADS_PER_TASK_IN_A_BUNDLE
            size = math.ceil(min(usual, len(waiting) / self._most_in_flight()))
            yield [waiting.popleft() for _ in range(max(size, 1))]

    def _most_in_flight(self) -> int:
        """The spare ones show a cluster that grows on demand that there is work."""
        return _BUNDLES_PER_THREAD * self._thread_count() + 16

    def _thread_count(self) -> int:
        if time.monotonic() - self._counted_at > _SECONDS_BETWEEN_COUNTS:
            self._threads = sum(self._client.nthreads().values())
            self._counted_at = time.monotonic()
        return self._threads

    @contextmanager
    def _installed(self, shipment: Shipment) -> Iterator[str]:
        from mlsp.plugin.dask_plugin import ShipmentPlugin

        token = f"mlsp-{uuid.uuid4().hex}"
        self._client.register_plugin(ShipmentPlugin(token, shipment), name=token)
        try:
            yield token
        finally:
            if self._client.status == "running":
                self._client.unregister_worker_plugin(token)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except MlspError:
            raise
        except Exception as error:  # Dask reports a lost connection in many ways.
            cause = str(error) or repr(error)
            raise MlspError(f"The cluster at {self.address} failed: {cause}") from error


def _each[Task, Result](function: Callable[[Task], Result], tasks: list[Task]) -> list[Result]:
    return list(map(function, tasks))
