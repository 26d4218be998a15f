"""Making and writing the record of a finished scan."""

from __future__ import annotations

import contextlib
from pathlib import Path

import numpy as np

from mlsp._plumbing import cache
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import path_from, path_text, record_path
from mlsp.data.outputs import SCAN_RECORD, check_outputs, replacing
from mlsp.data.scan_record import ScanFacts, ScannedFile, ScanRecord, Slot
from mlsp.data.text import read_text
from mlsp.inference.events import EventScorer
from mlsp.inference.plan import Listening
from mlsp.inference.scorers import Scorer
from mlsp.survey.copies import COPY
from mlsp.survey.detections import DetectionReader
from mlsp.survey.files import SurveyFile


def scores_digest(scorer: Scorer, listening: Listening) -> str:
    """Equal for scans whose scores mean the same. The letter keeps it text in a spreadsheet."""
    version = scorer.version if scorer.can_leave_process() else type(scorer).__name__
    return "s" + cache.digest(version, listening.window)[:11]


def record_of(
    reader: DetectionReader, files: list[SurveyFile], table: Path, title: str, method: str
) -> ScanRecord:
    """``reader`` has been through all the files."""
    tally, listening = reader.tally, files[0].listening
    surveys: dict[bytes, int] = {}
    scanned, effort, position = [], [], reader.narrowing.given.position or (None, None)
    for number, file in enumerate(files):
        survey = surveys.setdefault(reader.surveyed(file).tobytes(), len(surveys))
        latitude, longitude = (file.deployment and file.deployment.position) or position
        site = file.site or ""
        scanned.append(
            ScannedFile(
                file.name, file.sample, site, latitude, longitude, survey, file.not_effort == COPY
            )
        )
        effort += [Slot(number, *slot) for slot in tally.slots.get(file.name, {}).values()]
    is_calibrated = ~np.isnan(reader.calibrated)
    usual = np.maximum(tally.cutoffs, reader.model.species["threshold"])
    thresholds = np.where(is_calibrated, reader.calibrated, usual)
    # A version digests the whole model, and the scan's own scorer has done that already.
    is_of_calls = isinstance(reader.scorer, EventScorer)
    window_scorer = reader.model.scorer() if is_of_calls else reader.scorer
    return ScanRecord(
        model=title,
        detector_digest=window_scorer.version,
        scores_digest=scores_digest(reader.scorer, listening),
        method=method,
        folder=path_text(path_from(table, Path())),
        window=listening.window,
        hop=listening.hop,
        channel=listening.channel,
        rows=reader.rows,
        thresholds=_finite(tally.species, thresholds),
        lowest_kept=_finite(tally.species, reader.cutoffs),
        calibrated=list(reader.species[is_calibrated]),
        names={
            code: name
            for code, name in zip(reader.species, reader.common_names, strict=True)
            if isinstance(name, str) and name not in ("", code)
        },
        always_shown=list(reader.species[tally.always_shown]),
        surveys=[list(reader.species[np.frombuffer(survey, bool)]) for survey in surveys],
        files=scanned,
        effort=effort,
    )


def write_record(record: ScanRecord, table: Path, *, force: bool) -> None:
    path = record_path(table)
    with replacing(SCAN_RECORD, path, force=force or _is_a_scans(path)) as partial:
        partial.write_text(record.model_dump_json(), "utf-8")


def check_record_writable(table: Path, inputs: list[Path], *, force: bool) -> None:
    """An earlier scan's record may always be replaced, as it is no use without its table."""
    path = record_path(table)
    check_outputs({SCAN_RECORD: path}, inputs, force=force or _is_a_scans(path))


def earlier_model(table: Path) -> str | None:
    """The name of what made the table that is there now, if its record says."""
    with contextlib.suppress(MlspError):
        return ScanFacts.read(record_path(table)).model if table.is_file() else None
    return None


def _is_a_scans(path: Path) -> bool:
    kind = ScanRecord.model_fields["kind"].default
    return path.is_file() and f'"{kind}"' in read_text(path, guess=True, most_bytes=100)


def _finite(species: list[str], values: np.ndarray) -> dict[str, float]:
    pairs = zip(species, values.tolist(), strict=True)
    return {name: value for name, value in pairs if np.isfinite(value)}
