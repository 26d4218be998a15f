"""An audio file of a survey, with where and when it was recorded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo

import numpy as np

from mlsp.inference.plan import AudioFile
from mlsp.survey.deployments import Deployment


@dataclass(frozen=True)
class SurveyFile(AudioFile):
    """``clock`` is its start, and ``zone`` that of its local days.

    ``not_effort`` says why it must be left out of the totals, if it must.
    """

    site: str | None = None
    clock: datetime | None = None
    zone: tzinfo | None = None
    deployment: Deployment | None = None
    not_effort: str = ""

    def local_times(self, starts: np.ndarray) -> list[datetime]:
        """The times of these samples. Empty for a file with no clock."""
        if self.clock is None:
            return []
        times = [self.clock + timedelta(seconds=start) for start in starts / self.info.sample_rate]
        return [time.astimezone(self.zone) for time in times] if self.zone else times

    def time_texts(self, seconds: np.ndarray) -> np.ndarray | None:
        """The times of these seconds in the file, for a table. None if it has no clock."""
        if self.clock is None:
            return None
        distinct, positions = np.unique(seconds, return_inverse=True)
        times = self.local_times(distinct * self.info.sample_rate)
        texts = [time.isoformat(timespec="milliseconds") for time in times]
        return np.array(texts, object)[positions]


def place_columns(files: Sequence[SurveyFile]) -> list[str]:
    """A table has ``site`` and ``time`` only where some file has one."""
    is_known = {"site": any(f.site for f in files), "time": any(f.clock for f in files)}
    return [column for column, known in is_known.items() if known]
