"""From saved scores to rows of detections."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from mlsp.data.annotations import SCAN_COLUMNS
from mlsp.errors import MlspError
from mlsp.survey.checkpoints import Checkpoints
from mlsp.survey.model import TrainedModel
from mlsp.survey.plan import Piece, Source
from mlsp.survey.tally import Tally

Seconds = tuple[float, float]


class DetectionReader:
    """Turns saved scores into rows of detections, tallying them on the way.

    ``damaged`` and ``unscanned`` gather each file's spans that could not be decoded or scored.
    """

    def __init__(
        self,
        model: TrainedModel,
        sources: list[Source],
        saved: Checkpoints,
        *,
        min_score: float | None,
        keep: bool,
        failed: set[str],
    ) -> None:
        thresholds = model.species["threshold"].to_numpy()
        self.model, self.species = model, model.species["species"].to_numpy(object)
        self.cutoffs = thresholds if min_score is None else np.full(len(thresholds), min_score)
        # At a min_score of 0 everything is a row, but not everything is a detection.
        self.keeps_every_row = min_score == 0
        self.tally = Tally(list(self.species), self.cutoffs if min_score else thresholds)
        self.columns = list(SCAN_COLUMNS)
        if any(source.site for source in sources):
            self.columns.append("site")
        if any(source.clock for source in sources):
            self.columns.append("time")
        self.saved, self.failed, self.rows = saved, failed, 0
        self.kept: list[pd.DataFrame] | None = [] if keep else None
        self.damaged: dict[str, list[Seconds]] = defaultdict(list)
        self.unscanned: dict[str, list[Seconds]] = defaultdict(list)

    def has_scores(self, source: Source) -> bool:
        """Whether any of a file was scored."""
        return source.name not in self.failed or any(map(self.saved.holds, source.pieces()))

    def frames(self, source: Source) -> Iterator[pd.DataFrame]:
        """A file's rows, piece by piece."""
        surveyed = self.model.can_find(source.info.sample_rate)
        for piece in source.pieces():
            if (records := self.saved.read(piece)) is None:
                if source.name not in self.failed:
                    raise MlspError(f"{self.saved.folder} changed during the scan. Run it again.")
                self.unscanned[source.name].append(piece.seconds())
                continue
            if len(lost := records["lost"][records["lost"][:, 1] > 0]):
                self.damaged[source.name] += map(tuple, lost.tolist())
            self.tally.add(piece, records, surveyed)
            is_row = (records["scores"] >= self.cutoffs) & (surveyed | self.keeps_every_row)
            if is_row.any():
                frame = self._frame(piece, records["scores"], is_row)
                self.rows += len(frame)
                if self.kept is not None:
                    self.kept.append(frame)
                yield frame

    def detections(self) -> pd.DataFrame | None:
        """All the rows so far, if they were kept."""
        if not self.kept:
            return None if self.kept is None else pd.DataFrame(columns=self.columns)
        return pd.concat(self.kept, ignore_index=True)

    def _frame(self, piece: Piece, scores: np.ndarray, is_row: np.ndarray) -> pd.DataFrame:
        source, spans = piece.source, piece.spans()
        starts, ends = (np.round(samples / source.info.sample_rate, 6) for samples in spans)
        rows, columns = np.nonzero(is_row)
        times = [time.isoformat(timespec="milliseconds") for time in source.local_times(spans[0])]
        cells = {
            "file": source.name,
            "start": starts[rows],
            "end": ends[rows],
            "species": self.species[columns],
            "score": scores[rows, columns],
            "site": source.site,
            "time": np.array(times, object)[rows] if times else None,
        }
        return pd.DataFrame({column: cells[column] for column in self.columns})
