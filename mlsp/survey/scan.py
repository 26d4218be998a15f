"""Finding species in recordings of any length."""

from __future__ import annotations

import datetime
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlsp._plumbing.choices import SiteFrom
from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.files import PathLike, path_text, stamp
from mlsp._plumbing.parallel import workers
from mlsp.data.calibrations import Thresholds, read_thresholds
from mlsp.data.outputs import OCCUPANCY, check_distinct, check_outputs, write_table
from mlsp.inference.detector import Detector
from mlsp.inference.finding import Found, find_files
from mlsp.inference.mapping import Workers, fill_store
from mlsp.inference.model_file import load_model
from mlsp.inference.plan import Listening
from mlsp.inference.pretrained import NetworkModel
from mlsp.inference.scorers import Scorer
from mlsp.inference.worker import CHANGED
from mlsp.inference.workspace import open_workspace
from mlsp.survey.copies import mark_copies
from mlsp.survey.detections import DetectionReader
from mlsp.survey.files import SurveyFile
from mlsp.survey.findings import (
    Scan,
    file_table,
    losses,
    warn_if_calls_unlearnt,
    warn_of_effort,
    warn_of_limits,
)
from mlsp.survey.narrowing import Narrowing, Range
from mlsp.survey.outputs import TABLE_FORMAT, Output
from mlsp.survey.record import (
    check_record_writable,
    earlier_model,
    record_of,
    scores_digest,
    write_record,
)
from mlsp.survey.species_list import SpeciesChoice, species_file
from mlsp.survey.whereabouts import Whereabouts, deployment_tables, open_survey

log = logging.getLogger("mlsp")


class _Wanted(NamedTuple):
    """What is to be made of the scores."""

    output: Output | None
    occupancy: PathLike | None
    events: bool
    min_score: float | None
    calibration: Thresholds | None
    keep: bool
    force: bool

    def check(self, inputs: list[Path]) -> None:
        if self.min_score is not None and not 0 <= self.min_score <= 1:
            raise MlspError("min_score must be from 0 to 1.")
        if self.output:
            self.output.check(inputs)
            check_distinct(self.output.path, self.occupancy)
        if self.output and self.output.form is None:
            check_record_writable(self.output.path, inputs, force=self.force)
        check_outputs({OCCUPANCY: self.occupancy}, inputs, force=self.force)


class _Survey(NamedTuple):
    """The files to scan, the folder that holds them, why any are skipped, and all that is read."""

    files: list[SurveyFile]
    base: Path
    skipped: dict[str, str]
    inputs: list[Path]
    title: str = ""
    method: str = ""


