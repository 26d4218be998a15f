"""``map_windows``, and reading back what it stored."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from mlsp._plumbing.display import Shown
from mlsp._plumbing.errors import MlspError, counted
from mlsp._plumbing.files import PathLike
from mlsp._plumbing.parallel import workers
from mlsp._plumbing.plugin_files import files_defining
from mlsp.bags.segmenter import Segmenter
from mlsp.data.layouts.base import WINDOW_SECONDS
from mlsp.inference.detector import Detector
from mlsp.inference.finding import find_files, open_files
from mlsp.inference.mapping import Workers, fill_store
from mlsp.inference.plan import AudioFile, Listening
from mlsp.inference.scorers import FeatureScorer, Scorer, SegmentScorer
from mlsp.inference.store import WindowStore
from mlsp.inference.workspace import open_store
from mlsp.plugin.base import Plugin

log = logging.getLogger("mlsp")


@dataclass(frozen=True, eq=False, repr=False)
class Windows(Shown):
    """A query on the store. Nothing is read until it is asked for."""

    files: list[AudioFile]
    skipped: pd.DataFrame
    scorer: Scorer
    store: WindowStore

    def __iter__(self) -> Iterator[pd.DataFrame]:
        """The rows of ``table``, a few minutes of audio at a time."""
        failed = set(self.skipped["file"])
        for piece in (piece for file in self.files for piece in file.pieces()):
            if stored := self.store.read(piece):
                frame = self.scorer.table(stored.values, *piece.times())
                frame.insert(0, "file", piece.file.name, allow_duplicates=True)
                yield frame
            elif piece.file.name not in failed:
                raise MlspError(f"{self.store.path} has lost windows. Run map_windows again.")

    def table(self) -> pd.DataFrame:
        """``file``, ``start`` and ``end`` in seconds, and then the scorer's columns."""
        return pd.concat(self, ignore_index=True)

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        windows = counted(sum(file.tiling.windows for file in self.files), "window")
        headline = f"{windows} in {counted(len(self.files), 'file')}. The first rows:"
        return headline, [next(iter(self)).head(), self.skipped]


def map_windows(
    paths: PathLike | Iterable[PathLike],
    scorer: Detector | Plugin | Segmenter,
    *,
    window: float | None = None,
    hop: float | None = None,
    channel: int | None = None,
    site: str | None = None,
    store: PathLike | None = None,
    scheduler: str | None = None,
    processes: bool | None = None,
    jobs: int | None = None,
) -> Windows:
    """Compute scores, features or events for every window of any amount of audio, once.

    Results go to the window store, where ``scan`` and any later call find them.

    Parameters
    ----------
    paths : path or paths
        Audio files and folders.
    scorer : TrainedModel, NetworkModel, Plugin or segmenter
        A model gives each species' score, a fitted plugin its features, and the ``segmenter`` of
        ``segment`` a row for each sound.
    window, hop : float, optional
        In seconds. By default, a model's own window or else 5, and windows that do not overlap.
    channel : int, optional
        Counted from 1. By default, all are mixed.
    site : str, optional
        The site of every file, for site features.
    store : path, optional
        The store's folder. By default, ``windows`` in mlsp's cache folder.
    scheduler, processes, jobs : optional
        Where to run, as in ``scan``.

    Returns
    -------
    Windows
        ``table()`` has ``file``, ``start`` and ``end`` in seconds, and the scorer's columns.
        Iterating gives the same in parts, for more than fits in memory. ``skipped`` names any files
        that could not be read.

    Examples
    --------
    >>> data = mlsp.load_dataset(mlsp.make_demo_data("demo", recordings=16))
    >>> cepstra = mlsp.make_plugin("mfcc", coefficients=2).fit(data.labelled)
    >>> table = mlsp.map_windows("demo/data", cepstra, window=2.5).table()
    >>> table.shape, list(table.columns[:4])
    ((64, 11), ['file', 'start', 'end', 'mean-0'])
    """
    running = _as_scorer(scorer)
    trained = scorer.window if isinstance(scorer, Detector) else None
    listening = Listening.of(window, hop, channel, trained, default_window=WINDOW_SECONDS)
    files, skipped = open_files(find_files(paths).files, listening)
    if running.needs_site() and not site:
        log.warning("The scorer has site features, and no site was given, so it takes a new one.")
    files = [file.heard_at(site, running.uses_site()) for file in files]
    opened = open_store(running, store)
    with workers(jobs):
        failed = fill_store(files, running, opened, Workers(scheduler, processes))
    for name, cause in failed.items():
        skipped[name] = f"{name}: {cause}."
        log.warning("Skipped all or part of %s", skipped[name])
    if failed and not any(opened.holds(piece) for file in files for piece in file.pieces()):
        raise MlspError(f"None of the files could be scanned. {skipped[next(iter(failed))]}")
    return Windows(
        files, pd.DataFrame(skipped.items(), columns=["file", "reason"]), running, opened
    )


def _as_scorer(given: Any) -> Scorer:
    if isinstance(given, Detector):
        return given.scorer()
    if not isinstance(given, Plugin | Segmenter):
        kind = type(given).__name__
        raise MlspError(
            f"A scorer is a model from load_model, a fitted plugin or a segmenter, not a {kind}."
        )
    files = files_defining([given])
    if isinstance(given, Plugin):
        return FeatureScorer(given.fitted_extractor(), files)
    return SegmentScorer(given, files)
