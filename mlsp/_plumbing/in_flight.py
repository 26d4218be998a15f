"""Keeping an executor busy, without handing it every task at once."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from itertools import islice
from typing import Any

_SECONDS_BETWEEN_LOOKS = 0.5  # Workers may have joined while none of the tasks has finished.


def completed[Task, Result](
    executor: Executor,
    function: Callable[[Task], Result],
    tasks: Iterator[Task],
    most: Callable[[], int],
    unfinished: dict[Future[Any], Task],
) -> Iterator[tuple[Task, Future[Result]]]:
    """Tasks as they finish, with ``most()`` in flight. ``unfinished`` has those not yet used."""
    while True:
        for task in islice(tasks, max(most() - len(unfinished), 0)):
            placeholder: Future[Any] = Future()
            unfinished[placeholder] = task  # Submitting fails if the pool has just broken.
            unfinished[executor.submit(function, task)] = task
            del unfinished[placeholder]
        if not unfinished:
            return
        for future in wait(unfinished, _SECONDS_BETWEEN_LOOKS, FIRST_COMPLETED).done:
            yield unfinished[future], future
            del unfinished[future]