def scan(
    model: Detector | PathLike,
    paths: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    format: str = TABLE_FORMAT,
    events: bool = False,
    window: float | None = None,
    hop: float | None = None,
    min_score: float | None = None,
    calibration: PathLike | None = None,
    species: SpeciesChoice | None = None,
    latitude: float | None = None,
    longitude: float | None = None,
    date: datetime.date | str | None = None,
    min_occurrence: float | None = None,
    channel: int | None = None,
    site: str | None = None,
    site_from: SiteFrom = "auto",
    deployments: PathLike | None = None,
    timezone: str | None = None,
    occupancy: PathLike | None = None,
    plugins: Iterable[PathLike] = (),
    weights: PathLike | Iterable[PathLike] = (),
    names: PathLike | None = None,
    force: bool = False,
    keep: bool = True,
    store: PathLike | None = None,
    scheduler: str | None = None,
    processes: bool | None = None,
    jobs: int | None = None,
) -> Scan:
    """Score every window of some audio, and report those that reach a threshold.

    Scores are kept in the window store, so an interrupted scan resumes, and the same audio is never
    scored twice by one model.

    Parameters
    ----------
    model : model, path or str
        What ``train`` returned or saved, or a pretrained network, such as ``"birdnet"``.
    paths : path or paths
        Audio files and folders.
    output : path, optional
        The file or folder to write. By default, none. A table gets a record beside it, of the
        effort that ``summarize`` needs.
    format : str
        ``"csv"``, ``"raven"``, ``"audacity"``, or the name of your own annotation format.
    events : bool
        Give a row for each call, with its ``low_hz`` and ``high_hz``, in place of each window.
    window, hop : float, optional
        In seconds. By default, the median training clip, and windows that do not overlap.
    min_score : float, optional
        From 0 to 1, in place of each species' threshold. 0 keeps every row.
    calibration : path, optional
        A table of thresholds that ``calibrate`` wrote. Species that it lacks keep theirs.
    species : path or list of str, optional
        Look only for these: a file with one on each line, or their names.
    latitude, longitude : float, optional
        Look only for what BirdNET's range model expects here. By default, at each deployment.
    date : datetime.date or str, optional
        For the range model. By default, each file's own, or else the whole year.
    min_occurrence : float, optional
        The range model's score that a species needs. By default 0.03. With 0, all pass.
    channel : int, optional
        Counted from 1. By default, all are mixed.
    site : str, optional
        The site of every file.
    site_from : {"auto", "folder", "name"}
        Where else to find a file's site.
    deployments : path, optional
        A table of each recorder's or folder's site, position, time zone and dates.
    timezone : str, optional
        For local days, such as ``Europe/Paris`` or ``UTC-5``.
    occupancy : path, optional
        Where to write detections and effort by site and day.
    plugins, weights, names : paths
        As in ``load_model``. Plugins may also be files of formats.
    force : bool
        Replace a file that mlsp did not write. Audio and labels are never replaced.
    keep : bool
        Whether to return the detections. Turn it off when they would not fit in memory.
    store : path, optional
        The window store's folder. By default, ``windows`` in mlsp's cache folder.
    scheduler : str, optional
        The address of a Dask scheduler to run on.
    processes : bool, optional
        Whether to use processes in place of threads. By default, for a long scan.
    jobs : int, optional
        How many of them. By default, one for each core.

    Returns
    -------
    Scan
        ``detections`` has ``file``, ``start`` and ``end`` in seconds, ``species`` and ``score``.
        ``files`` has each one's site, time and effort, ``skipped`` what could not be read, and
        ``kept_tables`` people's files that were left alone. It has ``occupancy()``.

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> found = mlsp.scan(mlsp.train(data, features="texture"), data, min_score=0)
    >>> found.rows, list(found.detections.columns[:5])
    (304, ['file', 'start', 'end', 'species', 'score'])
    """
    expected = Range.of(latitude, longitude, date, min_occurrence)
    found = find_files(paths)
    detector: Detector = load_model(model, plugins=plugins, weights=weights, names=names)
    narrowing = Narrowing(detector, species, expected)
    listening = Listening.of(window, hop, channel, detector.window)
    destination = None if output is None else Output.of(output, format, force)
    thresholds = None if calibration is None else read_thresholds(Path(calibration))
    wanted = _Wanted(destination, occupancy, events, min_score, thresholds, keep, force)

    tables = deployment_tables(deployments, found.folders)
    inputs = [*found.files, *tables, *detector.files(), *filter(None, [species_file(species)])]
    if not isinstance(model, Detector):
        inputs.append(Path(model))
    if thresholds:
        inputs.append(thresholds.path)
    wanted.check(inputs)
    whereabouts = Whereabouts.of(site, site_from, detector.sites, tables, timezone)
    files, skipped = open_survey(found, listening, whereabouts)
    is_unnamed = isinstance(model, Detector) or isinstance(detector, NetworkModel)
    title = detector.name if is_unnamed else path_text(Path(str(model)).name)
    if destination and (earlier := earlier_model(destination.path)) not in (None, title):
        log.warning("When it ends, this scan will replace that of %s in %s.", earlier, output)
    method = _method(detector, narrowing.announce(files), wanted)
    with workers(jobs):
        survey = _Survey(files, found.base, skipped, inputs, title, method)
        return _scan(narrowing, survey, wanted, store, Workers(scheduler, processes))


def _method(model: Detector, sought: str, wanted: _Wanted) -> str:
    """How a pretrained network was used."""
    if not isinstance(model, NetworkModel):
        return ""
    threshold = wanted.min_score or model.species["threshold"].iloc[0]
    unless = f", unless {wanted.calibration.path} sets another" if wanted.calibration else ""
    rule = f"A detection scores {threshold:g} or more{unless}."
    return " ".join(filter(None, [sought, rule, model.credit()]))


