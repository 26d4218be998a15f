"""Ranking windows by their likeness to a few examples."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mlsp._plumbing.choices import SEARCH_TOP, SiteFrom
from mlsp._plumbing.display import Shown
from mlsp._plumbing.errors import MlspError, counted, some
from mlsp._plumbing.files import PathLike, real_path
from mlsp._plumbing.parallel import parallel_map, workers
from mlsp.data.events import Event
from mlsp.data.noted_examples import note_examples
from mlsp.data.outputs import MATCHES, check_outputs, write_table
from mlsp.inference.descriptions import Describer
from mlsp.inference.finding import find_files
from mlsp.inference.mapping import Workers
from mlsp.inference.plan import Listening
from mlsp.survey.collection import Collection, collect
from mlsp.survey.examples import (
    Sought,
    Source,
    example_records,
    example_windows,
    read_examples,
    read_verdicts_on,
    sought_sounds,
)
from mlsp.survey.likeness import Example, Matcher, Space, make_query
from mlsp.survey.whereabouts import Whereabouts, deployment_tables

log = logging.getLogger("mlsp")

_MOST_EXAMPLE_WINDOWS = 100
_USUAL = 2_000
_QUERIES_AT_ONCE = 16


@dataclass(frozen=True, eq=False, repr=False)
class Search(Shown):
    """``matches`` has each sound's best windows first. ``skipped`` names what could not be read."""

    matches: pd.DataFrame
    skipped: pd.DataFrame
    files: int
    hours: float
    read: list[Path]
    listening: Listening

    def inputs(self) -> list[Path]:
        """The files that were read, which no output may replace."""
        return self.read

    def amount(self) -> str:
        rows, files = counted(len(self.matches), "row"), counted(self.files, "file")
        return f"{rows} from {files}, {self.hours:.2f} hours"

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        return f"{self.amount()}.", [self.matches, self.skipped]


def search(
    examples: Source | Iterable[PathLike],
    paths: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    top: int = SEARCH_TOP,
    only: str | Iterable[str] = (),
    verdicts: PathLike | Iterable[PathLike] | pd.DataFrame = (),
    weights: PathLike | None = None,
    window: float | None = None,
    hop: float | None = None,
    channel: int | None = None,
    site: str | None = None,
    site_from: SiteFrom = "auto",
    deployments: PathLike | None = None,
    timezone: str | None = None,
    force: bool = False,
    store: PathLike | None = None,
    scheduler: str | None = None,
    processes: bool | None = None,
    jobs: int | None = None,
) -> Search:
    """Rank the windows of some audio by their likeness to a few examples. No model is needed.

    The first search describes the audio and keeps that in the window store. Later ones, for any
    examples, read the store and describe only new files.

    Parameters
    ----------
    examples : path, paths, Dataset or DataFrame
        Clips, a folder of clips, a folder with a folder for each sound, or a table of boxes.
    paths : path or paths
        The audio files and folders to search.
    output : path, optional
        The table to write. By default, none.
    top : int
        How many windows to keep for each sound. 0 keeps all.
    only : str or list of str
        Which of the examples' sounds to look for. By default, all.
    verdicts : path, paths or DataFrame
        Earlier results, with yes or no in a column named ``Valid``. They sharpen the ranking, and
        a window that is marked no scores 0.
    weights : str or path, optional
        A pretrained network to compare windows by, in place of mlsp's encoder.
    window, hop : float, optional
        In seconds. By default, 5 or the network's own, and windows that do not overlap.
    channel, site, site_from, deployments, timezone : optional
        As in ``scan``.
    force : bool
        Replace a file that mlsp did not write. Audio and labels are never replaced.
    store, scheduler, processes, jobs : optional
        As in ``scan``.

    Returns
    -------
    Search
        ``matches`` has the columns of a scan. Its ``species`` is the examples' name, and its
        ``score``, from 0 to 1, only ranks. ``skipped`` names what could not be read.

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> song = mlsp.load_dataset(data).items[0].clip.path
    >>> found = mlsp.search(song, data, top=3).matches
    >>> len(found), list(found.columns[:5])
    (3, ['file', 'start', 'end', 'species', 'score'])
    """
    if top < 0:
        raise MlspError("top must be 1 or more, or 0 to keep every window.")
    given = read_examples(examples)
    reviewed = read_verdicts_on(given.events, verdicts)
    events = [*given.events, *reviewed.events]
    sought = sought_sounds(events, [only] if isinstance(only, str) else list(only))
    found, describer = find_files(paths), Describer().using(weights)
    listening = Listening.of(window, hop, channel, None, default_window=describer.seconds)
    tables = deployment_tables(deployments, found.folders)
    whereabouts = Whereabouts.of(site, site_from, (), tables, timezone)
    inputs = [
        *found.files,
        *tables,
        *given.tables,
        *reviewed.tables,
        *{event.file for event in events},
    ]
    check_outputs({MATCHES: output}, inputs, force=force)
    log.info("Looking for %s.", some(each.summary() for each in sought))
    with workers(jobs):
        heard = _hear(sought, describer, listening.window)
        where = Workers(scheduler, processes)
        collection = collect(found, describer, listening, store=store, output=output, where=where)
        windows, scores = _ranked(collection, sought, heard, top)
    matches = collection.table(windows.ravel(), whereabouts)
    matches.insert(3, "species", np.repeat([each.name for each in sought], windows.shape[1]))
    matches.insert(4, "score", scores.ravel())
    if output is not None:
        write_table(MATCHES, matches, output, force=force)
        note_examples(real_path(output), {each.name: each.examples() for each in sought})
    files = len(collection.files)
    return Search(matches, collection.skipped_table(), files, collection.hours, inputs, listening)


