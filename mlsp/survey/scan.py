"""Finding species in recordings of any length."""

import contextlib
import hashlib
import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from mlsp import limits
from mlsp.audio.info import fault_lines, spans_text
from mlsp.data.outputs import OCCUPANCY, check_distinct, check_outputs, replacing
from mlsp.data.problems import Problems
from mlsp.data.table import find_table
from mlsp.data.writing import open_table
from mlsp.errors import MlspError, some
from mlsp.files import PathLike, stamp
from mlsp.parallel import job_count, progress, workers
from mlsp.survey import runners
from mlsp.survey.checkpoints import Checkpoints, open_checkpoints
from mlsp.survey.copies import mark_copies
from mlsp.survey.deployments import parse_zone, read_deployments
from mlsp.survey.detections import DetectionReader
from mlsp.survey.model import TrainedModel, load_model
from mlsp.survey.outputs import Format, Output
from mlsp.survey.plan import Listening, Source, batches
from mlsp.survey.sources import SiteFrom, Whereabouts, find_files, open_sources
from mlsp.survey.tally import Tally
from mlsp.survey.worker import CHANGED, Shipment

log = logging.getLogger("mlsp")

_SHORTEST_SECONDS = 0.01
_WINDOWS_WORTH_PROCESSES = 3_000


@dataclass(frozen=True, eq=False)
class Scan:
    """``detections`` is None unless they were kept. ``skipped`` names what could not be read.

    ``kept_tables`` are people's Raven or Audacity files, which were left as they were.
    """

    detections: pd.DataFrame | None
    files: pd.DataFrame
    skipped: pd.DataFrame
    tally: Tally
    rows: int
    read: list[Path]
    kept_tables: list[Path] = field(default_factory=list)

    def inputs(self) -> list[Path]:
        """The files that were read, which no output may replace."""
        return self.read

    def occupancy(self) -> pd.DataFrame:
        """Detections and recorded effort by site, local day and species."""
        return self.tally.occupancy()


def scan(
    model: TrainedModel | PathLike,
    paths: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    format: Format = "csv",
    window: float | None = None,
    hop: float | None = None,
    min_score: float | None = None,
    channel: int | None = None,
    site: str | None = None,
    site_from: SiteFrom = "auto",
    deployments: PathLike | None = None,
    timezone: str | None = None,
    occupancy: PathLike | None = None,
    plugins: Iterable[PathLike] = (),
    weights: PathLike | Iterable[PathLike] = (),
    force: bool = False,
    keep: bool = True,
    scheduler: str | None = None,
    processes: bool | None = None,
    jobs: int | None = None,
) -> Scan:
    """Score every window of the files and folders, and report those that reach a threshold.

    ``min_score`` replaces the model's thresholds, and 0 keeps every row. With an ``output``, an
    interrupted scan resumes. Turn ``keep`` off when the detections would not fit in memory.
    """
    trained = load_model(model, plugins=plugins, weights=weights)
    window = trained.window if window is None else window
    listening = Listening(window, window if hop is None else hop, trained.window, channel)
    _check_settings(listening, min_score, site, site_from)
    found = find_files([paths] if isinstance(paths, str | os.PathLike) else paths)
    tables = _deployment_tables(deployments, found.folders)
    inputs = [*found.files, *tables, *trained.plugins, *trained.weights()]
    inputs += [] if isinstance(model, TrainedModel) else [Path(model)]
    destination = None if output is None else Output(Path(output), format, force)
    if destination:
        destination.check(inputs)
        check_distinct(destination.path, occupancy)
    check_outputs({OCCUPANCY: occupancy}, inputs, force=force)
    rows = [row for table in tables for row in read_deployments(table)]
    zone = parse_zone(timezone) if timezone else None
    whereabouts = Whereabouts(site, site_from, trained.about["sites"], rows, zone)
    sources, skipped = open_sources(found, listening, whereabouts)
    if destination:
        destination.check_fits(sources)
    _warn_of_limits(trained, sources)
    shipment = Shipment.of(trained)
    digest = hashlib.sha256(shipment.content).hexdigest()
    resume_name = destination.resume_name if destination else None
    with workers(jobs), open_checkpoints(resume_name, digest) as saved:
        failed = _score(trained, shipment, sources, saved, scheduler, processes)
        changed = {s.name: f"{s.name}: {CHANGED}." for s in sources if _has_changed(s)}
        sources = mark_copies([source for source in sources if source.name not in changed], saved)
        reader = DetectionReader(
            trained, sources, saved, min_score=min_score, keep=keep, failed=set(failed)
        )
        if not any(map(reader.has_scores, sources)):
            name, cause = next(iter((failed or dict.fromkeys(changed, CHANGED)).items()))
            raise MlspError(f"None of the files could be scanned. {name}: {cause}.")
        if destination:
            destination.write(sources, found.base, reader)
        else:
            for source in sources:
                list(reader.frames(source))
        if occupancy is not None:
            _write_occupancy(reader.tally, occupancy, force)
        unwritten = destination.unwritten if destination else {}
        saved.finished = not (failed or changed or unwritten)
    losses = _losses(reader, failed, unwritten) | changed
    for reason in losses.values():
        log.warning("Skipped all or part of %s", reason)
    _warn_of_effort(sources)
    return Scan(
        reader.detections(),
        _file_table(sources, reader.tally),
        pd.DataFrame(list((skipped | losses).items()), columns=["file", "reason"]),
        reader.tally,
        reader.rows,
        inputs,
        destination.kept if destination else [],
    )


