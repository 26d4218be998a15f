"""An audio file of a survey, with where and when it was recorded."""

from __future__ import annotations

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