def _hear(
    sought: list[Sought], describer: Describer, seconds: float
) -> list[tuple[list[Example], list[Example]]]:
    """Each sound's right and wrong examples. One that several sounds share is heard once."""
    heard: dict[tuple[Event, float], np.ndarray] = {}

    def examples(events: list[Event]) -> list[Example]:
        windows = [
            (origin, event._replace(label=""), window)
            for origin, event in enumerate(events)
            for window in example_windows(event, seconds)
        ]
        kept = np.linspace(0, len(windows) - 1, min(len(windows), _MOST_EXAMPLE_WINDOWS))
        windows = [windows[round(at)] for at in kept]
        new = [
            (event, window) for _, event, window in windows if (event, window.start) not in heard
        ]
        records = parallel_map(lambda pair: example_records(*pair, describer), new)
        heard.update(zip([(event, window.start) for event, window in new], records, strict=True))
        made = [Example(heard[event, window.start], origin) for origin, event, window in windows]
        return [example for example in made if len(example.records)]

    pairs = [(examples(each.right), examples(each.wrong)) for each in sought]
    for each, (right, _) in zip(sought, pairs, strict=True):
        if not right:
            places = some(event.source or event.file for event in each.right)
            raise MlspError(f"There is no sound in the examples of {each.name}: {places}.")
    return pairs


def _ranked(
    collection: Collection,
    sought: list[Sought],
    heard: list[tuple[list[Example], list[Example]]],
    top: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of each sound's best windows, and their scores: both (sounds, kept)."""
    sample = collection.sample()
    space = Space.of(sample)
    usual = space.points(sample[:: max(len(sample) // _USUAL, 1)])
    queries = [make_query(space, usual, right, wrong) for right, wrong in heard]
    ranked = []
    for first in range(0, len(queries), _QUERIES_AT_ONCE):
        matcher = Matcher(space, queries[first : first + _QUERIES_AT_ONCE])
        for each, scores in zip(sought[first:], _scores(collection, matcher), strict=False):
            scores[collection.windows_within(each.wrong)] = 0
            ranked.append(_best(scores, top))
    windows, scores = map(np.array, zip(*ranked, strict=True))
    return windows, scores


def _scores(collection: Collection, matcher: Matcher) -> np.ndarray:
    """(queries, windows). A window with no sound scores 0."""
    scores = np.zeros((matcher.shares.shape[1], collection.first_windows[-1]), np.float32)

    def score(batch: list[tuple[int, slice]]) -> None:
        windows, likeness = matcher.likeness(*collection.run(batch))
        scores[:, windows] = (1 + np.tanh(likeness.T)) / 2

    parallel_map(score, list(collection.batches()))
    return scores


def _best(scores: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    lowest = np.partition(scores, -top)[-top] if 0 < top < len(scores) else 0
    windows = np.flatnonzero(scores >= lowest)
    windows = windows[np.argsort(-scores[windows], kind="stable")][: top or None]
    return windows, scores[windows]
