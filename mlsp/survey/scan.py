"""Finding species in recordings of any length."""

import contextlib
import hashlib
import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mlsp import limits
from mlsp.audio.clip import USABLE_SHARE_OF_RATE
from mlsp.data.writing import write_for_spreadsheet
from mlsp.errors import MlspError, some
from mlsp.files import PathLike, check_outputs
from mlsp.parallel import job_count, progress, workers
from mlsp.survey import runners
from mlsp.survey.checkpoints import Checkpoints, open_checkpoints
from mlsp.survey.detections import DetectionReader
from mlsp.survey.model import TrainedModel, load_model
from mlsp.survey.outputs import Format, plan_outputs, write_detections
from mlsp.survey.plan import SiteFrom, Source, batches, find_audio, find_site, open_source
from mlsp.survey.tally import Tally
from mlsp.survey.worker import Shipment

log = logging.getLogger("mlsp")

_SHORTEST_SECONDS = 0.01
_WINDOWS_WORTH_PROCESSES = 3_000


@dataclass(frozen=True, eq=False)
class Scan:
    """``detections`` is None unless they were kept. ``skipped`` names what could not be read."""

    detections: pd.DataFrame | None
    files: pd.DataFrame
    skipped: pd.DataFrame
    tally: Tally
    rows: int
    read: list[Path]

    def inputs(self) -> list[Path]:
        """The files that were read, which no output may replace."""
        return self.read

    def occupancy(self) -> pd.DataFrame:
        """Detections and recorded effort by site, day and species."""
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
    hop = window if hop is None else hop
    _check_settings(window, hop, min_score, channel)
    audio = find_audio([paths] if isinstance(paths, str | os.PathLike) else paths)
    sources, skipped = [], {}
    for file, root in audio.items():
        try:
            place = site or find_site(file, root, site_from, trained.about["sites"])
            sources.append(open_source(file, place, window=window, hop=hop, channel=channel))
        except MlspError as error:
            skipped[file.as_posix()] = str(error)
            log.warning("Skipped %s", error)
    if not sources:
        raise MlspError("None of the files can be read.")
    _warn_of_limits(trained, sources)
    inputs = [*audio, *trained.plugins, *trained.weights()]
    inputs += [] if isinstance(model, TrainedModel) else [Path(model)]
    path = None if output is None else Path(output)
    targets = plan_outputs(path, format, sources) if path else {}
    check_outputs([*targets, occupancy], inputs)
    shipment = Shipment.of(trained)
    beside = path / "scan" if path and path not in targets else path
    digest = hashlib.sha256(shipment.content).hexdigest()
    with workers(jobs), open_checkpoints(beside, digest) as saved:
        # People correct Raven and Audacity files by hand.
        for target in targets if format != "csv" and not force else ():
            if target.exists() and not saved.wrote(target):
                raise MlspError(f"{target} exists, and may hold corrections. --force replaces it.")
        failed = _score(trained, shipment, sources, saved, scheduler, processes)
        reader = DetectionReader(trained, sources, saved, min_score, keep, set(failed))
        for target, covered in targets.items():
            stream = ((source, reader.frames(source)) for source in covered)
            write_detections(target, format, stream, reader.columns)
            if format != "csv":
                saved.note_written(target)
        for source in sources if not targets else ():
            list(reader.frames(source))
        if occupancy is not None:
            write_for_spreadsheet(reader.tally.occupancy(), occupancy)
        saved.finished = not failed
    files = [
        (s.name, s.site, s.clock, s.info.seconds, s.info.sample_rate, s.windows) for s in sources
    ]
    return Scan(
        reader.detections(),
        pd.DataFrame(files, columns=["file", "site", "time", "seconds", "sample_rate", "windows"]),
        pd.DataFrame(list((skipped | failed).items()), columns=["file", "reason"]),
        reader.tally,
        reader.rows,
        inputs,
    )


def _check_settings(
    window: float, hop: float, min_score: float | None, channel: int | None
) -> None:
    if not (_SHORTEST_SECONDS <= window <= limits.TRAINING_CLIP_SECONDS):
        raise MlspError(
            f"window must be from {_SHORTEST_SECONDS} to {limits.TRAINING_CLIP_SECONDS} s."
        )
    if not _SHORTEST_SECONDS <= hop < np.inf:
        raise MlspError(f"hop must be at least {_SHORTEST_SECONDS} s.")
    if min_score is not None and not 0 <= min_score <= 1:
        raise MlspError("min_score must be from 0 to 1.")
    if channel is not None and channel < 1:
        raise MlspError("Channels count from 1.")


def _warn_of_limits(model: TrainedModel, sources: list[Source]) -> None:
    for rate in sorted(
        {s.info.sample_rate for s in sources if s.info.sample_rate < model.sample_rate}
    ):
        too_high = model.species["lowest_hz"] > USABLE_SHARE_OF_RATE * rate
        names = ", ".join(model.species["species"][too_high])
        log.warning(
            "Audio at %d Hz (%s) is below the model's %d Hz, and is scanned on the band it has. %s",
            rate,
            some((source.name for source in sources if source.info.sample_rate == rate), 2),
            model.sample_rate,
            f"It cannot hear: {names}." if names else "No species lies mainly above that band.",
        )
    if cut := [source.name for source in sources if source.info.truncated]:
        log.warning(
            "Cut short of what the header promises, and read as far as it goes: %s.", some(cut)
        )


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
    waiting = [piece for piece in pieces if saved.read(piece) is None]
    if len(waiting) < len(pieces):
        log.info("Resuming: %d of %d pieces are done.", len(pieces) - len(waiting), len(pieces))
    tasks, jobs = list(batches(waiting)), job_count()
    if processes is None:
        large = sum(piece.last - piece.first for piece in waiting) >= _WINDOWS_WORTH_PROCESSES
        # Another process cannot import a plugin that was defined in a script or a notebook.
        plugins = model.pipeline.extractor_.plugins_.values()
        processes = large and jobs > 1 and all(type(p).__module__ != "__main__" for p in plugins)
    if scheduler:
        results = runners.on_cluster(shipment, iter(tasks), scheduler)
    elif processes:
        results = runners.in_processes(shipment, iter(tasks), jobs)
    else:
        results = runners.on_threads(model, iter(tasks), jobs)
    failed: dict[str, str] = {}
    with contextlib.closing(results):
        for task, outcomes in progress(results, len(tasks), "Scanning"):
            for piece, outcome in zip(task, outcomes, strict=True):
                if not isinstance(outcome, str):
                    saved.write(piece, outcome)
                elif piece.source.name not in failed:
                    failed[piece.source.name] = outcome
                    log.warning("Skipped all or part of %s", outcome)
    return failed
