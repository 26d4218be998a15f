"""Running a scorer over every window that the store does not hold yet."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Sequence
from typing import NamedTuple

from mlsp._plumbing.devices import chosen_gpu, take_gpu
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.parallel import job_count, progress
from mlsp.inference import runners
from mlsp.inference.plan import AudioFile, Piece, batches
from mlsp.inference.scorers import Scorer
from mlsp.inference.store import WindowStore
from mlsp.networks import embedding_store
from mlsp.plugin.shipment import CANNOT_LEAVE

log = logging.getLogger("mlsp")

_WINDOWS_WORTH_PROCESSES = 3_000


class Workers(NamedTuple):
    """Where to run: on a Dask scheduler's workers, in processes, on threads, or as suits the job.

    If the last run died, some file may have killed it, and only a process can contain that.
    """

    scheduler: str | None = None
    processes: bool | None = None
    last_run_died: bool = False


def fill_store(
    files: Sequence[AudioFile], scorer: Scorer, store: WindowStore, workers: Workers
) -> dict[str, str]:
    """Store each piece that is not there yet. Returns why any files failed, by their names."""
    pieces = [piece for file in files for piece in file.pieces()]
    waiting = [
        p._replace(likely_content=store.likely_content(p), store=store.embeddings)
        for p in pieces
        if not store.holds(p)
    ]
    if 0 < len(waiting) < len(pieces):
        log.info(
            "Resuming: %d of %d pieces are stored already.", len(pieces) - len(waiting), len(pieces)
        )
    failed: dict[str, str] = {}
    try:
        with contextlib.closing(_run(waiting, scorer, workers)) as results:
            finished = (
                pair for task, outcomes in results for pair in zip(task, outcomes, strict=True)
            )
            for piece, outcome in progress(finished, len(waiting), "Scanning"):
                if isinstance(outcome, str):
                    failed.setdefault(piece.file.name, outcome)
                else:
                    store.add(piece, outcome.content, outcome.stored)
                    if outcome.embedded and piece.store:
                        embedding_store.save(piece.store, outcome.embedded)
    except BaseException:
        if store.journal is None:  # Nothing else would keep what is done.
            with contextlib.suppress(MlspError):
                store.commit()
        raise
    store.commit()
    return failed


def _run(pieces: list[Piece], scorer: Scorer, workers: Workers) -> runners.Results:
    tasks, jobs = batches(pieces), job_count()
    if (workers.scheduler or workers.processes) and not scorer.can_leave_process():
        raise MlspError(f"{CANNOT_LEAVE} Scan on threads, or put the class in a module.")
    if workers.scheduler and pieces:
        if workers.processes is not None:
            log.warning("The choice of threads or processes does nothing on a cluster.")
        return runners.on_cluster(scorer.shipment(), tasks, workers.scheduler)
    in_processes = workers.processes
    if in_processes is None:
        is_large = sum(piece.last - piece.first for piece in pieces) >= _WINDOWS_WORTH_PROCESSES
        # Each process would load its own copy of a network onto the GPU.
        is_faster = is_large and jobs > 1 and chosen_gpu() is None
        in_processes = (is_faster or workers.last_run_died) and scorer.can_leave_process()
    if in_processes and pieces:
        take_gpu()  # For the processes, which cannot say whether they use it.
        return runners.in_processes(scorer.shipment(), tasks, jobs)
    return runners.on_threads(scorer, tasks, jobs)
