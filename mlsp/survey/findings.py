"""What a scan returns, and what it must tell its user."""

from __future__ import annotations

import logging
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from mlsp._plumbing.display import Shown
from mlsp._plumbing.errors import counted, some
from mlsp.audio.info import fault_lines, spans_text
from mlsp.inference.detector import Detector
from mlsp.survey.detections import DetectionReader
from mlsp.survey.files import SurveyFile
from mlsp.survey.tally import Tally

log = logging.getLogger("mlsp")


@dataclass(frozen=True, eq=False, repr=False)
class Scan(Shown):
    """``detections`` is None unless they were kept. ``skipped`` names what could not be read.

    ``kept_tables`` are people's Raven or Audacity files, which were left as they were.
    ``method`` says how a pretrained network was used.
    """

    detections: pd.DataFrame | None
    files: pd.DataFrame
    skipped: pd.DataFrame
    tally: Tally
    rows: int
    read: list[Path]
    kept_tables: list[Path] = field(default_factory=list)
    method: str = ""

    def inputs(self) -> list[Path]:
        """The files that were read, which no output may replace."""
        return self.read

    def occupancy(self) -> pd.DataFrame:
        """Detections and recorded effort by site, local day and species."""
        return self.tally.occupancy()

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        hours = self.files["seconds"].sum() / 3600
        files = counted(len(self.files), "file")
        headline = f"{counted(self.rows, 'row')} from {files}, {hours:.2f} hours."
        return headline, [self.files if self.detections is None else self.detections, self.skipped]


def warn_of_limits(model: Detector, files: list[SurveyFile]) -> None:
    rates = {file.info.sample_rate for file in files}
    for rate in sorted(rate for rate in rates if rate < model.sample_rate):
        too_high = model.species["species"][
            model.can_find(model.sample_rate) & ~model.can_find(rate)
        ]
        log.warning(
            "Audio at %d Hz (%s) is below the %d Hz that holds all the model hears, and is "
            "scanned on the band it has.%s",
            rate,
            some((file.name for file in files if file.info.sample_rate == rate), 2),
            model.sample_rate,
            f" It cannot hear: {', '.join(too_high)}. They count as not surveyed there."
            if len(too_high)
            else "",
        )
        if not model.can_rule_out(rate).any() and model.can_find(rate).any():
            log.warning("At %d Hz, a species that is not detected counts as not surveyed.", rate)
    for line in fault_lines({file.name: file.info for file in files}):
        log.warning("%s", line)
    if slivers := [file.name for file in files if file.is_too_short]:
        log.warning("Too short for this model to judge, and scored 0: %s.", some(slivers))


def warn_if_calls_unlearnt(model: Detector) -> None:
    if model.event_scorer().labeller is None:
        log.warning(
            "This model scores only whole windows, so a species is given the most prominent sounds "
            "in each, which may be another's. For surer boxes, train a model with mlsp train."
        )


def warn_of_effort(files: list[SurveyFile]) -> None:
    for cause in dict.fromkeys(file.not_effort for file in files if file.not_effort):
        names = [file.name for file in files if file.not_effort == cause]
        log.warning("Left out of effort and occupancy, being %s: %s.", cause, some(names, 4))


def losses(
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


def file_table(files: list[SurveyFile], tally: Tally) -> pd.DataFrame:
    rows = [
        {
            "file": file.name,
            "site": file.site,
            "time": next(iter(file.local_times(np.zeros(1))), None),
            "seconds": file.info.seconds,
            "sample_rate": file.info.sample_rate,
            "windows": file.tiling.windows,
            "effort_seconds": tally.effort_of[file.name],
            "not_effort": file.not_effort,
        }
        for file in files
    ]
    return pd.DataFrame(rows)