def _check_settings(
    listening: Listening, min_score: float | None, site: str | None, site_from: str
) -> None:
    if not (_SHORTEST_SECONDS <= listening.window <= limits.TRAINING_CLIP_SECONDS):
        raise MlspError(
            f"window must be from {_SHORTEST_SECONDS} to {limits.TRAINING_CLIP_SECONDS} s."
        )
    if not _SHORTEST_SECONDS <= listening.hop < np.inf:
        raise MlspError(f"hop must be at least {_SHORTEST_SECONDS} s.")
    if min_score is not None and not 0 <= min_score <= 1:
        raise MlspError("min_score must be from 0 to 1.")
    if listening.channel is not None and listening.channel < 1:
        raise MlspError("Channels count from 1.")
    if site_from not in ("auto", "folder", "name"):
        raise MlspError(f"site_from must be auto, folder or name, not {site_from!r}.")
    if site and site_from != "auto":
        log.warning("site_from does nothing, as every file's site is given.")


def _deployment_tables(named: PathLike | None, folders: list[Path]) -> list[Path]:
    """The one that was named, or else any ``deployments.csv`` in the folders being scanned."""
    if named is not None:
        return [Path(named)]
    tables = [
        table for folder in folders if (table := find_table(folder, "deployments", Problems()))
    ]
    if tables:
        log.info("Deployments: %s", some(tables))
    return tables


def _warn_of_limits(model: TrainedModel, sources: list[Source]) -> None:
    rates = {source.info.sample_rate for source in sources}
    for rate in sorted(rate for rate in rates if rate < model.sample_rate):
        too_high = model.species["species"][
            model.can_find(model.sample_rate) & ~model.can_find(rate)
        ]
        log.warning(
            "Audio at %d Hz (%s) is below the model's %d Hz, and is scanned on the band it has.%s",
            rate,
            some((source.name for source in sources if source.info.sample_rate == rate), 2),
            model.sample_rate,
            f" It cannot hear: {', '.join(too_high)}. They count as not surveyed there."
            if len(too_high)
            else "",
        )
    for line in fault_lines({source.name: source.info for source in sources}):
        log.warning("%s", line)
    if slivers := [source.name for source in sources if source.is_too_short]:
        log.warning("Too short for this model to judge, and scored 0: %s.", some(slivers))


