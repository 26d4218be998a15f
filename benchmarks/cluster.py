"""Whether one client keeps a large cluster busy.

The scheduler, the workers' plumbing and the client are real. The workers are simulated: in place of
scoring a piece, a thread sleeps for as long as that takes, and returns random scores of that size.
"""

import asyncio
import logging
import os
import struct
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

import dask
import distributed
import numpy as np

import mlsp
from harness import header, row, scratch
from mlsp.inference import worker
from mlsp.inference.mapping import Workers, fill_store
from mlsp.inference.plan import AudioFile, Listening, Piece
from mlsp.inference.store import WINDOW_RECORD, Stored, WindowStore

THREADS, THREADS_EACH, HOURS, SPECIES = 500, 10, 3_000, 87
SECONDS_PER_WINDOW = 0.014  # Of one core, for the default model.
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}
busy: list[tuple[float, float]] = []


def pretend_to_score(_scorer: object, pieces: list[Piece]) -> list[worker.Outcome]:
    started, counts = time.time(), [piece.last - piece.first for piece in pieces]
    time.sleep(SECONDS_PER_WINDOW * sum(counts))
    busy.append((started, started + SECONDS_PER_WINDOW * sum(counts)))
    random = np.random.default_rng()
    return [
        worker.Scored(
            uuid.uuid4().hex,
            Stored(np.zeros(count, WINDOW_RECORD), random.random((count, SPECIES), np.float32)),
        )
        for count in counts
    ]


async def serve(card: Path, role: str) -> None:
    """Be the scheduler, or all the workers, until standard input closes."""
    logging.disable(logging.WARNING)
    dask.config.set({"distributed.worker.profile.enabled": False})
    if role == "scheduler":
        await distributed.Scheduler(scheduler_file=str(card), port=0, **LOOPBACK)
    else:
        worker.score_pieces = pretend_to_score
        await asyncio.to_thread(sys.stdin.readline)
        options = {"nthreads": THREADS_EACH, "memory_limit": 0, "local_directory": card.parent}
        for _ in range(THREADS // THREADS_EACH):
            await distributed.Worker(scheduler_file=str(card), **options, **LOOPBACK)
    await asyncio.to_thread(sys.stdin.read)
    if busy:
        np.save(card.with_name("busy.npy"), busy)
    os._exit(0)


def silent_hour(path: Path, number: int) -> Path:
    """A WAV file that takes no room on the disk."""
    size = 3600 * 44_100 * 2
    form = struct.pack("<IHHIIHH", 16, 1, 1, 44_100, 88_200, 2, 16)
    with path.open("wb") as file:
        file.write(b"RIFF" + struct.pack("<I", size + 36) + b"WAVEfmt " + form)
        file.write(b"data" + struct.pack("<II", size, number))
        file.truncate(44 + size)
    return path


def measure(folder: Path) -> None:
    data = mlsp.make_demo_data(folder / "demo", recordings=16)
    scorer = mlsp.train(data, features="texture", folds=2).scorer()
    paths = (silent_hour(folder / f"{number}.wav", number) for number in range(HOURS))
    files = [AudioFile.open(path, Listening(5, 5, 5)) for path in paths]
    card = folder / "scheduler.json"
    with ExitStack() as stack:
        _, helpers = (
            stack.enter_context(
                subprocess.Popen([sys.executable, __file__, card, role], stdin=subprocess.PIPE)
            )
            for role in ("scheduler", "workers")
        )
        with distributed.Client(scheduler_file=str(card), timeout=60) as client:
            address = client.scheduler.address

        def start_workers_late(record: logging.LogRecord) -> bool:
            if record.getMessage().startswith("The cluster has 0"):
                os.write(helpers.stdin.fileno(), b"\n")
            return False

        logging.getLogger("mlsp").setLevel(logging.INFO)
        logging.getLogger("mlsp").addFilter(start_workers_late)
        store = WindowStore(folder / "store", scorer.version, folder / "journal")
        started, used = time.perf_counter(), time.process_time()
        fill_store(files, scorer, store, Workers(address))
        seconds, used = time.perf_counter() - started, time.process_time() - used
    starts, ends = np.load(folder / "busy.npy").T
    # The middle four fifths of the work: all have joined by then, and none has run out.
    first, last = np.quantile(starts, [0.1, 0.9])
    at_work = (np.clip(ends, first, last) - np.clip(starts, first, last)).sum() / (last - first)
    header(
        "Threads", "Hours", "Seconds", "Busy throughout", "Busy in the middle", "Client's seconds"
    )
    overall = (ends - starts).sum() / (ends.max() - starts.min())
    row(THREADS, HOURS, f"{seconds:.0f}", f"{overall:.0f}", f"{at_work:.0f}", f"{used:.0f}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        asyncio.run(serve(Path(sys.argv[1]), sys.argv[2]))
    with scratch() as temporary:
        measure(temporary)