def scan_calls(
    model: Detector,
    found: Found,
    channel: int | None,
    whereabouts: Whereabouts,
    store: PathLike | None,
    where: Workers,
) -> Scan:
    """Every species' calls at its threshold, in files that have been found already."""
    listening = Listening.of(None, None, channel, model.window)
    files, skipped = open_survey(found, listening, whereabouts)
    narrowing = Narrowing(model, None, Range.of(None, None, None, None))
    wanted = _Wanted(
        None, None, events=True, min_score=None, calibration=None, keep=True, force=False
    )
    return _scan(narrowing, _Survey(files, found.base, skipped, []), wanted, store, where)


def _scan(
    narrowing: Narrowing, survey: _Survey, wanted: _Wanted, store: PathLike | None, where: Workers
) -> Scan:
    model, output = narrowing.model, wanted.output
    scorer = model.event_scorer() if wanted.events else model.scorer()
    if wanted.events:
        warn_if_calls_unlearnt(model)
    uses_site = scorer.uses_site()
    files = [file.heard_at(file.site, uses_site) for file in survey.files]
    if output:
        output.check_fits(files)
    calibrated = _calibrated(model, wanted.calibration, scorer, files[0].listening)
    warn_of_limits(model, files)
    with open_workspace(scorer, store, output.resume_name if output else None) as workspace:
        where = where._replace(last_run_died=workspace.last_run_died)
        failed = fill_store(files, scorer, workspace.store, where)
        changed = {file.name: CHANGED for file in files if _has_changed(file)}
        unchanged = [file for file in files if file.name not in changed]
        files = mark_copies(unchanged, workspace.store)
        reader = DetectionReader(
            narrowing,
            files,
            scorer,
            workspace.store,
            min_score=wanted.min_score,
            calibrated=calibrated,
            keep=wanted.keep,
            failed=set(failed),
        )
        if not any(map(reader.has_scores, files)):
            name, cause = next(iter((failed or changed).items()))
            raise MlspError(f"None of the files could be scanned. {name}: {cause}.")
        _write(wanted, survey._replace(files=files), reader)
        unwritten = output.unwritten if output else {}
        workspace.is_finished = not (failed or changed or unwritten)
    lost = losses(reader, failed, unwritten) | {name: f"{name}: {CHANGED}." for name in changed}
    for reason in lost.values():
        log.warning("Skipped all or part of %s", reason)
    warn_of_effort(files)
    return Scan(
        detections=reader.detections(),
        files=file_table(files, reader.tally),
        skipped=pd.DataFrame(list((survey.skipped | lost).items()), columns=["file", "reason"]),
        tally=reader.tally,
        rows=reader.rows,
        read=survey.inputs,
        kept_tables=output.kept if output else [],
        method=survey.method,
    )


def _calibrated(
    model: Detector, calibration: Thresholds | None, scorer: Scorer, listening: Listening
) -> np.ndarray | None:
    if calibration is None:
        return None
    species = model.species["species"]
    thresholds = calibration.of(list(species), scores_digest(scorer, listening))
    if strangers := calibration.strangers(species):
        log.warning("%s: the model has no such species: %s.", calibration.path, some(strangers))
    log.info(
        "Calibrated thresholds for %d of %d species.", np.isfinite(thresholds).sum(), len(species)
    )
    if np.isinf(thresholds).any():
        names = some(species[np.isinf(thresholds)])
        log.warning("Not surveyed, as no score was precise enough: %s.", names)
    return thresholds


def _write(wanted: _Wanted, survey: _Survey, reader: DetectionReader) -> None:
    """Read the scores once, for the outputs and the tally alike."""
    if output := wanted.output:
        output.write(survey.files, survey.base, reader)
        if output.form is None:
            record = record_of(reader, survey.files, output.path, survey.title, survey.method)
            write_record(record, output.path, force=wanted.force)
    else:
        for file in survey.files:
            list(reader.frames(file))
    if wanted.occupancy is not None:
        write_table(OCCUPANCY, reader.tally.occupancy(), wanted.occupancy, force=wanted.force)


def _has_changed(file: SurveyFile) -> bool:
    """A file that has only moved or gone keeps the scores that it had by then."""
    try:
        return stamp(file.path)[:2] != file.stamp[:2]
    except MlspError:
        return False