def _warn_of_effort(sources: list[Source]) -> None:
    for cause in dict.fromkeys(source.not_effort for source in sources if source.not_effort):
        names = [source.name for source in sources if source.not_effort == cause]
        log.warning("Left out of effort and occupancy, being %s: %s.", cause, some(names, 4))


def _has_changed(source: Source) -> bool:
    """A file that has only moved or gone keeps the scores that it had by then."""
    try:
        return stamp(source.path)[:2] != source.stamp[:2]
    except MlspError:
        return False


def _write_occupancy(tally: Tally, path: PathLike, force: bool) -> None:
    with replacing(OCCUPANCY, path, force=force) as partial, open_table(partial, path) as table:
        table.for_spreadsheet(tally.occupancy())


def _losses(
    reader: DetectionReader, failed: dict[str, str], unwritten: dict[str, str]
) -> dict[str, str]:
    """For each file, one line on all of it that is missing from the output."""
    causes = [(name, f"damaged from {spans_text(spans)}") for name, spans in reader.damaged.items()]
    causes += [
        (name, f"{cause}, so {spans_text(reader.unscanned[name])} was not scanned")
        for name, cause in failed.items()
    ]
    lines: dict[str, list[str]] = {}
    for name, cause in [*causes, *unwritten.items()]:
        lines.setdefault(name, []).append(cause)
    return {name: f"{name}: {'; '.join(found)}." for name, found in lines.items()}


def _file_table(sources: list[Source], tally: Tally) -> pd.DataFrame:
    rows = [
        {
            "file": source.name,
            "site": source.site,
            "time": next(iter(source.local_times(np.zeros(1))), None),
            "seconds": source.info.seconds,
            "sample_rate": source.info.sample_rate,
            "windows": source.tiling.windows,
            "effort_seconds": tally.effort_of[source.name],
            "not_effort": source.not_effort,
        }
        for source in sources
    ]
    return pd.DataFrame(rows)


def _score(
    model: TrainedModel,
    shipment: Shipment,
    sources: list[Source],
    saved: Checkpoints,
    scheduler: str | None,
    processes: bool | None,
) -> dict[str, str]:
    """Score and save the pieces that are not saved yet. Returns why any files failed."""
    pieces = [piece for source in sources for piece in source.pieces()]
    waiting = [piece for piece in pieces if not saved.holds(piece)]
    if len(waiting) < len(pieces):
        log.info("Resuming: %d of %d pieces are done.", len(pieces) - len(waiting), len(pieces))
    tasks, jobs = list(batches(waiting)), job_count()
    if scheduler and processes is not None:
        log.warning("The choice of threads or processes does nothing on a cluster.")
    if processes is None:
        large = sum(piece.last - piece.first for piece in waiting) >= _WINDOWS_WORTH_PROCESSES
        # Another process cannot import a plugin that was defined in a script or a notebook.
        plugins = model.pipeline.extractor_.plugins_.values()
        can_spawn = all(type(plugin).__module__ != "__main__" for plugin in plugins)
        # If the last run died, some file may have killed it. Only a process can contain that.
        processes = can_spawn and ((large and jobs > 1) or saved.last_run_died)
    if scheduler:
        results = runners.on_cluster(shipment, iter(tasks), scheduler)
    elif processes:
        results = runners.in_processes(shipment, iter(tasks), jobs)
    else:
        results = runners.on_threads(model, iter(tasks), jobs)
    failed: dict[str, str] = {}
    with contextlib.closing(results):
        finished = (pair for task, outcomes in results for pair in zip(task, outcomes, strict=True))
        for piece, outcome in progress(finished, len(waiting), "Scanning"):
            if isinstance(outcome, str):
                failed.setdefault(piece.source.name, outcome)
            else:
                saved.write(piece, outcome)
    return failed
