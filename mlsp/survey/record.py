"""Making the record of a finished scan."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from mlsp._plumbing import cache
from mlsp._plumbing.files import path_from, path_text
from mlsp.data.scan_record import ScannedFile, ScanRecord, Slot
from mlsp.inference.plan import Listening
from mlsp.inference.scorers import Scorer
from mlsp.survey.detections import DetectionReader
from mlsp.survey.files import SurveyFile


def scores_digest(scorer: Scorer, listening: Listening) -> str:
    """Equal for scans whose scores mean the same. The letter keeps it text in a spreadsheet."""
    version = scorer.version if scorer.can_leave_process() else type(scorer).__name__
    return "s" + cache.digest(version, listening.window)[:11]


def record_of(
    reader: DetectionReader, files: list[SurveyFile], table: Path, method: str
) -> ScanRecord:
    """``reader`` has been through all the files."""
    tally, listening = reader.tally, files[0].listening
    surveys: dict[bytes, int] = {}
    scanned, effort = [], []
    for number, file in enumerate(files):
        survey = surveys.setdefault(reader.surveyed(file).tobytes(), len(surveys))
        latitude, longitude = (file.deployment and file.deployment.position) or (None, None)
        site = file.site or ""
        scanned.append(ScannedFile(file.name, file.sample, site, latitude, longitude, survey))
        effort += [Slot(number, *slot) for slot in tally.slots.get(file.name, {}).values()]
    return ScanRecord(
        model=reader.model.name,
        model_digest=reader.model.scorer().version,
        scores_digest=scores_digest(reader.scorer, listening),
        method=method,
        folder=path_text(path_from(table, Path())),
        window=listening.window,
        hop=listening.hop,
        channel=listening.channel,
        rows=reader.rows,
        keeps_every_row=reader.keeps_every_row,
        thresholds={
            name: cutoff
            for name, cutoff in zip(tally.species, tally.cutoffs.tolist(), strict=True)
            if np.isfinite(cutoff)
        },
        names={
            code: name
            for code, name in zip(reader.species, reader.common_names, strict=True)
            if name and name != code
        },
        always_shown=list(reader.species[tally.always_shown]),
        surveys=[list(reader.species[np.frombuffer(survey, bool)]) for survey in surveys],
        files=scanned,
        effort=effort,
    )
