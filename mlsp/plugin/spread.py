"""Work on recordings, spread over this machine's threads or over a cluster.

What workers compute comes back into this machine's cache, so later folds and runs find it there.
"""

from __future__ import annotations

import contextlib
import functools
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, NamedTuple

from mlsp._plumbing import cache
from mlsp._plumbing.component import Component
from mlsp._plumbing.errors import MlspError, warn_once
from mlsp._plumbing.files import as_named
from mlsp._plumbing.parallel import parallel_map, progress, workers
from mlsp._plumbing.plugin_files import named_files
from mlsp.audio.decode import NeedsDecoding, without_decoding
from mlsp.data.dataset import Item
from mlsp.plugin.cluster import KILLER, Cluster
from mlsp.plugin.shipment import CANNOT_LEAVE, Shipment, can_be_imported

log = logging.getLogger("mlsp")

_SECONDS_IN_A_TASK = 160  # Of audio.
_cluster: ContextVar[Cluster | None] = ContextVar("cluster", default=None)


class _Batch(NamedTuple):
    number: int
    items: list[Item]


class _Done(NamedTuple):
    """The results of a task's batches, and what working on them cached and warned of."""

    results: list[Any]
    entries: cache.Entries
    warnings: list[str]


@contextlib.contextmanager
def use_cluster(scheduler: str | None) -> Iterator[None]:
    """Extract features on a Dask cluster inside a ``with`` block. The results are the same.

    It serves ``train``, ``cross_validate``, ``submit`` and ``ablate``. Models are still fitted
    on this machine.

    Parameters
    ----------
    scheduler : str or None
        The address of a Dask scheduler, such as ``"tcp://head:8786"``. With None, there is no
        cluster.

    Returns
    -------
    context manager
        It disconnects when the block ends.

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> with mlsp.use_cluster(None):
    ...     mlsp.train(data, features="texture", folds=2).sample_rate
    16000
    """
    with Cluster(scheduler) if scheduler else contextlib.nullcontext() as cluster:
        token = _cluster.set(cluster)
        try:
            yield
        finally:
            _cluster.reset(token)


def is_on_cluster() -> bool:
    """Whether this thread is inside ``use_cluster``. The threads that it starts are not."""
    return _cluster.get() is not None


def spread[Shared: Component | None, Result](
    work: Callable[[Shared, Sequence[Item]], Result],
    shared: Shared,
    batches: Sequence[Sequence[Item]],
    description: str = "",
) -> list[Result]:
    """``work(shared, batch)`` for each batch, in order. ``work`` must be importable."""
    cluster = _cluster.get()
    if cluster is None:
        return parallel_map(functools.partial(work, shared), batches, description)

    def from_the_cache(batch: Sequence[Item]) -> list[Result]:
        with contextlib.suppress(NeedsDecoding), workers(1), without_decoding():
            return [work(shared, batch)]
        return []

    with use_cluster(None):
        found = parallel_map(from_the_cache, batches, description)
        lacking = [_Batch(n, list(batches[n])) for n, own in enumerate(found) if not own]
        if lacking and (shipment := _shipment(shared)):
            results = _on(cluster, shipment, work, lacking, description)
        else:
            rest = spread(work, shared, [batch.items for batch in lacking], description)
            results = {batch.number: result for batch, result in zip(lacking, rest, strict=True)}
    return [own[0] if own else results[number] for number, own in enumerate(found)]


def _shipment(shared: Component | None) -> Shipment | None:
    parts = shared.fitted_parts() if shared else []
    with contextlib.suppress(MlspError):
        if can_be_imported(parts):
            return Shipment.of(shared, parts, named_files(parts))
    warn_once(f"{CANNOT_LEAVE} Work that needs one stays on this machine.")
    return None


def _on(
    cluster: Cluster,
    shipment: Shipment,
    work: Callable[..., Any],
    batches: list[_Batch],
    description: str,
) -> dict[int, Any]:
    def finished() -> Iterator[tuple[int, Any]]:
        for task, done in results:
            if done is None:
                raise MlspError(f"{task[0].items[0].audio.path}: {KILLER}.")
            cache.put_all(done.entries)
            for message in done.warnings:
                warn_once(message)
            yield from zip((batch.number for batch in task), done.results, strict=True)

    remote = functools.partial(_do, work)
    with contextlib.closing(cluster.run(shipment, remote, _tasks(batches))) as results:
        return dict(progress(finished(), len(batches), description))


def _tasks(batches: list[_Batch]) -> Iterator[list[_Batch]]:
    """Batches joined until they are worth a message, with paths that hold on any machine."""
    task, seconds = [], 0.0
    for number, items in batches:
        task.append(_Batch(number, list(map(_anywhere, items))))
        seconds += sum(item.audio.seconds for item in items)
        if seconds >= _SECONDS_IN_A_TASK:
            yield task
            task, seconds = [], 0.0
    if task:
        yield task


def _anywhere(item: Item) -> Item:
    path = item.audio.path
    return replace(item, clip=replace(item.audio, path=path and as_named(path)))


def _do(work: Callable[..., Any], shared: Component | None, task: list[_Batch]) -> _Done:
    with workers(1), cache.gathering() as entries, _warnings_kept() as warnings:
        return _Done([work(shared, batch.items) for batch in task], entries, warnings)


@contextlib.contextmanager
def _warnings_kept() -> Iterator[list[str]]:
    """Those of this thread, which nobody would see in a worker's log."""
    messages, thread = [], threading.get_ident()

    def keep(record: logging.LogRecord) -> bool:
        if record.thread == thread and record.levelno >= logging.WARNING:
            messages.append(record.getMessage())
        return True

    log.addFilter(keep)
    try:
        yield messages
    finally:
        log.removeFilter(keep)
