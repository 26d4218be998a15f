"""What the benchmarks share: the data, scratch folders, timing and Markdown tables."""

import contextlib
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from mlsp._plumbing import cache

_TURNS_BETWEEN_SEARCHES = 20  # Looking for children would otherwise take a tenth of a core.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed mlsp has its bytecode.


class Run(NamedTuple):
    """A finished command. ``peak_mb`` is of all its processes together."""

    seconds: float
    peak_mb: int
    output: str


def real(name: str) -> Path:
    """A folder of real data."""
    if not os.environ.get("MLSP_DATA"):
        sys.exit("Set MLSP_DATA to the folder of real data. docs/benchmarks.md describes it.")
    return Path(os.environ["MLSP_DATA"], name)


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder, and an empty cache inside it."""
    with tempfile.TemporaryDirectory() as folder:
        empty_cache(Path(folder))
        yield Path(folder)


def empty_cache(folder: Path) -> None:
    """Point mlsp at a new cache, and so at a new window store. Runs are kept beside it."""
    os.environ["MLSP_RUNS"] = str(folder / "runs")
    os.environ["MLSP_CACHE"] = tempfile.mkdtemp(dir=folder)
    cache.forget()


def timed(function: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The least seconds of some runs, and the result."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - started)
    return min(seconds), result


def python(*arguments: object) -> Run:
    """Run Python in a new process, sampling its memory and its children's."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=output, stderr=errors)
        family = [process]
        for turn in itertools.count():
            if process.poll() is not None:
                break
            with contextlib.suppress(psutil.Error):
                if turn % _TURNS_BETWEEN_SEARCHES == 0:
                    family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with contextlib.suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                process.wait(0.05)
        seconds = time.perf_counter() - started
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(errors.read())
        return Run(seconds, round(peak / 1e6), output.read())


def command(*arguments: object) -> Run:
    """Run an mlsp command."""
    return python("-m", "mlsp", *arguments)


def header(*names: str) -> None:
    """Start a Markdown table."""
    print(f"\n| {' | '.join(names)} |\n|{'---|' * len(names)}")


def row(*cells: object, scores: Sequence[float] = ()) -> None:
    """Print a row as soon as it is known."""
    print(
        f"| {' | '.join([*map(str, cells), *(f'{score:.4f}' for score in scores)])} |", flush=True
    )
